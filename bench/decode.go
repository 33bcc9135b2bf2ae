package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/beevik/etree"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/fixture"
	"github.com/espalier-pubsub/espalier/parser"
)

// xmlDecode reads a whole document each time. etree only builds its tree, while ours goes on to a typed event.
var xmlDecode = libraryWorkload("xml-decode", "events of 600 bytes decoded a second")

const quoteAttributes = 6

// decoder reads inputs that hold one event each, as the body of a request does.
type decoder struct{ input bytes.Reader }

func (d *decoder) decode(text []byte) (*core.Event, error) {
	d.input.Reset(text)
	reader := parser.Events(&d.input, core.Input{})
	e, err := reader.Next()
	if err != nil {
		return nil, err
	}
	if _, err := reader.Next(); !errors.Is(err, io.EOF) {
		return nil, errors.Join(errors.New("the input did not end after its event"), err)
	}
	return e, nil
}

func loadEspalierDecoder(context.Context, settings) (round, error) {
	var d decoder
	text := []byte(fixture.QuoteXML)
	return repeated(400_000, func(int) error {
		e, err := d.decode(text)
		if err == nil && (len(e.Fields) != quoteAttributes || !e.Fields[1].Value.Identical(core.FloatValue(101.5))) {
			err = fmt.Errorf("the quote was read as %s", parser.EventText(e))
		}
		return err
	}), nil
}

func loadEtree(context.Context, settings) (round, error) {
	text := []byte(fixture.QuoteXML)
	return repeated(50_000, func(int) error {
		document := etree.NewDocument()
		err := document.ReadFromBytes(text)
		if err == nil && len(document.Root().Child) != 2*quoteAttributes+1 { // white space stands round each
			err = fmt.Errorf("the quote was read with %d children", len(document.Root().Child))
		}
		return err
	}), nil
}

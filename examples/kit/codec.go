package main

import (
	"bufio"
	"io"
	"path"

	"github.com/espalier-pubsub/espalier/core"
)

// Lines is a codec for plain logs.
var Lines = core.Codec{
	Name:    "lines",
	Doc:     "Reads each line of a .log file, or of a text/x-log request, as an event with the attribute line.",
	Example: `<codec use="lines"/>`,
	New: func(*core.Setup) (core.Format, error) {
		return core.Format{
			Claims: func(in core.Input, _ []byte) bool {
				return path.Ext(in.Name) == ".log" || in.ContentType == "text/x-log"
			},
			Read: func(r io.Reader, in core.Input) core.EventReader {
				return &lineReader{bufio.NewScanner(r), core.Position{File: in.Name}}
			},
		}, nil
	},
}

type lineReader struct {
	lines *bufio.Scanner
	at    core.Position
}

func (r *lineReader) Next() (*core.Event, error) {
	if r.at.Line++; r.lines.Scan() {
		return &core.Event{Fields: []core.Field{{Name: "line", Value: core.StringValue(r.lines.Text())}}}, nil
	}
	if err := r.lines.Err(); err != nil {
		return nil, r.at.Errorf(core.CodeSyntax, "cannot read the line: %w", err)
	}
	return nil, io.EOF
}

func (r *lineReader) Position() core.Position { return r.at }

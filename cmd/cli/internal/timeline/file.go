package timeline

import (
	"io"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// file reads one input in its own order, and sets the times that an attribute gives.
type file struct {
	feed     *Feed
	source   io.Closer
	events   core.EventReader
	previous time.Time
	doubted  bool
}

func (f *Feed) open(in Input) (*file, error) {
	source, err := in.Open()
	if err != nil {
		return nil, err
	}
	warn := func(at core.Position, text string) { f.add(Item{At: at, Warning: text}) }
	described := core.Input{Name: in.Name, ContentType: f.options.ContentType, Limits: f.options.Limits, Warn: warn}
	return &file{feed: f, source: source, events: parser.Events(f.watched(source), described, f.options.Formats...)}, nil
}

func (f *file) close() { _ = f.source.Close() }

func (f *file) next() (*core.Event, core.Position, error) {
	e, err := f.events.Next()
	if err != nil {
		return nil, core.Position{}, err
	}
	at := f.events.Position()
	if times := f.feed.options.Times; times != nil {
		var doubt string
		if e.Time, doubt, err = times.of(e, f.earliestExpected()); err != nil {
			return nil, at, at.Locate(err)
		}
		if doubt != "" && !f.doubted {
			f.doubted = true
			f.feed.add(Item{At: at, Warning: doubt})
		}
	}
	if !e.Time.IsZero() {
		f.previous = e.Time
	} else if f.feed.options.Order != nil {
		e.Time = f.previous
	}
	return e, at, nil
}

func (f *file) earliestExpected() time.Time {
	if order := f.feed.options.Order; order != nil {
		return f.previous.Add(-order.Slack)
	}
	return f.previous
}

package core

import "io"

// Format is a way of writing events as bytes: what a [Codec] provides. It must be safe for concurrent use.
type Format struct {
	// Claims reports whether the input is in this format, from its name, type, headers or first bytes.
	Claims func(in Input, head []byte) bool
	// Read returns a reader that holds one event in memory at a time.
	Read func(r io.Reader, in Input) EventReader
	// MediaType is the content type of what Append writes.
	MediaType string
	// Append writes one event. It is nil for a format that is only read.
	Append func(dst []byte, e *Event) []byte
}

// Input describes bytes that are about to be read.
type Input struct {
	Name        string                     // the file's name, for errors and for its extension
	ContentType string                     // as the sender declared it
	Headers     map[string][]string        // of the request that carried the bytes, if one did
	Limits      Limits                     // zero fields stand for the defaults
	Warn        func(p Position, s string) // if set, is told of each guess that the reader makes
}

// EventReader reads events one after another.
type EventReader interface {
	// Next returns the next event, or io.EOF after the last.
	Next() (*Event, error)
	// Position returns where the event that Next last returned begins.
	Position() Position
}

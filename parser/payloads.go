package parser

import (
	"bytes"
	"unsafe"

	"github.com/espalier-pubsub/espalier/core"
)

// Payloads reads messages that are whole in memory, one after another, with less to allocate for each than
// [Events] has. The zero Payloads is ready to use.
type Payloads struct {
	source bytes.Reader
	reader eventReader
}

// Events is [Events] for a payload that will never change, since an event may share its memory. The reader is
// valid until the next call.
func (p *Payloads) Events(payload []byte, in core.Input, extra ...core.Format) core.EventReader {
	p.source.Reset(payload)
	p.reader = eventReader{extra: extra, work: openWorkspace(&p.source, in), start: core.Position{File: in.Name}}
	p.reader.work.lasting = payload
	return &p.reader
}

// borrow returns an event's text without a copy if that is all of a lasting input, but for the end of a line. A
// smaller part would keep the rest in memory, uncounted.
func (w *window) borrow(length int) (string, bool) {
	if spare := len(w.lasting) - length; spare < 0 || spare > len("\r\n") || !bytes.Equal(w.lasting[:length], w.data[:length]) {
		return "", false
	}
	return unsafe.String(unsafe.SliceData(w.lasting), length), true
}

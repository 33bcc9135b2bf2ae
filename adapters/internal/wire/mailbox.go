package wire

import (
	"encoding/binary"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

func appendCursor(dst []byte, c core.Cursor) []byte {
	return binary.AppendUvarint(appendText(dst, c.Epoch), c.Position)
}

func (p *Payload) cursor() core.Cursor {
	return core.Cursor{Epoch: string(p.text()), Position: p.Uint()}
}

// AppendReading appends what a Read frame holds after its channel and credit.
func AppendReading(dst []byte, path string, after core.Cursor) []byte {
	return appendCursor(appendText(dst, path), after)
}

// Reading reads what [AppendReading] wrote.
func (p *Payload) Reading() (path string, after core.Cursor) { return string(p.text()), p.cursor() }

// AppendErrand appends what an Errand frame holds after its channel.
func AppendErrand(dst []byte, r inbox.Request) []byte {
	dst = appendText(appendText(binary.AppendUvarint(dst, uint64(r.Op)), r.Path), r.Reason)
	for _, n := range []int64{int64(r.Most), int64(r.Duration), int64(r.Wait)} {
		dst = binary.AppendUvarint(dst, Signed(n))
	}
	for _, c := range r.Cursors {
		dst = appendCursor(dst, c)
	}
	return dst
}

// Errand reads what [AppendErrand] wrote.
func (p *Payload) Errand() inbox.Request {
	const mostCursors = 1 << 16 // each takes twelve times the room that it did in the frame
	const longest = 4 << 20     // an errand outlasts its frame, and so its share of <limits requests>
	if len(p.Rest) > longest {
		p.fail(core.Errorf(core.CodeTooLarge, "a request about a mailbox may have %s at most", core.FormatSize(longest)))
	}
	r := inbox.Request{
		Op: inbox.Op(min(p.Uint(), 255)), Path: string(p.text()), Reason: string(p.text()),
		Most: int(p.Int()), Duration: time.Duration(p.Int()), Wait: time.Duration(p.Int()),
	}
	for len(p.Rest) > 0 {
		if r.Cursors = append(r.Cursors, p.cursor()); len(r.Cursors) > mostCursors {
			p.fail(core.Errorf(core.CodeTooLarge, "one request may name %d cursors at most", mostCursors))
		}
	}
	if r.Op == inbox.Lease { // it may wait for long, and has no use for them
		r.Reason, r.Cursors = "", nil
	}
	return r
}

package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// ReadBody returns the body of a request, or refuses one of more than limit bytes. The name is that of the
// limit in the configuration's <limits> tag.
func ReadBody(r *http.Request, limit int, name string) ([]byte, error) {
	if r.ContentLength <= int64(limit) {
		body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
		if err != nil {
			return nil, core.Errorf(core.CodeOf(err), "cannot read the request: %w", err)
		}
		if len(body) <= limit {
			return body, nil
		}
	}
	return nil, TooLarge(limit, name)
}

// ReadText is [ReadBody] for one document, such as a subscription. If the Content-Type names a charset, the
// result is UTF-8, and is read as that whatever its XML declaration says.
func ReadText(r *http.Request, limit int, name string) ([]byte, error) {
	in := core.Input{ContentType: strings.ToLower(r.Header.Get("Content-Type"))}
	if strings.HasPrefix(in.ContentType, "multipart/") {
		return nil, core.Errorf(CodeUnsupported, "a form is not taken here; send the document as the whole body, as curl --data-binary @FILE does")
	}
	text, err := ReadBody(r, limit, name)
	if err != nil || !strings.Contains(in.ContentType, "charset") {
		return text, err
	}
	text, err = io.ReadAll(parser.PlainReader(bytes.NewReader(text), in))
	return MarkUTF8(text), err
}

// MarkUTF8 puts a byte-order mark before the XML declaration of a text that is known to be UTF-8, since the
// declaration may still name the encoding of the file that it came from.
func MarkUTF8(text []byte) []byte {
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<?xml")) {
		return append([]byte("\uFEFF"), text...)
	}
	return text
}

// TooLarge returns the refusal of a request of more than limit bytes, with a name as for [ReadBody].
func TooLarge(limit int, name string) error {
	return core.TooLarge("the request's size", name, core.FormatSize(limit))
}

// Stride is how much of a body or frame must come within a listener's timeout.
const Stride = 64 << 10

// TooSlow returns the refusal of a client that has sent less than a [Stride] in that time.
func TooSlow(timeout time.Duration) error {
	return core.Errorf(CodeTimeout, "less than %s came in %s (<listen timeout>)", core.FormatSize(Stride), timeout)
}

// Batch is the events of one request, which are published together or not at all.
type Batch struct {
	Events []*core.Event
	// Budget, if set, is charged for the memory of the events, and may wait or refuse.
	Budget interface{ Grow(bytes int) error }

	positions []core.Position
	memory    int
	warnings  []string
	unshown   int // warnings past the most
}

// mostExpansion bounds the memory of a batch as a multiple of the limit on requests, because a tiny event
// takes a hundred times more in memory than on the wire.
const mostExpansion = 8

// Add appends an event that was read at a place, unless the batch would outgrow its memory.
func (b *Batch) Add(e *core.Event, at core.Position, limits *core.Limits) error {
	// The first is not measured, which spares the usual request of one event the work.
	if len(b.Events) > 0 {
		size := e.Size()
		if b.memory += size; b.memory/mostExpansion > limits.Request {
			return at.Errorf(core.CodeTooLarge, "the request's events take over %d times the limit of %s (<limits request>) in memory; send fewer at once",
				mostExpansion, core.FormatSize(limits.Request))
		}
		if b.Budget != nil {
			if err := b.Budget.Grow(size); err != nil {
				return err
			}
		}
	}
	b.Events, b.positions = append(b.Events, e), append(b.positions, at)
	return nil
}

// AddAll adds every event that a reader has.
func (b *Batch) AddAll(events core.EventReader, limits *core.Limits) error {
	for {
		e, err := events.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a failure
			return nil
		} else if err != nil {
			return err
		}
		if err := b.Add(e, events.Position(), limits); err != nil {
			return err
		}
	}
}

// Reset empties the batch and forgets its budget. It keeps its room if that is small.
func (b *Batch) Reset() {
	const largestKept = 1024
	clear(b.Events)
	if *b = (Batch{Events: b.Events[:0], positions: b.positions[:0]}); cap(b.Events) > largestKept {
		*b = Batch{}
	}
}

// Locate gives the error from publishing the batch the place of the event that caused it, if one did.
func (b *Batch) Locate(err error) error {
	if blamed, ok := errors.AsType[*core.EventError](err); ok && blamed.Index < len(b.positions) {
		return b.positions[blamed.Index].Locate(err)
	}
	if err != nil && len(b.positions) == 1 && Status(err) < http.StatusInternalServerError {
		return b.positions[0].Locate(err)
	}
	return err
}

// Warn is for [core.Input]: it keeps the reader's guesses, such as at a table's decimal sign, for the reply.
func (b *Batch) Warn(at core.Position, guess string) {
	const most = 20
	switch {
	case at.Line == 0: // that there are no events, which the count says
	case len(b.warnings) < most:
		b.warnings = append(b.warnings, at.String()+": "+guess)
	default:
		b.unshown++
	}
}

// AppendResult appends {"accepted":N}, with "duplicates", "dropped" and "warnings" if there were any.
func (b *Batch) AppendResult(dst []byte, result core.Result) []byte {
	dst = strconv.AppendInt(append(dst, `{"accepted":`...), int64(result.Accepted), 10)
	if result.Duplicates > 0 {
		dst = strconv.AppendInt(append(dst, `,"duplicates":`...), int64(result.Duplicates), 10)
	}
	if result.Dropped > 0 {
		dst = strconv.AppendInt(append(dst, `,"dropped":`...), int64(result.Dropped), 10)
	}
	if len(b.warnings) == 0 {
		return append(dst, '}')
	}
	dst = parser.AppendStringJSON(append(dst, `,"warnings":[`...), b.warnings[0])
	for _, warning := range b.warnings[1:] {
		dst = parser.AppendStringJSON(append(dst, ','), warning)
	}
	if b.unshown > 0 {
		dst = parser.AppendStringJSON(append(dst, ','), "and "+strconv.Itoa(b.unshown)+" more")
	}
	return append(dst, "]}"...)
}

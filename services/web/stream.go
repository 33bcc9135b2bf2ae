package web

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/parser"
)

// DefaultKeepAlive is how often a quiet stream shows that it is alive, unless its listener says otherwise.
const DefaultKeepAlive = 15 * time.Second

type keepAliveKey struct{}

// WithKeepAlive is how a listener tells the streams of its requests how often to show that they are alive.
func WithKeepAlive(ctx context.Context, interval time.Duration) context.Context {
	return context.WithValue(ctx, keepAliveKey{}, interval)
}

// KeepAlive returns the interval for the streams of a request.
func KeepAlive(r *http.Request) time.Duration {
	if interval, ok := r.Context().Value(keepAliveKey{}).(time.Duration); ok {
		return interval
	}
	return DefaultKeepAlive
}

const eventStream = "text/event-stream"

// WantsEvents reports whether a request asks for server-sent events.
func WantsEvents(r *http.Request) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header["Accept"], ",")), eventStream)
}

// Stream is a reply that goes on for as long as the connection lasts. A reader that stalls blocks it, and is
// not cut off before the listener stops. One goroutine at a time may use it.
type Stream struct {
	w        http.ResponseWriter
	request  *http.Request
	isEvents bool
	pending  []byte
	quiet    *time.Timer
	err      error
}

// OpenStream begins a reply of JSON Lines or, if the request asks for them, server-sent events.
func OpenStream(w http.ResponseWriter, r *http.Request) *Stream {
	if WantsEvents(r) {
		return OpenStreamAs(w, r, eventStream)
	}
	return OpenStreamAs(w, r, "application/x-ndjson")
}

// OpenStreamAs begins a reply of server-sent events if that is the content type, and otherwise of lines.
func OpenStreamAs(w http.ResponseWriter, r *http.Request, contentType string) *Stream {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", "no-store, no-transform")
	header.Set("X-Accel-Buffering", "no") // or nginx holds lines back until its buffer is full
	header.Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // a writer that cannot has no deadline to lift
	w.WriteHeader(http.StatusOK)
	return &Stream{w: w, request: r, isEvents: contentType == eventStream}
}

// Send adds a line, given without its newline. The id, if not empty, is that of the server-sent event; it
// must hold no line end. Small lines wait for [Stream.Flush] or [Stream.Await].
func (s *Stream) Send(id string, line []byte) {
	if s.isEvents {
		s.pending = appendEvent(s.pending, id, line)
	} else {
		s.pending = append(s.pending, line...)
	}
	const worthWriting = 64 << 10
	if s.pending = append(s.pending, '\n'); len(s.pending) >= worthWriting {
		s.write()
	}
}

func appendEvent(dst []byte, id string, data []byte) []byte {
	if id != "" {
		dst = append(append(append(dst, "id: "...), id...), '\n')
	}
	if bytes.IndexByte(data, '\r') >= 0 { // it ends a line there too
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		dst = append(append(append(dst, "data: "...), line...), '\n')
	}
	return dst
}

func (s *Stream) write() {
	if s.err == nil && len(s.pending) > 0 {
		_, s.err = s.w.Write(s.pending)
	}
	s.pending = s.pending[:0]
}

// Err returns why nothing more can be sent, once a write has failed.
func (s *Stream) Err() error { return s.err }

// Flush sends what has been added, and returns [Stream.Err].
func (s *Stream) Flush() error {
	if s.write(); s.err == nil {
		s.err = http.NewResponseController(s.w).Flush()
	}
	if s.err == nil && s.request.Method == http.MethodHead {
		s.err = http.ErrBodyNotAllowed
	}
	return s.err
}

// Await flushes, and then sends keep-alives until ready yields. It returns an error if the client has gone.
func (s *Stream) Await(ready <-chan struct{}) error {
	for s.Flush() == nil {
		if interval := KeepAlive(s.request); s.quiet == nil {
			s.quiet = time.NewTimer(interval)
		} else {
			s.quiet.Reset(interval)
		}
		select {
		case <-ready:
			return nil
		case <-s.request.Context().Done():
			s.err = context.Cause(s.request.Context())
		case <-s.quiet.C:
			if s.pending = []byte("\n"); s.isEvents { // which also lets go of a burst's buffer
				s.pending = []byte(":\n\n")
			}
		}
	}
	return s.err
}

// End sends the error line with which the server closes a stream, and asks an EventSource to come back soon.
func (s *Stream) End(reason error) {
	if s.isEvents {
		s.pending = append(s.pending, "retry: 1000\n"...)
	}
	s.Send("", parser.AppendErrorJSON(nil, reason))
	_ = s.Flush()
}

package httpapi

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// exchange is one request and its reply. It holds the client to the timeout while either is on the wire, but
// not while a handler works or waits, and it puts the mux's own refusals into JSON.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	timeout time.Duration
	body    pacedBody

	routing  bool // the mux has not handed the request to a route
	muted    bool // the mux's plain text is being thrown away
	begun    bool
	bearer   bool // the client showed a token
	untimed  bool // the handler has taken over the write deadline, or the connection
	hijacked bool
}

func newExchange(w http.ResponseWriter, r *http.Request, timeout time.Duration) *exchange {
	x := &exchange{ResponseWriter: w, request: r, timeout: timeout}
	if r.ContentLength != 0 {
		x.body = pacedBody{ReadCloser: r.Body, exchange: x}
		x.body.claim.Client, r.Body = &x.body, &x.body
	}
	return x
}

// finish gives the server back the body that it knows, by which it decides whether to keep the connection.
func (x *exchange) finish() {
	if x.body.ReadCloser != nil {
		x.body.claim.Release()
		x.request.Body = x.body.ReadCloser
	}
	x.extend()
}

func (x *exchange) fail(err error) {
	r := x.request
	switch {
	case x.begun:
	case r.Method == http.MethodGet && web.Status(err) == http.StatusServiceUnavailable && (web.WantsEvents(r) || r.URL.Path == subscribePath):
		web.OpenStream(x, r).End(err) // an EventSource gives up for good on any status but 200
	default:
		web.WriteError(x, err)
	}
}

func (x *exchange) WriteHeader(status int) {
	if !x.routing || status < http.StatusBadRequest {
		if status == http.StatusUnauthorized {
			x.challenge()
		}
		if status >= http.StatusBadRequest {
			x.body.claim.Release()
			x.hearOut()
		}
		x.begun = x.begun || status >= http.StatusOK
		x.ResponseWriter.WriteHeader(status)
		return
	}
	x.routing = false
	path := core.Quote(x.request.URL.Path)
	if status == http.StatusMethodNotAllowed {
		x.fail(core.Errorf(web.CodeMethodNotAllowed, "%s takes %s, not %s", path, x.Header().Get("Allow"), core.Quote(x.request.Method)))
	} else {
		x.fail(core.Errorf(core.CodeNotFound, "nothing is served at %s", path))
	}
	x.muted = true
}

// hearOut throws away, for a short time, the rest of a request that is being refused. Closing on a client
// that is still sending would show it a broken connection instead of the reason.
func (x *exchange) hearOut() {
	const longest = time.Second
	unasked := !x.body.begun && x.request.Header.Get("Expect") != ""
	if x.body.ReadCloser != nil && !x.body.ended && !unasked && x.request.ProtoMajor == 1 {
		_ = x.control().SetReadDeadline(time.Now().Add(min(longest, x.timeout)))
		_, _ = io.Copy(io.Discard, x.body.ReadCloser)
		x.body.ended = true
	}
}

func (x *exchange) Write(p []byte) (int, error) {
	if x.muted {
		return len(p), nil
	}
	x.begun = true
	x.extend()
	return x.body.claim.Transfer(x.ResponseWriter.Write, p)
}

func (x *exchange) extend() {
	if !x.untimed {
		_ = x.control().SetWriteDeadline(time.Now().Add(x.timeout)) // fails only on a closed connection
	}
}

// untime is for a reply that may last for ever. Its request is then no longer in progress.
func (x *exchange) untime() {
	if !x.untimed {
		x.untimed = true
		x.body.claim.Release()
	}
}

func (x *exchange) control() *http.ResponseController {
	return http.NewResponseController(x.ResponseWriter)
}

func (x *exchange) Flush() { _ = x.FlushError() }

func (x *exchange) FlushError() error {
	x.begun = true
	x.extend()
	_, err := x.body.claim.Transfer(func([]byte) (int, error) { return 0, x.control().Flush() }, nil)
	return err
}

func (x *exchange) SetWriteDeadline(t time.Time) error {
	x.untime()
	return x.control().SetWriteDeadline(t)
}

func (x *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	x.begun = true
	x.untime()
	conn, buffered, err := x.control().Hijack()
	x.hijacked = x.hijacked || err == nil
	return conn, buffered, err
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

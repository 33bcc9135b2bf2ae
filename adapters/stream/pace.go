package stream

import (
	"io"
	"math"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/services/web"
)

// paced holds a frame or message that has begun to the listener's timeout, as the listener does a request's
// body. Otherwise one that is never finished would keep its memory for good.
type paced struct {
	io.Reader
	timeout time.Duration
	timer   *time.Timer

	begun, timed bool
	progress     int
}

// newPaced has giveUp called, on a goroutine of its own, if the client is too slow.
func newPaced(r *http.Request, giveUp func(reason error)) *paced {
	p := &paced{timeout: math.MaxInt64}
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.ReadTimeout > 0 {
		p.timeout = server.ReadTimeout
	}
	p.timer = time.AfterFunc(math.MaxInt64, func() { giveUp(web.TooSlow(p.timeout)) })
	p.timer.Stop()
	return p
}

func (p *paced) Read(b []byte) (int, error) {
	if p.begun && (!p.timed || p.progress >= web.Stride) {
		p.timed, p.progress = true, 0
		p.timer.Reset(p.timeout)
	}
	n, err := p.Reader.Read(b)
	p.begun, p.progress = true, p.progress+n
	return n, err
}

// rest says that a frame or message is whole. The next may be any time in coming.
func (p *paced) rest() {
	if p.timed {
		p.timer.Stop()
	}
	p.begun, p.timed = false, false
}

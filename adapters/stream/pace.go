package stream

import (
	"context"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/services/budget"
	"github.com/espalier-pubsub/espalier/services/web"
)

// paced holds a frame or message that has begun to the listener's timeout, as the listener does a request's
// body. Otherwise one that is never finished would keep its memory for good. It is the connection's [budget.Client].
type paced struct {
	io.Reader
	timeout time.Duration
	timer   *time.Timer
	account *budget.Account
	claim   budget.Claim // of the frame or message

	begun, timed bool
	progress     int
}

// newPaced has giveUp called, on a goroutine of its own, if the client is too slow. The context comes from
// the request's, and unread is as for [budget.Open]. The caller must close the account.
func newPaced(ctx context.Context, unread func() bool, giveUp func(reason error)) *paced {
	p := &paced{timeout: math.MaxInt64, account: budget.Open(ctx, unread, func(reason error) { go giveUp(reason) })}
	p.claim.Client = p
	if server, ok := ctx.Value(http.ServerContextKey).(*http.Server); ok && server.ReadTimeout > 0 {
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
	n, err := p.claim.Transfer(p.Reader.Read, b)
	p.begun, p.progress = true, p.progress+n
	return n, err
}

// rest says that a frame or message is whole. The next may be any time in coming.
func (p *paced) rest() {
	p.Excuse()
	p.begun = false
}

// Account implements [budget.Client].
func (p *paced) Account() *budget.Account { return p.account }

// Excuse implements [budget.Client]: the clock stands until the next read.
func (p *paced) Excuse() {
	if p.timed {
		p.timer.Stop()
	}
	p.timed = false
}

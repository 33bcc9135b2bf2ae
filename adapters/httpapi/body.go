package httpapi

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/espalier-pubsub/espalier/services/budget"
	"github.com/espalier-pubsub/espalier/services/web"
)

// pacedBody gives a client the timeout afresh for each stride, so that a large body may take long and a
// trickle may not. It charges what it reads to the budget for large requests, whichever route reads it.
type pacedBody struct {
	io.ReadCloser
	exchange *exchange
	progress int
	claim    budget.Claim
	account  *budget.Account // opened if the request turns out large

	begun, ended bool
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.progress >= web.Stride {
		b.progress = 0
		_ = b.exchange.control().SetReadDeadline(time.Now().Add(b.exchange.timeout))
	}
	n, err := b.claim.Transfer(b.ReadCloser.Read, p)
	b.begun, b.ended = true, err != nil
	if b.progress += n; err != nil {
		b.progress = 0 // a deadline set after the body's end would cancel the request
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = web.TooSlow(b.exchange.timeout)
	}
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped one is a failure
		refusal := b.claim.Grow(n)
		if refusal == nil {
			return n, err
		}
		n, err = 0, refusal
	}
	b.claim.Release()
	return n, err
}

// Account implements [budget.Client].
func (b *pacedBody) Account() *budget.Account {
	if b.account == nil {
		control := b.exchange.control()
		b.account = budget.Open(b.exchange.request.Context(), nil, func(error) {
			_ = control.SetReadDeadline(time.Now())
			_ = control.SetWriteDeadline(time.Now()) // a refusal that can still be written renews it
		})
	}
	return b.account
}

// Excuse implements [budget.Client]: the next read has a new deadline.
func (b *pacedBody) Excuse() {
	if !b.ended {
		b.progress = web.Stride
	}
}

// Package budget bounds the memory of a service's large requests together, whichever protocol they come by. The
// listener charges every request's body by itself; a route that takes over its connection needs an [Account].
//
// A request is charged as it grows, and only for what is past 1 MiB, so a small one costs an addition
// and a client gains nothing by announcing what it never sends. It may grow while the others hold less than
// the limit. So all hold less than the limit and one request, and they cannot wait for each other in a circle:
// the last to have grown can always grow again. One whose client stalls is cut off if others are waiting.
package budget

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Pool is what the large requests of one service share.
type Pool struct {
	limit   func() int
	refused *core.Counter

	mu      sync.Mutex
	held    int
	waiting int
	freed   chan struct{} // made when somebody waits
}

// NewPool returns an empty pool under the broker's <limits requests>, and declares its metrics.
func NewPool(s *core.Setup) *Pool {
	broker := s.Broker()
	p := &Pool{limit: func() int { return broker.Limits().Requests }}
	gauge := func(name, help string, of *int) {
		s.Gauge(name, help, func() float64 {
			p.mu.Lock()
			defer p.mu.Unlock()
			return float64(*of)
		})
	}
	gauge("large_requests_bytes", "Memory that large requests in progress are charged for.", &p.held)
	gauge("large_requests_waiting", "Large requests that wait for memory.", &p.waiting)
	p.refused = s.Counter("large_requests_refused_total", "Large requests that waited for memory in vain, or were cut off for stalling.")
	return p
}

func (p *Pool) release(bytes int) {
	if p.held -= bytes; p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

// await returns when something has been released, with the lock held as before.
func (p *Pool) await(ctx context.Context, expired <-chan time.Time) error {
	if p.freed == nil {
		p.freed = make(chan struct{})
	}
	freed := p.freed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-freed:
		return nil
	case <-expired:
		p.refused.Add(1)
		return busy{core.Errorf(core.CodeOverflow, "other large requests hold the limit of %s (<limits requests>); try again, or send less at once",
			core.FormatSize(p.limit()))}
	case <-ctx.Done():
		return busy{context.Cause(ctx)}
	}
}

// busy is a refusal that will pass.
type busy struct{ error }

func (b busy) Unwrap() error { return b.error }

// RetryAfter is passed on to the client.
func (busy) RetryAfter() time.Duration { return time.Second }

// IsRefusal reports whether a request has waited for memory in vain.
func IsRefusal(err error) bool {
	_, is := errors.AsType[busy](err)
	return is
}

type termsKey struct{}

// terms are those of one listener.
type terms struct {
	pool    func() *Pool
	timeout time.Duration
}

// WithPool returns the context for a listener's requests, each of which may wait for memory for the timeout in all.
// The pool is asked for whenever an account is opened, so that it can be that of a listener which starts later.
func WithPool(ctx context.Context, pool func() *Pool, timeout time.Duration) context.Context {
	return context.WithValue(ctx, termsKey{}, terms{pool, timeout})
}

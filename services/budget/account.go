package budget

import (
	"context"
	"math"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Account is what one connection holds. Its requests do not wait for each other, since they are handled in order.
type Account struct {
	ctx     context.Context
	pool    *Pool
	timeout time.Duration
	unread  func() bool
	cutOff  func(reason error)

	// These are guarded by the pool.
	held         int
	transferring bool        // a read or a write is waiting for the client
	watch        *time.Timer // runs while anything is held
	stalls       int         // how often the watch has found the client stalling since a request last ended
	reason       error       // why it was cut off
}

// The watch looks so many times in a listener's timeout, and a client may be found stalling in a third of them.
// So whoever waits for it has time left.
const (
	looks      = 30
	mostStalls = looks / 3
)

// Open returns an account in the pool of a request's context, whose end stops its waits. Unread, which may be nil, reports
// whether work is held up by replies that the client has not read. CutOff must make the connection's requests
// end. Neither may block or use the account.
func Open(ctx context.Context, unread func() bool, cutOff func(reason error)) *Account {
	a := &Account{ctx: ctx, unread: unread, cutOff: cutOff}
	if given, ok := ctx.Value(termsKey{}).(terms); ok {
		a.pool, a.timeout = given.pool(), given.timeout
	} else { // a route that is mounted without a listener
		a.pool, a.timeout = &Pool{limit: func() int { return math.MaxInt }}, time.Hour
	}
	return a
}

// take waits until the request has waited for the timeout in all. It calls excuse before it does.
func (a *Account) take(bytes int, waited *time.Duration, excuse func()) error {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.mustWait() {
		excuse()
		began, expiry := time.Now(), time.NewTimer(a.timeout-*waited)
		p.waiting++
		defer func() {
			p.waiting--
			*waited += time.Since(began)
			expiry.Stop()
		}()
		for a.mustWait() {
			if err := p.await(a.ctx, expiry.C); err != nil {
				return err
			}
		}
	}
	if a.held, p.held = a.held+bytes, p.held+bytes; a.watch == nil {
		a.watch = time.AfterFunc(a.timeout/looks, a.look)
	}
	return nil
}

func (a *Account) mustWait() bool { return a.pool.held-a.held >= a.pool.limit() }

// Release gives back bytes that a [Claim] has handed over, or all that is held if that is less.
func (a *Account) Release(bytes int) {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if bytes = min(bytes, a.held); bytes == 0 {
		return
	}
	a.stalls = 0 // a request has ended, and the next is not to answer for its time
	if a.held -= bytes; a.held == 0 {
		a.watch.Stop()
		a.watch = nil
	}
	p.release(bytes)
}

// Close gives back all that is held.
func (a *Account) Close() { a.Release(math.MaxInt) }

// look samples, so that reads need no clock, and the time that the service itself takes is not held against the client.
func (a *Account) look() {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.watch == nil || a.reason != nil {
		return
	}
	if a.transferring || a.unread != nil && a.unread() {
		if a.stalls++; a.stalls >= mostStalls && p.waiting > 0 {
			a.reason = core.Errorf(web.CodeTimeout, "a large request has waited for its client for %s, a third of <listen timeout>, "+
				"and others need its memory (<limits requests>)", (a.timeout * mostStalls / looks).Round(time.Millisecond))
			p.refused.Add(1)
			a.cutOff(a.reason)
			return
		}
	}
	a.watch.Reset(a.timeout / looks)
}

// setTransferring returns why the client was cut off, if it was.
func (a *Account) setTransferring(transferring bool) error {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.transferring = transferring
	return a.reason
}

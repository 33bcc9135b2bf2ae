package intebroker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// valve holds publishers back before admission, so timers, readers and administrators go on.
type valve struct {
	pause atomic.Pointer[pause] // nil while publishers may pass

	mu              sync.Mutex
	held, heldBytes int
}

type pause struct {
	wait    atomic.Int64 // a time.Duration
	resumed chan struct{}
}

// A publish that would take those that wait past one of these is refused at once.
const (
	mostHeld      = 10_000
	mostHeldBytes = 256 << 20
)

// shut reports whether the valve was open. If it was not, only the wait of later publishes changes.
func (v *valve) shut(wait time.Duration) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	p, wasOpen := v.pause.Load(), false
	if p == nil {
		p, wasOpen = &pause{resumed: make(chan struct{})}, true
	}
	p.wait.Store(int64(wait))
	v.pause.Store(p)
	return wasOpen
}

// open reports whether the valve was shut.
func (v *valve) open() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.pause.Swap(nil)
	if p != nil {
		close(p.resumed)
	}
	return p != nil
}

func (v *valve) state() (paused bool, held int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.pause.Load() != nil, v.held
}

// refusedIn keeps on a session the last pause that refused it.
type refusedIn struct{}

// pass returns once the valve is open. A session that has been refused is refused at once for the rest of the
// pause: the publishes that it sent behind the first would otherwise wait in turn, and might overtake it.
func (v *valve) pass(ctx context.Context, from *core.Session, events []*core.Event) error {
	p := v.pause.Load()
	if p == nil {
		return nil
	}
	refused := from.Value(refusedIn{}, func() any { return new(atomic.Pointer[pause]) }).(*atomic.Pointer[pause])
	if refused.Load() == p {
		return pausedError("")
	}
	err := v.await(ctx, p, from.Broker(), events)
	if err != nil && ctx.Err() == nil {
		refused.Store(p)
	}
	return err
}

func (v *valve) await(ctx context.Context, p *pause, broker *core.Broker, events []*core.Event) error {
	wait := time.Duration(p.wait.Load())
	if wait == 0 {
		return pausedError("")
	}
	bytes := 0
	for _, e := range events {
		bytes += e.Size()
	}
	expired, stop := core.Alarm(broker.Clock(), wait)
	defer stop()
	if !v.hold(bytes) {
		return pausedError(", and too many publishes wait already")
	}
	defer v.release(bytes)
	select {
	case <-p.resumed:
		return nil
	case <-expired:
		return pausedError(", and this publish has waited " + wait.String())
	case <-broker.Closing():
		return core.Errorf(core.CodeClosed, "the service is shutting down")
	case <-ctx.Done():
		return core.Errorf(core.CodeUnavailable, "gave up while publishers were paused; nothing was published: %w", context.Cause(ctx))
	}
}

func (v *valve) hold(bytes int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.held >= mostHeld || v.held > 0 && v.heldBytes+bytes > mostHeldBytes {
		return false
	}
	v.held, v.heldBytes = v.held+1, v.heldBytes+bytes
	return true
}

func (v *valve) release(bytes int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.held, v.heldBytes = v.held-1, v.heldBytes-bytes
}

// retryable makes HTTP add a Retry-After header.
type retryable struct{ error }

func (r retryable) Unwrap() error           { return r.error }
func (retryable) RetryAfter() time.Duration { return time.Second }

func pausedError(detail string) error {
	return retryable{core.Errorf(core.CodeUnavailable, "publishers are paused%s; nothing was published, so try again later", detail)}
}

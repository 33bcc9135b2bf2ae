package core

import (
	"context"
	"sync"
	"time"
)

// Effects run in order, one at a time.
const (
	mostEffects   = 1024
	effectTimeout = time.Minute
)

type effect struct {
	subscription *Subscription
	what         string
	work         func(context.Context) error
}

// effectQueue is guarded by the engine's lock.
type effectQueue struct {
	waiting []effect
	working bool
	worker  sync.WaitGroup
	ctx     context.Context
	cancel  context.CancelFunc
}

func (en *engine) startEffect(e effect) {
	q := &en.effects
	if len(q.waiting) >= mostEffects {
		en.effectFailed(e, Errorf(CodeOverflow, "%d effects are waiting already", mostEffects))
		return
	}
	if q.waiting = append(q.waiting, e); q.working {
		return
	}
	if q.working = true; q.ctx == nil {
		q.ctx, q.cancel = context.WithCancel(context.Background())
	}
	q.worker.Go(en.runEffects)
}

func (en *engine) runEffects() {
	q := &en.effects
	en.mu.Lock()
	defer en.mu.Unlock()
	for len(q.waiting) > 0 {
		e := q.waiting[0]
		q.waiting[0], q.waiting = effect{}, q.waiting[1:]
		en.mu.Unlock()
		ctx, cancel := context.WithTimeout(q.ctx, effectTimeout)
		err := guard("it", func() error { return e.work(ctx) })
		cancel()
		en.mu.Lock()
		if err != nil {
			en.effectFailed(e, err)
			en.finish()
		}
	}
	q.working = false
}

func (en *engine) effectFailed(e effect, err error) {
	en.counts.failedEffects++
	en.log.Error("an effect failed", "subscription", e.subscription.id, "effect", e.what, "error", err)
	if s := e.subscription; !s.ended && (s.sink == nil || !en.closed) {
		en.gap(s, 1, e.what+" failed: "+err.Error())
	}
}

// finish waits for the effects that are left. No more may be started.
func (q *effectQueue) finish(ctx context.Context) error {
	if q.cancel == nil {
		return nil
	}
	defer q.cancel()
	stop := context.AfterFunc(ctx, q.cancel)
	q.worker.Wait()
	if !stop() {
		return Errorf(CodeUnavailable, "effects were cancelled: %w", context.Cause(ctx))
	}
	return nil
}

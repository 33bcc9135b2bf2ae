package named

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

func (r *Registry) call() {
	select {
	case r.called <- struct{}{}:
	default:
	}
}

// tend does what needs a commit and has no client to wait for it: it removes expired subscriptions and the
// mailboxes of ended sessions, and writes the gap notices that failed before.
func (r *Registry) tend(ctx context.Context) {
	const afterFailure = 2 * time.Second
	for {
		select {
		case <-r.called:
		case <-ctx.Done():
			return
		}
		failed := r.removeUnwanted() != nil
		var entries []*entry
		r.change(func() { entries = slices.Collect(maps.Keys(r.neglected)); clear(r.neglected) })
		for _, e := range entries {
			failed = !r.attendTo(ctx, e) || failed
		}
		if failed {
			core.Sleep(ctx, r.broker.Clock(), afterFailure)
			r.call()
		}
	}
}

func (r *Registry) removeUnwanted() error {
	var boxes []*mailbox.Box
	if r.change(func() { boxes, r.unwanted = r.unwanted, nil }); len(boxes) == 0 {
		return nil
	}
	err := r.commit(r.life, func(tx *core.Tx) {
		for _, box := range boxes {
			box.Remove(tx)
		}
	})
	if err != nil {
		r.change(func() { r.unwanted = append(r.unwanted, boxes...) })
		r.call()
	}
	return err
}

func (r *Registry) attendTo(ctx context.Context, e *entry) (done bool) {
	turn := r.turn(e.name)
	turn.Lock()
	defer turn.Unlock()
	if r.find(e.name) != e {
		return true
	}
	if r.tell(ctx, e); !r.hasExpired(e) {
		return !e.untold
	}
	box := r.box(e.name)
	var unread int64
	if box != nil {
		unread = box.Stats().Count
	}
	if err := r.remove(ctx, e.name, e); err != nil {
		r.change(func() { r.neglected[e] = struct{}{} })
		return false
	}
	r.log.Info("a named subscription has expired", "subscription", e.name, "after", e.Expires, "unread", unread)
	return true
}

// hasExpired sets the alarm again if the answer is no.
func (r *Registry) hasExpired(e *entry) bool {
	box := r.box(e.name)
	reading := box != nil && box.Stats().Reading // by a webhook, which pays no visit
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.broker.Clock().Now()
	if reading || len(e.visits) > 0 {
		e.lastRead = now
	}
	if e.Expires > 0 && now.Sub(e.lastRead) >= e.Expires {
		return true
	}
	r.arm(e)
	return false
}

// touch counts as a reading. The caller has the registry's lock, as for arm and disarm.
func (r *Registry) touch(e *entry) {
	e.lastRead = r.broker.Clock().Now()
	r.arm(e)
}

func (r *Registry) arm(e *entry) {
	if e.disarm(); e.Expires == 0 || r.life.Err() != nil {
		return
	}
	clock := r.broker.Clock()
	e.stopAlarm = clock.AfterFunc(e.Expires-clock.Now().Sub(e.lastRead), func() {
		r.change(func() { r.neglected[e] = struct{}{} })
		r.call()
	})
}

func (e *entry) disarm() {
	if e.stopAlarm != nil {
		e.stopAlarm()
		e.stopAlarm = nil
	}
}

package mailbox

import (
	"context"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// Box is one mailbox. It is safe for concurrent use. Once it is removed, its methods fail with [core.CodeNotFound].
type Box struct {
	service  *Registry
	id       uint64 // never used again, so a new box of the same name knows none of this one's cursors
	name     string
	epoch    string
	volatile bool

	change *change // in the open batch; guarded by the broker
	swept  uint64  // the keeper's own: no page up to this number is left

	leasing sync.Mutex // held from choosing entries until they are claimed

	mu        sync.Mutex
	working   state // changed only in a transaction, which may therefore read it without the lock
	committed state
	memory    memory
	reader    *Reader
	changed   chan struct{} // if anybody waits, closed by the next commit
	expiry    int64         // before this, no entry is too old
	stopAlarm func()
}

// Name returns the name of the mailbox.
func (b *Box) Name() string { return b.name }

func (b *Box) removed() error {
	return core.Errorf(core.CodeNotFound, "the mailbox %s has been removed", core.Quote(b.name))
}

func (b *Box) view() state {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.committed
}

// alter changes the working state as part of a transaction.
func (b *Box) alter(tx *core.Tx, f func(st *state)) {
	b.service.batchOf(tx, b.volatile).change(b).progressed = true
	b.mu.Lock()
	defer b.mu.Unlock()
	f(&b.working)
}

// update is [core.Broker.Update] for a box that must still exist. It waits for earlier commits even if f
// finds nothing to do, because they may be what has done it.
func (b *Box) update(ctx context.Context, f func(tx *core.Tx) error) error {
	return b.service.broker.Update(ctx, func(tx *core.Tx) error {
		if !b.working.exists {
			return b.removed()
		}
		if !b.volatile {
			tx.Barrier()
		}
		return f(tx)
	})
}

// Append adds a notification or a gap notice, ignoring its Cursor. It fails only if the box is removed.
// The boxes that are given one event in one transaction share the stored copy.
func (b *Box) Append(tx *core.Tx, n core.Notification) error {
	if !b.working.exists {
		return b.removed()
	}
	b.service.batchOf(tx, b.volatile).append(b, n, tx.Now().UnixNano())
	return nil
}

// Empty reports whether nothing waits, as the transaction sees the mailbox.
func (b *Box) Empty(tx *core.Tx) (empty bool) {
	b.alter(tx, func(st *state) { empty = st.waiting.count == 0 && st.loss.count == 0 })
	return empty
}

// Flush drops all that waits, and returns how many notifications that was. The reader gets a gap notice.
func (b *Box) Flush(tx *core.Tx) (dropped int64, err error) {
	if !b.working.exists {
		return 0, b.removed()
	}
	b.alter(tx, func(st *state) {
		dropped = st.waiting.count
		st.lose(st.settleAll(), st.last, "the mailbox was flushed")
	})
	return dropped, nil
}

// Remove deletes the mailbox with all that it holds. Removing it again does nothing.
func (b *Box) Remove(tx *core.Tx) {
	if b.working.exists {
		b.alter(tx, func(st *state) {
			st.settleAll()
			st.exists, st.loss = false, loss{}
		})
		b.service.list(b.name, nil)
	}
}

// publish shows readers what a transaction did.
func (b *Box) publish(c *change) {
	b.mu.Lock()
	if c.sealed.options != b.committed.options {
		b.expiry = 0
	}
	b.commit(&c.sealed)
	for _, p := range c.pages {
		b.keep(p)
	}
	if c.progressed {
		b.evictSettled()
	}
	b.wake()
	untimed := b.expiry == 0
	b.mu.Unlock()
	limits := b.limits(&c.sealed)
	untidy := !b.volatile && (c.progressed || limits.exceeded(c.sealed.waiting) != "")
	if untidy || untimed && limits.age > 0 || !c.sealed.exists {
		b.service.keeper.call(b)
	}
}

// rollBack returns a durable box to its last commit. The batches that failed are undone last first, so the
// name goes back to the box that had it.
func (b *Box) rollBack() {
	b.mu.Lock()
	b.working = b.committed
	b.wake()
	b.mu.Unlock()
	if s := b.service; b.working.exists {
		s.reinstate(b)
	} else if s.Box(b.name) == b {
		s.list(b.name, nil)
	}
}

// reinstate removes a volatile box that has taken the name meanwhile, since nothing else rolls that back.
func (s *Registry) reinstate(b *Box) {
	if usurper := s.Box(b.name); usurper != nil && usurper.volatile {
		usurper.mu.Lock()
		usurper.working.settleAll()
		usurper.working.exists = false
		usurper.mu.Unlock()
		usurper.publish(&change{sealed: usurper.working, progressed: true})
	}
	s.list(b.name, b)
}

func (b *Box) wake() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// watch returns a channel that is closed by the next commit or rollback.
func (b *Box) watch() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

func (b *Box) await(ctx context.Context, changed, alarm <-chan struct{}) error {
	select {
	case <-changed:
	case <-alarm:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-b.service.broker.Closing():
		return core.ErrClosed
	case <-b.service.stopped:
		return core.ErrClosed
	}
	return nil
}

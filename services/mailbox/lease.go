package mailbox

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Lease returns the oldest items that no worker has, if there are any, and hides them from the others until
// they are settled or rejected or the lease ends. It returns once that is safe, so leases and counts of
// deliveries outlast a restart. While the mailbox has a [Reader] it is refused with [core.CodeConflict].
func (b *Box) Lease(ctx context.Context, most int, lease time.Duration) ([]Item, error) {
	if lease <= 0 {
		return nil, core.Errorf(core.CodeBadValue, "a lease must last longer than %s", lease)
	}
	_ = b.trim(ctx) // if the store takes no commits, the lease will say so
	for {
		if items, found, err := b.tryLease(ctx, max(most, 1), lease); len(items) > 0 || !found || err != nil {
			return items, err
		}
	}
}

// AwaitLease is [Box.Lease], but waits until there is something to lease. If ctx ends while the lease is
// being committed, its items come again when it is over.
func (b *Box) AwaitLease(ctx context.Context, most int, lease time.Duration) ([]Item, error) {
	for {
		changed, began := b.watch(), b.service.now()
		if items, err := b.Lease(ctx, most, lease); len(items) > 0 || err != nil {
			return items, err
		}
		alarm, stop := make(chan struct{}), func() {}
		if st := b.view(); st.nextReturn(began) != math.MaxInt64 {
			stop = b.service.broker.Clock().AfterFunc(time.Duration(st.nextReturn(began)-b.service.now()), func() { close(alarm) })
		}
		err := b.await(ctx, changed, alarm)
		if stop(); err != nil {
			return nil, err
		}
	}
}

// nextReturn is the first time after another at which something hidden comes back.
func (st *state) nextReturn(after int64) int64 {
	next := int64(math.MaxInt64)
	if st.loss.until > after {
		next = st.loss.until
	}
	for _, a := range st.attempts {
		if a.until > after {
			next = min(next, a.until)
		}
	}
	return next
}

// later adds without overflowing.
func later(nanos int64, d time.Duration) int64 {
	return nanos + min(int64(d), math.MaxInt64-max(nanos, 0))
}

// offer is entries with their items.
type offer struct {
	entries []*entry
	items   []Item
	notice  bool // the notice of a loss goes with them
	more    bool // others were asked for too
}

// choose reads what a worker could lease. It goes by the working state, which has the claims that are on
// their way to the disk.
func (b *Box) choose(most int) (o offer, err error) {
	now := b.service.now()
	b.mu.Lock()
	st, committed, err := b.working, b.committed, b.checkFree()
	b.mu.Unlock()
	if o.notice = st.loss.count > 0 && st.loss.until <= now; o.notice {
		most--
	}
	if err != nil || most == 0 {
		return o, err
	}
	free := func(after uint64) uint64 {
		for after = st.settled.next(after); st.attempt(after).until > now; {
			after = st.settled.next(after)
		}
		return after
	}
	if o.entries, err = b.gather(committed.last, free, most); err == nil {
		o.items, err = b.appendItems(nil, &st, o.entries)
	}
	return o, err
}

func (b *Box) tryLease(ctx context.Context, most int, lease time.Duration) (items []Item, found bool, err error) {
	b.leasing.Lock()
	unlock := sync.OnceFunc(b.leasing.Unlock)
	defer unlock()
	o, err := persist(func() (offer, error) { return b.choose(most) })
	if err != nil || len(o.entries) == 0 && !o.notice {
		return nil, false, err
	}
	err = b.update(ctx, func(tx *core.Tx) (err error) {
		defer unlock() // the next worker need not wait for this commit
		items, err = b.claim(tx, o, later(tx.Now().UnixNano(), lease))
		return err
	})
	if err != nil {
		return nil, false, err
	}
	return items, true, nil
}

func (b *Box) claim(tx *core.Tx, o offer, until int64) (items []Item, err error) {
	st := &b.working
	if o.notice = o.notice && st.loss.count > 0; o.notice {
		items = append(items, b.notice(st.loss))
	}
	var claims []attempt
	var dead offer
	room, full := b.service.mostLeases-len(st.attempts), false
	for i, e := range o.entries {
		switch a := st.attempt(e.number); {
		case st.settled.has(e.number):
		case st.isExhausted(a, o.items[i]):
			dead.entries, dead.items = append(dead.entries, e), append(dead.items, o.items[i])
		case a.deliveries == 0 && room <= 0:
			full = true
		default:
			room -= int(flag(a.deliveries == 0))
			claims = append(claims, attempt{e.number, a.deliveries + 1, until, true})
			o.items[i].Attempt = a.deliveries + 1
			items = append(items, o.items[i])
		}
	}
	if full && len(items)+len(dead.items) == 0 {
		return nil, b.tooScattered()
	}
	if err := b.bury(tx, dead, "its lease ended"); err != nil {
		return nil, err
	}
	b.alter(tx, func(st *state) {
		if st.setAttempts(claims); o.notice {
			st.loss.until = until
		}
	})
	return items, nil
}

func (b *Box) tooScattered() error {
	return core.Errorf(core.CodeOverflow, `the mailbox %s has %d notifications that are out or passed over, which is the setting "leases" of the service "mailbox": `+
		"settle the older ones first", core.Quote(b.name), b.service.mostLeases)
}

// lookUp returns the entries that the cursors name and that are not settled, in order.
func (b *Box) lookUp(cursors []core.Cursor) ([]*entry, error) {
	if err := b.checkCursors(cursors...); err != nil {
		return nil, err
	}
	return persist(func() (entries []*entry, err error) {
		st := b.view()
		numbers := []uint64{math.MaxUint64}
		for _, c := range cursors {
			if n := numberOf(c); !isNotice(c) && n > 0 && !st.settled.has(n) {
				numbers = append(numbers, n)
			}
		}
		slices.Sort(numbers)
		next := func(after uint64) uint64 {
			i, _ := slices.BinarySearch(numbers, after+1)
			return numbers[i]
		}
		err = b.walk(st.last, next, func(e *entry) bool { entries = append(entries, e); return true })
		return entries, err
	})
}

// Settle acknowledges just the items that the cursors name, and returns once that is safe. One that is
// settled already is harmless. If any cursor is unknown, none is settled.
func (b *Box) Settle(ctx context.Context, cursors ...core.Cursor) error {
	entries, err := b.lookUp(cursors)
	if err != nil {
		return err
	}
	return b.update(ctx, func(tx *core.Tx) error {
		next := b.working
		next.settle(entries)
		// Workers leave a hole only where one has a lease, so this stops only those who settle what they never leased.
		if len(next.settled) > max(b.service.mostLeases+1, len(b.working.settled)) {
			return b.tooScattered()
		}
		for _, c := range cursors {
			if left := next.loss.after(numberOf(c)); isNotice(c) && left.count < next.loss.count {
				next.loss, next.loss.until = left, 0
			}
		}
		b.alter(tx, func(st *state) { *st = next })
		return nil
	})
}

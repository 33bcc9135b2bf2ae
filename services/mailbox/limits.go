package mailbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Finding the oldest entries of a durable box may mean reading the store, which a transaction must not do.
// So the keeper trims it just after the commit, and a reader who comes first does the same. A volatile box
// is trimmed to size as its transaction is sealed.

const volatileBytes = 16 << 20

// limits are those of a box; zero is none.
type limits struct {
	count, bytes int64
	age          time.Duration
	shared       bool // bytes is its share of the memory for volatile boxes
}

func (b *Box) limits(st *state) limits {
	o, s := &st.options, b.service
	return limits{count: o.MaxCount, bytes: cmp.Or(o.MaxBytes, s.maxBytes, flag(b.volatile)*volatileBytes), age: cmp.Or(o.MaxAge, s.maxAge)}
}

// The limits that can be exceeded.
const (
	countLimit = "maxCount"
	bytesLimit = "maxBytes"
	ageLimit   = "maxAge"
)

func (l limits) exceeded(t tally) string {
	switch {
	case l.count > 0 && t.count > l.count:
		return countLimit
	case l.bytes > 0 && t.bytes > l.bytes:
		return bytesLimit
	}
	return ""
}

func (l limits) reason(exceeded string) string {
	switch {
	case exceeded == ageLimit:
		return fmt.Sprintf("the mailbox keeps notifications for %s (%s)", l.age, exceeded)
	case exceeded == countLimit:
		return fmt.Sprintf("the mailbox holds at most %d notifications (%s)", l.count, exceeded)
	case l.shared:
		return `the volatile mailboxes are full together (the setting "volatile")`
	}
	return fmt.Sprintf("the mailbox holds at most %s (%s)", core.FormatSize(int(l.bytes)), exceeded)
}

// excess is the oldest entries of a box, which its limits do not let it keep.
type excess struct {
	entries  []*entry
	exceeded string
	left     tally
	expiry   int64 // of the oldest entry that stays
}

// takes adds the oldest entry that is left, if it must go.
func (x *excess) takes(e *entry, l limits, now int64) bool {
	exceeded := l.exceeded(x.left)
	if expiry := later(e.nanos, l.age); l.age > 0 && expiry <= now {
		exceeded = ageLimit
	} else if exceeded == "" {
		x.expiry = expiry * flag(l.age > 0)
		return false
	}
	x.entries, x.exceeded = append(x.entries, e), exceeded
	x.left.add(e.tally(), -1)
	return true
}

func (st *state) drop(x excess, l limits) {
	sum, last := st.settle(x.entries)
	st.lose(sum, last, l.reason(x.exceeded))
}

// trim keeps a box to its limits, and sets its alarm for the next entry to expire.
func (b *Box) trim(ctx context.Context) error {
	for end := b.view().last; ; {
		b.mu.Lock()
		st, expiry := b.committed, b.expiry
		b.mu.Unlock()
		l := b.limits(&st)
		if l.exceeded(st.waiting) == "" && (l.age == 0 || expiry > b.service.now() || expiry == 0 && st.waiting.count == 0) {
			return nil
		}
		x, err := persist(func() (excess, error) {
			st, now := b.view(), b.service.now()
			x := excess{left: st.waiting}
			err := b.walk(st.last, st.settled.next, func(e *entry) bool { return x.takes(e, l, now) && len(x.entries) < mostSettled })
			return x, err
		})
		if err == nil && len(x.entries) > 0 {
			err = b.update(ctx, func(tx *core.Tx) error { b.dropIfStillDue(tx, x.entries); return nil })
		}
		if err != nil {
			return err
		}
		b.setAlarm(x.expiry)
		// A commit that came meanwhile may have trusted the alarm that was set before.
		if now := b.view(); now.options != st.options || l.age > 0 && x.expiry == 0 && now.waiting.count > 0 {
			b.setAlarm(0)
			b.service.keeper.call(b)
		}
		if len(x.entries) < mostSettled || x.entries[mostSettled-1].number >= end {
			return nil
		}
	}
}

// dropIfStillDue looks again, because an acknowledgement or new options may have come since the entries were read.
func (b *Box) dropIfStillDue(tx *core.Tx, oldest []*entry) {
	l, x := b.limits(&b.working), excess{left: b.working.waiting}
	for _, e := range oldest {
		if !b.working.settled.has(e.number) && !x.takes(e, l, tx.Now().UnixNano()) {
			break
		}
	}
	if len(x.entries) > 0 {
		b.alter(tx, func(st *state) { st.drop(x, l) })
	}
}

// setAlarm has the keeper called at a time, or never if that is zero.
func (b *Box) setAlarm(expiry int64) {
	s := b.service
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopAlarm != nil {
		b.stopAlarm()
	}
	if b.expiry, b.stopAlarm = expiry, nil; expiry != 0 {
		b.stopAlarm = s.broker.Clock().AfterFunc(time.Duration(expiry-s.now()), func() { s.keeper.call(b) })
	}
}

// trimVolatile is for a box that has no open change, so that its two states are the same.
func (b *Box) trimVolatile(l limits) {
	if l.exceeded(b.working.waiting) == "" {
		return
	}
	l.age = 0
	x := excess{left: b.working.waiting}
	_ = b.walk(b.working.last, b.working.settled.next, func(e *entry) bool { return x.takes(e, l, 0) }) // all its pages are in memory
	b.mu.Lock()
	b.working.drop(x, l)
	b.mu.Unlock()
	b.publish(&change{sealed: b.working, progressed: true})
}

// boundVolatile halves the fullest volatile boxes when all are too much, and leaves room so that it is seldom needed.
func (s *Registry) boundVolatile() {
	if s.volatile.Load() <= s.mostVolatile {
		return
	}
	boxes := slices.DeleteFunc(s.all(), func(b *Box) bool { return !b.volatile })
	for s.volatile.Load() > s.mostVolatile-s.mostVolatile/8 {
		boxes = slices.DeleteFunc(boxes, func(b *Box) bool { return b.working.waiting.count == 0 })
		if len(boxes) == 0 {
			return
		}
		slices.SortFunc(boxes, func(a, b *Box) int { return cmp.Compare(b.working.waiting.bytes, a.working.waiting.bytes) })
		half := boxes[0].working.waiting.bytes / 2
		for _, b := range boxes {
			if b.working.waiting.bytes > half && s.volatile.Load() > s.mostVolatile-s.mostVolatile/8 {
				b.trimVolatile(limits{bytes: half, shared: true})
			}
		}
	}
}

package core

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Overflow says what happens when a subscriber's outbox is full.
type Overflow uint8

// Under each policy, a full outbox first holds back the publishers that feed it until it has drained to half.
const (
	// OverflowDrop holds publishers back for 250 ms at most. It then drops notifications until the reader has
	// caught up, and tells the reader how many.
	OverflowDrop Overflow = iota
	// OverflowBlock holds publishers back for as long as it takes. Timers cannot be held, so what they fire is
	// dropped, with a gap notice, once the outbox is twice as full.
	OverflowBlock
	// OverflowDisconnect holds publishers back for 250 ms at most, and then ends the subscription.
	OverflowDisconnect
)

const (
	patience      = 250 * time.Millisecond
	itemOverhead  = 64
	mostTaken     = 512 << 10 // bytes that one Take removes, since they no longer count towards any limit
	slowReason    = "slow subscriber"
	smallestQueue = 2
)

// outboxTotals is shared by all outboxes. An event counts once for each outbox that holds it.
type outboxTotals struct {
	added   int64 // guarded by the engine's lock, so that pushing takes no atomic step
	removed atomic.Int64
	busy    atomic.Int64 // outboxes that are not empty
	holding atomic.Int64
}

func (t *outboxTotals) bytes() int { return int(t.added - t.removed.Load()) }

type item struct {
	events     []*Event
	gap        *gapNotice
	size       int
	unobserved bool
}

type gapNotice struct {
	lost   int64
	reason string
}

// outbox is a bounded queue between the engine and one reader.
type outbox struct {
	mu          sync.Mutex
	ring        []item
	head, count int32
	bytes       int
	overflow    Overflow
	detached    bool // set under the engine's lock too
	hold        *hold
	dropped     int64 // not zero while it is dropping
	position    uint64
	err         error
	onReady     func()
	ready       chan struct{} // made when a reader first waits
}

// hold is a time during which an outbox is full.
type hold struct {
	bytes    int   // when it began
	until    int64 // when patience runs out
	released chan struct{}
}

// place returns where in the ring an item is, counted from the oldest.
func (o *outbox) place(nth int32) int32 { return (o.head + nth) & int32(len(o.ring)-1) }

func (o *outbox) add(totals *outboxTotals, it item) {
	if int(o.count) == len(o.ring) {
		grown := make([]item, max(2*len(o.ring), smallestQueue))
		copy(grown[copy(grown, o.ring[o.head:]):], o.ring[:o.head])
		o.ring, o.head = grown, 0
	}
	o.ring[o.place(o.count)] = it
	if o.count++; o.count == 1 {
		totals.busy.Add(1)
	}
	o.bytes += it.size
	totals.added += int64(it.size)
}

func (o *outbox) release(totals *outboxTotals) {
	if o.hold != nil {
		close(o.hold.released)
		o.hold = nil
		totals.holding.Add(-1)
	}
}

// full reports whether the outbox has reached its own limit or, once all outboxes together are past half
// of theirs, its share of the other half.
func (o *outbox) full(totals *outboxTotals, limits *Limits) bool {
	if o.bytes >= limits.Outbox {
		return true
	}
	total := totals.bytes()
	return total > limits.Outboxes/2 && o.bytes >= (limits.Outboxes-total)/int(max(totals.busy.Load(), 1))
}

func (en *engine) push(s *Subscription, events []*Event, unobserved bool) {
	size := itemOverhead
	for _, e := range events {
		size += e.Size()
	}
	o := &s.outbox
	o.mu.Lock()
	told := o.count > 0 // so its reader has been woken, and will take until nothing is left
	if h := o.hold; h != nil && (o.bytes >= 2*max(h.bytes, en.gen.limits.Outbox) || en.outOfPatience(o)) {
		o.release(&en.outboxes)
		o.dropped++
	} else if o.dropped > 0 {
		o.dropped++
	} else {
		o.add(&en.outboxes, item{events: events, size: size, unobserved: unobserved})
		if o.hold == nil && o.full(&en.outboxes, &en.gen.limits) {
			o.hold = &hold{o.bytes, en.clock.Now().Add(patience).UnixNano(), make(chan struct{})}
			en.outboxes.holding.Add(1)
		}
	}
	dropping, holding := o.dropped > 0, o.hold != nil
	o.mu.Unlock()
	if !told {
		en.listUnread(s)
	}
	if holding {
		en.filled = s
	}
	if dropping {
		en.counts.dropped++
		if o.overflow == OverflowDisconnect {
			en.fail(s, Errorf(CodeOverflow, "the subscriber fell too far behind, and its outbox is full (<limits outbox>)"))
		}
	}
}

func (en *engine) outOfPatience(o *outbox) bool {
	return o.overflow != OverflowBlock && en.now.Nanos >= o.hold.until
}

func (en *engine) pushGap(s *Subscription, lost int64, reason string) {
	o := &s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	en.listUnread(s)
	if o.count > 0 {
		// Notices run together if they can, or must to keep the outbox bounded.
		last := o.ring[o.place(o.count-1)].gap
		if last != nil && (last.reason == reason || o.bytes >= en.gen.limits.Outbox) {
			last.lost += lost
			return
		}
	}
	o.add(&en.outboxes, item{gap: &gapNotice{lost, reason}, size: itemOverhead + len(reason)})
}

// fullOutbox returns a subscription that the event would feed and that is holding publishers back.
func (en *engine) fullOutbox(candidates []*Leaf, e *Event) *Subscription {
	for _, leaf := range candidates {
		s := leaf.node.subscription
		s.outbox.mu.Lock()
		holding := s.outbox.hold != nil && !en.outOfPatience(&s.outbox)
		s.outbox.mu.Unlock()
		if holding && en.accepts(leaf, e, nil) {
			return s
		}
	}
	return nil
}

// awaitRoom waits until a subscription, if one is given, no longer holds publishers back.
func (en *engine) awaitRoom(ctx context.Context, s *Subscription) error {
	if s == nil {
		return nil
	}
	s.outbox.mu.Lock()
	h := s.outbox.hold
	s.outbox.mu.Unlock()
	if h == nil {
		return nil
	}
	expired := make(chan struct{})
	if s.outbox.overflow != OverflowBlock {
		defer en.clock.AfterFunc(time.Unix(0, h.until).Sub(en.clock.Now()), func() { close(expired) })()
	}
	select {
	case <-h.released:
	case <-expired:
	case <-en.closing:
	case <-ctx.Done():
		return Errorf(CodeUnavailable, "gave up waiting for the subscriber %s, whose outbox is full: %w", Quote(s.id), context.Cause(ctx))
	}
	return nil
}

func (o *outbox) end(totals *outboxTotals, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = err
	o.release(totals)
}

func (o *outbox) discard(totals *outboxTotals) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.count > 0 {
		totals.busy.Add(-1)
	}
	totals.removed.Add(int64(o.bytes))
	o.ring, o.head, o.count, o.bytes, o.dropped = nil, 0, 0, 0, 0
}

func (en *engine) listUnread(s *Subscription) {
	if !s.unread {
		s.unread = true
		en.unread = append(en.unread, s)
	}
}

// wakeReaders is called once a batch, so that readers take notifications in batches too.
func (en *engine) wakeReaders() {
	for i, s := range en.unread {
		s.unread, en.unread[i] = false, nil
		s.outbox.mu.Lock()
		ready, onReady := s.outbox.ready, s.outbox.onReady
		s.outbox.mu.Unlock()
		select {
		case ready <- struct{}{}:
		default:
		}
		if onReady != nil {
			onReady()
		}
	}
	en.unread = en.unread[:0]
}

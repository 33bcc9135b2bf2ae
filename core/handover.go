package core

import (
	"cmp"
	"maps"
	"slices"
)

// These let a service keep a subscription for a client that is not reading it.

var errDetached = Errorf(CodeClosed, "the subscription has moved out of this session")

// Subscriptions returns those of the session that are in force, ordered by ID.
func (s *Session) Subscriptions() []*Subscription {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	all := slices.DeleteFunc(slices.Collect(maps.Keys(s.subscriptions)), func(sub *Subscription) bool { return sub.ended })
	slices.SortFunc(all, func(a, b *Subscription) int { return cmp.Compare(a.id, b.id) })
	return all
}

// Durable reports whether the subscription's policy has its state saved.
func (s *Subscription) Durable() bool { return s.durable }

// Err returns why the subscription has ended, or nil while it is in force. It may be called anywhere.
func (s *Subscription) Err() error {
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	return s.outbox.err
}

// HasSink reports whether notifications go to a sink rather than to the outbox. It takes the transaction
// because only an update may ask: [Subscription.Detach] can change the answer.
func (s *Subscription) HasSink(*Tx) bool { return s.sink != nil }

// Detach takes a subscription from its session and its reader, so that only [Subscription.Remove] ends it.
// Unless it has a sink, it gets this one, which is first given all that the outbox holds. The reader is told
// that the subscription is closed.
func (s *Subscription) Detach(tx *Tx, sink func(tx *Tx, n Notification)) {
	if s.session != nil {
		delete(s.session.subscriptions, s)
	}
	if s.sink == nil {
		s.sink = sink
		for room := make([]Notification, 0, chunkSize); ; {
			taken, _ := s.Take(room)
			if len(taken) == 0 {
				break
			}
			for _, n := range taken {
				sink(tx, n)
			}
		}
	}
	s.outbox.mu.Lock()
	s.outbox.detached = true
	s.outbox.mu.Unlock()
	tx.engine.listUnread(s)
}

// Hand puts a notification that the sink was given into the outbox after all, if its reader is still there
// and the outbox is less than half full. It reports whether it did.
func (s *Subscription) Hand(tx *Tx, n Notification) bool {
	en, o := tx.engine, &s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.ended || o.detached || o.count > 0 && (o.bytes >= en.gen.limits.Outbox/2 || o.full(&en.outboxes, &en.gen.limits)) {
		return false
	}
	it := item{events: n.Events, size: itemOverhead + len(n.Reason), unobserved: n.Unobserved}
	if n.Gap != 0 {
		it.gap = &gapNotice{n.Gap, n.Reason}
	}
	for _, e := range n.Events {
		it.size += e.Size()
	}
	o.add(&en.outboxes, it)
	en.listUnread(s)
	return true
}

// ReportGap tells the subscriber of a loss, in its place among the notifications.
func (s *Subscription) ReportGap(tx *Tx, lost int64, reason string) { tx.engine.gap(s, lost, reason) }

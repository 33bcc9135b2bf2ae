package core

import "context"

// Next waits for the next notification or gap notice. Once the subscription has ended and its outbox is
// empty, it returns the reason: [ErrClosed] or what went wrong.
func (s *Subscription) Next(ctx context.Context) (Notification, error) {
	var one [1]Notification
	_, err := s.Receive(ctx, one[:0])
	return one[0], err
}

// Receive is [Subscription.Take], but waits until there is something to take.
func (s *Subscription) Receive(ctx context.Context, dst []Notification) ([]Notification, error) {
	for {
		ready := s.Ready()
		if taken, err := s.Take(dst); len(taken) > len(dst) || err != nil {
			return taken, err
		}
		select {
		case <-ready:
		case <-ctx.Done():
			return dst, context.Cause(ctx)
		}
	}
}

// Ready returns a channel that gets a signal when the outbox ceases to be empty or the subscription ends.
// After asking for it, and after each signal, call Take until it returns nothing.
func (s *Subscription) Ready() <-chan struct{} {
	o := &s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ready == nil {
		o.ready = make(chan struct{}, 1)
	}
	return o.ready
}

// OnReady has f called where Ready would signal, so that one goroutine can serve many subscriptions. It
// must not block or call the broker.
func (s *Subscription) OnReady(f func()) {
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	s.outbox.onReady = f
}

// Take appends waiting notifications to dst, up to its capacity (but at least one) and about 512 KiB. It
// never waits. It returns an error only when the subscription has ended and nothing is left.
func (s *Subscription) Take(dst []Notification) ([]Notification, error) {
	o, totals := &s.outbox, &s.engine.outboxes
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.count == 0 {
		if o.detached {
			return dst, errDetached
		}
		if o.dropped == 0 {
			return dst, o.err
		}
		dst, o.dropped = append(dst, Notification{Subscription: s.id, Gap: o.dropped, Reason: slowReason}), 0
		return dst, nil
	}
	bytes := 0
	for more := true; more; more = o.count > 0 && len(dst) < cap(dst) && bytes < mostTaken {
		it := &o.ring[o.head]
		if it.gap != nil {
			dst = append(dst, Notification{Subscription: s.id, Gap: it.gap.lost, Reason: it.gap.reason})
		} else {
			o.position++
			dst = append(dst, Notification{Subscription: s.id, Cursor: Cursor{s.engine.node, o.position}, Events: it.events, Unobserved: it.unobserved})
		}
		bytes += it.size
		*it, o.head, o.count = item{}, o.place(1), o.count-1
	}
	o.bytes -= bytes
	totals.removed.Add(int64(bytes))
	if o.hold != nil && o.bytes <= o.hold.bytes/2 {
		o.release(totals)
	}
	if o.count == 0 {
		totals.busy.Add(-1)
		const largestIdleQueue = 4096
		if len(o.ring) > largestIdleQueue {
			o.ring, o.head = nil, 0
		}
	}
	return dst, nil
}

// Backlog returns how many notifications wait in the outbox, and their size in bytes.
func (s *Subscription) Backlog() (count, bytes int) {
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	return int(s.outbox.count), s.outbox.bytes
}

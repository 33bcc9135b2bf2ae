package core

import (
	"context"
	"slices"
	"strconv"
	"unsafe"
)

// Subscription is an evaluation tree in force, with its outbox. One goroutine at a time may read it.
type Subscription struct {
	engine    *engine
	id        string
	text      string
	principal *Principal
	session   *Session
	uses      usage
	root      *node
	leaves    []*Leaf
	sink      func(*Tx, Notification)
	budget    int
	breadth   int32 // how many leaves and conditions it has
	durable   bool

	// The rest is guarded by the engine's lock, but for the outbox, which has its own.
	ended, active, unread bool
	ready                 agenda
	store                 *stateStore
	meter                 *meter
	tracer                *tracer
	*extras               // to be changed only through own
	outbox                outbox
}

// extras is what a simple subscription does without, since there may be a million of those.
type extras struct {
	fingerprint uint64
	flush       func()
	onStop      []func()
	stale       [][]byte
	done        chan struct{} // made when it is first asked for
}

var noExtras extras

func (s *Subscription) own() *extras {
	if s.extras == &noExtras {
		s.extras = new(extras)
	}
	return s.extras
}

// ID returns the subscription's name, or the one that it was given.
func (s *Subscription) ID() string { return s.id }

// Text returns the document that the subscription was made from. The caller must not change it.
func (s *Subscription) Text() []byte { return unsafe.Slice(unsafe.StringData(s.text), len(s.text)) }

// Principal returns who made the subscription.
func (s *Subscription) Principal() Principal { return *s.principal }

// Session returns the session that made the subscription, or nil for one that is standing or merely checked.
func (s *Subscription) Session() *Session { return s.session }

// Done returns a channel that is closed when the subscription ends, though its outbox may not be empty.
func (s *Subscription) Done() <-chan struct{} {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if s.done == nil {
		if s.own().done = make(chan struct{}); s.ended {
			close(s.done)
		}
	}
	return s.done
}

// Subscribe returns a subscription that is in force: it sees every event published after the call.
func (s *Session) Subscribe(ctx context.Context, source Source) (*Subscription, error) {
	if err := s.Authorize(Access{Action: ActionSubscribe, Name: source.Name}); err != nil {
		return nil, err
	}
	for {
		if sub, err := s.trySubscribe(ctx, source); sub != nil || err != nil {
			return sub, err
		}
	}
}

// trySubscribe returns neither a subscription nor an error if the generation changes on the way.
func (s *Session) trySubscribe(ctx context.Context, source Source) (*Subscription, error) {
	b := s.broker
	source.session = s
	t, err := b.compile(b.current.Load(), source, &s.origin.Load().Principal)
	if err != nil {
		return nil, err
	}
	defer t.release()
	if err := s.authorizeTopics(t); err != nil {
		return nil, err
	}
	if t.subscription.durable { // an earlier one of this name may still have changes on their way to the ledger
		if err := b.Update(ctx, func(tx *Tx) error { tx.Barrier(); return nil }); err != nil {
			return nil, err
		}
	}
	current, c, err := s.adopt(t, source)
	if err != nil || !current {
		return nil, err
	}
	if source.Install != nil {
		err = c.wait(context.WithoutCancel(ctx)) // the caller must know whether it was stored
	}
	if err == nil {
		err = t.gen.syncTransports(ctx)
	}
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		t.subscription.close() // though it may be detached
		return nil, err
	}
	return t.subscription, nil
}

// adopt puts a tree in force, unless the generation that it was compiled for has been replaced.
func (s *Session) adopt(t *tree, source Source) (current bool, c *commit, err error) {
	b, sub := s.broker, t.subscription
	s.Value(s, func() any { s.onClose = append(s.onClose, s.closeSubscriptions); return nil })
	b.mu.Lock()
	defer b.mu.Unlock()
	namesake := b.subscriptions[sub.id]
	switch {
	case b.closed || s.closed.Load():
		return false, nil, ErrClosed
	case b.gen != t.gen:
		return false, nil, nil
	// A restart under a lower limit must lose nothing, and components bound their own subscriptions.
	case namesake == nil && !source.Restored && source.Sink == nil && len(b.subscriptions) >= b.gen.limits.Subscriptions:
		err = Errorf(CodeOverflow, "the number of subscriptions is at the limit of %d (<limits subscriptions>)", b.gen.limits.Subscriptions)
	case namesake == nil:
		err = b.load(sub, b.gen.ledger, true)
	case namesake != source.Replaces:
		err = nameTaken(sub.id)
	}
	if err != nil {
		return false, nil, err
	}
	if s.subscriptions == nil {
		s.subscriptions = map[*Subscription]struct{}{}
	}
	s.subscriptions[sub] = struct{}{}
	b.tick()
	if source.Install != nil {
		err = guard("an update", func() error { return source.Install(b.tx, sub) })
	}
	if err != nil {
		delete(s.subscriptions, sub)
		return false, b.finish(), err
	}
	if namesake != nil {
		namesake.Remove(b.tx)
	}
	b.attach(t)
	return true, b.finish(), nil
}

func (s *Session) closeSubscriptions() {
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	for sub := range s.subscriptions {
		b.end(sub, s.Err())
		sub.close()
	}
	b.wakeReaders()
}

func nameTaken(name string) error {
	return Errorf(CodeConflict, "there is a subscription named %s already", Quote(name))
}

func (en *engine) attach(t *tree) {
	s := t.subscription
	for s.id == "" || en.subscriptions[s.id] != nil {
		en.serial++
		s.id = "s" + strconv.FormatUint(en.serial, 10)
	}
	en.subscriptions[s.id] = s
	en.announce(s, true)
	if len(t.onRelease) > 0 {
		s.own().onStop, t.onRelease = slices.Concat(t.onRelease, s.onStop), nil
	}
	en.gen.place(s.leaves)
	en.startTimers(s)
	en.dropStale(s)
	if len(t.onStart) > 0 {
		en.tx.Step(func() {
			defer en.contain(s.root)
			for _, start := range t.onStart {
				start()
			}
		})
	}
}

// end takes a subscription out of force. Its reader gets the error after what the outbox holds.
func (en *engine) end(s *Subscription, err error) {
	if s.ended {
		return
	}
	s.ended, s.ready = true, nil
	delete(en.subscriptions, s.id)
	en.announce(s, false)
	en.gen.unplace(s.leaves)
	if s.store != nil {
		s.store.clear(&en.timers)
	}
	s.outbox.end(&en.outboxes, err)
	for _, stop := range slices.Backward(s.onStop) {
		en.callBack(stop)
	}
	if s.done != nil {
		close(s.done)
	}
	en.listUnread(s)
}

// Close ends the subscription and discards what its outbox holds. A durable one keeps its saved state.
func (s *Subscription) Close() {
	en := s.engine
	en.mu.Lock()
	defer en.mu.Unlock()
	if !s.outbox.detached {
		s.close()
		en.wakeReaders()
	}
}

func (s *Subscription) close() {
	s.engine.end(s, ErrClosed)
	s.outbox.discard(&s.engine.outboxes)
	if s.session != nil {
		delete(s.session.subscriptions, s)
	}
}

// Remove closes the subscription and deletes its saved state as part of an update.
func (s *Subscription) Remove(tx *Tx) {
	tx.engine.forget(s)
	s.close()
}

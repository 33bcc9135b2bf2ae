package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Result counts what became of a publish.
type Result struct {
	Accepted   int // all that the broker took, the next two included
	Duplicates int // had been published before
	Dropped    int // by an input filter
}

// EventError says which event of several made a publish fail.
type EventError struct {
	Index int // from 0
	Err   error
}

// Error names the event, counting from 1, and gives the reason.
func (e *EventError) Error() string { return fmt.Sprintf("event %d: %v", e.Index+1, e.Err) }

// Unwrap returns the reason.
func (e *EventError) Unwrap() error { return e.Err }

func blame(index, of int, err error) error {
	if of == 1 {
		return err
	}
	return &EventError{index, err}
}

// Receipt is the outcome of a publish whose commit may still be under way.
type Receipt struct {
	result  Result
	err     error
	commits []*commit
}

// Settled reports whether Wait has nothing to wait for.
func (r Receipt) Settled() bool { return len(r.commits) == 0 }

// Wait returns once the events are safe.
func (r Receipt) Wait(ctx context.Context) (Result, error) {
	for _, c := range r.commits {
		if err := c.wait(ctx); err != nil {
			return Result{}, err
		}
	}
	return r.result, r.err
}

// Publish returns once the events are matched and safe. If any is invalid or refused, none is published.
// It waits while a subscriber that they match has a full outbox; if ctx ends meanwhile, the result says
// how many were published.
//
// The broker takes the events over and fills in their ID and Time, so the caller must not use them again.
func (s *Session) Publish(ctx context.Context, events ...*Event) (Result, error) {
	return s.Submit(ctx, events...).Wait(ctx)
}

// Submit is Publish without the wait for the commit, so that a connection can go on to its next batch.
func (s *Session) Submit(ctx context.Context, events ...*Event) Receipt {
	return s.submit(ctx, events, false)
}

// SubmitQuietly is Submit for a caller that has more publishes at hand. It may leave the subscribers' readers
// asleep, so that they take all together. The caller must follow it soon with [Broker.WakeReaders].
func (s *Session) SubmitQuietly(ctx context.Context, events ...*Event) Receipt {
	return s.submit(ctx, events, true)
}

// WakeReaders signals the subscriptions that [Session.SubmitQuietly] has fed.
func (b *Broker) WakeReaders() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wakeReaders()
}

func (s *Session) submit(ctx context.Context, events []*Event, quiet bool) Receipt {
	b := s.broker
	if err := s.Err(); err != nil {
		return Receipt{err: err}
	}
	p := publish{engine: &b.engine, events: events, quiet: quiet}
	g := b.current.Load()
	err := p.claim(s.origin.Load(), &g.limits)
	for i := 0; i < len(g.gates) && err == nil; i++ {
		err = guard("a gate", func() error { return g.gates[i].Enter(ctx, s, p.events) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		err = p.admit()
	}
	switch {
	case err != nil:
		b.counts.refused += uint64(len(events))
		p.err = err
		b.finish()
	case len(b.gen.transports) > 0:
		p.send(ctx)
	default:
		p.order(ctx)
	}
	return p.Receipt
}

// publish is a batch on its way from admission to its places in the order.
type publish struct {
	Receipt
	engine     *engine
	events     []*Event // nil where a filter dropped one
	ownsEvents bool     // the slice is no longer the caller's
	quiet      bool
	admissions []*Tx // nil, or for each event what the filters did
}

// chunkSize is how many events are ordered before other publishers and the readers get their turn.
const chunkSize = 256

// claim checks an event and stamps its origin, on a copy if it has been published before.
func claim(e *Event, origin *Origin, limits *Limits) (*Event, error) {
	if e == nil {
		return nil, Errorf(CodeBadValue, "the event is nil")
	}
	m := measure(e)
	if err := limits.judge(e, m); err != nil {
		return nil, err
	}
	if e.origin != nil {
		e = e.Derive()
	}
	e.origin, e.size, e.at, e.made = origin, m.memory(), Point{}, false
	return e, nil
}

func (p *publish) claim(origin *Origin, limits *Limits) error {
	for i, e := range p.events {
		claimed, err := claim(e, origin, limits)
		if err != nil {
			return blame(i, len(p.events), err)
		}
		p.replace(i, claimed)
	}
	return nil
}

func (p *publish) replace(i int, e *Event) {
	if p.events[i] == e {
		return
	}
	if !p.ownsEvents {
		p.events, p.ownsEvents = slices.Clone(p.events), true
	}
	p.events[i] = e
}

// admit passes every event through the authorizer and the input filters, or none.
func (p *publish) admit() error {
	en := p.engine
	if en.closed {
		return ErrClosed
	}
	en.tick()
	en.batch++
	for i := range p.events {
		en.batchLeft = len(p.events) - i
		if err := p.admitOne(i); err != nil {
			p.rollBack(0)
			p.result = Result{}
			return blame(i, len(p.events), err)
		}
	}
	return nil
}

func (p *publish) admitOne(i int) error {
	e, admission, err := p.engine.admit(p.events[i])
	switch {
	case err == ErrDuplicate: //nolint:errorlint // admit returns it bare
		p.result.Duplicates++
	case err != nil:
		return err
	case e == nil:
		p.result.Dropped++
	}
	if admission != nil {
		if p.admissions == nil {
			p.admissions = make([]*Tx, len(p.events))
		}
		p.admissions[i] = admission
	}
	p.replace(i, e)
	return nil
}

func (p *publish) admission(i int) *Tx {
	if p.admissions == nil {
		return nil
	}
	return p.admissions[i]
}

// rollBack undoes what the filters did for the events from an index on.
func (p *publish) rollBack(from int) {
	for i := len(p.admissions) - 1; i >= from; i-- {
		p.admissions[i].rollBack()
	}
}

// admit passes one event through the authorizer and the input filters. It returns what the filters did in
// a transaction of its own, which must be committed with the event and not before.
func (en *engine) admit(e *Event) (_ *Event, admission *Tx, err error) {
	g := en.gen
	if g.authorizer != nil || len(g.inputs) > 0 {
		e, err = en.filter(e)
	}
	if e != nil && e.Recipient != "" && g.postbox == nil && !en.replaying {
		e, err = nil, Errorf(CodeRejected, "the event has the recipient %s, and this service has no queues", Quote(e.Recipient))
	}
	if en.scratch.onDrop != nil {
		en.scratch.dropped(e == nil)
	}
	if !en.scratch.empty() {
		admission, en.scratch = en.scratch, &Tx{engine: en}
	}
	if err != nil && err != ErrDuplicate { //nolint:errorlint // filter returns it bare
		admission.rollBack()
		return nil, nil, err
	}
	if e != nil && e.ID == "" {
		e.ID = en.newID()
	}
	if e != nil && e.Time.IsZero() {
		e.Time = en.now.Time()
	}
	return e, admission, err
}

func (en *engine) filter(e *Event) (*Event, error) {
	g := en.gen
	if g.authorizer != nil {
		if err := g.authorize(e.origin.Principal, Access{Action: ActionPublish, Event: e}); err != nil {
			return nil, err
		}
	}
	at := 0
	err := guard("it", func() (err error) {
		for ; at < len(g.inputs) && e != nil; at++ {
			if e, err = en.passFilter(at, e); err != nil {
				break
			}
		}
		return err
	})
	switch {
	case err == nil:
		return e, nil
	case errors.Is(err, ErrDuplicate):
		return nil, ErrDuplicate
	}
	return nil, Errorf(CodeOf(err), "refused by the %s: %w", g.inputs[at].name, err)
}

// passFilter holds what an input filter makes of an event to the limits and the permissions.
func (en *engine) passFilter(at int, e *Event) (*Event, error) {
	g, origin := en.gen, e.origin
	next, err := g.inputs[at].run(en.scratch, e)
	if err != nil || next == nil || next == e {
		return next, err
	}
	if next, err = claim(next, origin, &g.limits); err == nil && (next.Topic != e.Topic || next.Recipient != e.Recipient) {
		err = g.authorize(origin.Principal, Access{Action: ActionPublish, Event: next})
	}
	return next, err
}

// order gives the admitted events their steps. It holds the engine's lock except between chunks.
func (p *publish) order(ctx context.Context) {
	en := p.engine
	for {
		full := p.orderChunk()
		c := p.keep(en.finishQuietly())
		backlogged := c != nil && c.bytes > mostGathered
		done := p.result.Accepted == len(p.events) && full == nil && !backlogged
		if !done || !p.quiet {
			en.wakeReaders()
		}
		if done {
			return
		}
		en.mu.Unlock()
		err := en.awaitRoom(ctx, full)
		if backlogged && err == nil {
			err = c.wait(ctx)
		}
		en.mu.Lock()
		if p.result.Accepted == len(p.events) {
			return
		}
		if err == nil && en.closed {
			err = ErrClosed
		}
		if err != nil {
			p.rollBack(p.result.Accepted)
			p.err = Errorf(CodeOf(err), "%d of %d events were published: %w", p.result.Accepted, len(p.events), err)
			return
		}
		en.tick()
	}
}

func (p *publish) keep(c *commit) *commit {
	if c != nil && !slices.Contains(p.commits, c) {
		p.commits = append(p.commits, c)
	}
	return c
}

// orderChunk returns a subscription whose outbox the publisher must wait for, if there is one.
func (p *publish) orderChunk() *Subscription {
	en := p.engine
	for end := min(p.result.Accepted+chunkSize, len(p.events)); p.result.Accepted < end; {
		e, admission := p.events[p.result.Accepted], p.admission(p.result.Accepted)
		if e != nil {
			if full := en.order(e, admission, true); full != nil {
				return full
			}
		} else if admission != nil {
			en.tx.absorb(admission)
		}
		p.result.Accepted++
		if len(en.injected)+len(en.then) > 0 {
			// Admission cannot foresee which outboxes an injected event will feed, so it waits afterwards.
			en.filled = nil
			if en.followUp(); en.filled != nil {
				return en.filled
			}
		}
	}
	return nil
}

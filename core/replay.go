package core

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"
)

// Replay is the broker's engine run on the events' own times. It starts no component, runs no effect,
// stores nothing, and asks no authorizer. It is not safe for concurrent use.
type Replay struct {
	broker  *Broker
	session *Session
	started bool
	watched []*Subscription
}

// NewReplay checks the plan and returns a replay of it. The plan's standing subscriptions are not run.
func NewReplay(plan Plan) (*Replay, error) {
	b := newBroker(Options{Logger: slog.New(slog.DiscardHandler)})
	b.replaying, b.node = true, "replay"
	g, planErr := b.prepare(plan, b.gen)
	standing, standingErr := b.compileStanding(g)
	releaseAll(standing)
	if err := errors.Join(planErr, standingErr); err != nil {
		return nil, err
	}
	b.swap(g)
	return &Replay{broker: b, session: b.Session(Client{})}, nil
}

// Broker returns the replay's broker, for its limits, formats, services and checks.
func (r *Replay) Broker() *Broker { return r.broker }

// Subscribe has notify called with each notification and gap notice, as it happens.
func (r *Replay) Subscribe(source Source, notify func(Notification)) (*Subscription, error) {
	t, err := r.broker.compile(r.broker.gen, source, new(Principal))
	if err != nil {
		return nil, err
	}
	defer t.release()
	s, position := t.subscription, uint64(0)
	s.sink = func(_ *Tx, n Notification) {
		if n.Gap == 0 {
			position++
			n.Cursor = Cursor{r.broker.node, position}
		}
		notify(n)
	}
	r.watched = append(r.watched, s)
	_, _, err = r.session.adopt(t, source)
	return s, err
}

// Now returns the replay's time: that of the latest event.
func (r *Replay) Now() time.Time { return r.broker.now.Time() }

// The broker counts nanoseconds since 1970 in 64 bits, and leaves room for deadlines.
var earliestStep, latestStep = time.Unix(0, math.MinInt64/2), time.Unix(0, math.MaxInt64)

// Publish moves the time on to the event's, firing the timers on the way, and publishes it. An event with
// no time, or an earlier one than Now, arrives at Now. The error may also be what ended a subscription.
func (r *Replay) Publish(e *Event) (Result, error) {
	b := r.broker
	if !e.Time.IsZero() {
		if e.Time.Before(earliestStep) || e.Time.After(latestStep) {
			return Result{}, Errorf(CodeBadValue, "the time %s is outside the years %d to %d, which a replay can follow",
				e.Time.Format(time.RFC3339), earliestStep.Year()+1, latestStep.Year()-1)
		}
		if !r.started && b.counts.ordered == 0 {
			b.now.Nanos = e.Time.UnixNano()
		}
		r.started = true
		b.advance(e.Time.UnixNano())
	}
	result, err := r.session.Publish(context.Background(), e)
	if err == nil && b.counts.failed > 0 {
		err = r.failure()
	}
	return result, err
}

func (r *Replay) failure() error {
	for _, s := range r.watched {
		if s.ended {
			return s.outbox.err
		}
	}
	return nil
}

// Finish ends the replay. With runOn, the clock runs on until no timer is left, and what fires is marked
// as unobserved.
func (r *Replay) Finish(runOn bool) error {
	b := r.broker
	b.unobserved = true
	const mostRepeats = 1_000_000
	for steps := b.timers.Len() + mostRepeats; runOn && b.timers.Len() > 0; steps-- {
		if steps == 0 {
			return Errorf(CodeOverflow, "timers still set each other %d steps after the last event", mostRepeats)
		}
		b.fireEarliest()
	}
	for _, s := range r.watched {
		if s.store != nil && s.store.evicted > 0 {
			b.reportEvictions(s)
		}
	}
	return r.failure()
}

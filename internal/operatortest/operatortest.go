// Package operatortest runs one subscription over one list of events in each way that the broker can, for the
// tests of the built-in operators.
package operatortest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

// T is what a testing.TB and a property test have in common.
type T interface {
	ct.T
	Errorf(format string, args ...any)
}

// Plan returns a plan of the components, with <filter> and <push>.
func Plan(components ...core.Component) core.Plan {
	plan := core.Select(ct.Basics.Members...).With(components...)
	plan.Limits.Evaluation = time.Minute // it is real time, which a busy machine would use up
	return plan
}

// Case is a subscription and the events to give it.
type Case struct {
	Plan         core.Plan
	Subscription string // as [Expand] reads it
	Events       string // as [Events] reads them
}

// afterwards is how long a live clock runs on after the last event.
const afterwards = 24 * time.Hour

// Source returns the case's subscription.
func (c Case) Source(t T) core.Source {
	t.Helper()
	source, err := parser.Subscription("test.xml", []byte(Expand(c.Subscription)), core.Limits{})
	ct.Must(t, err)
	return source
}

// Expect checks that the case gives these notifications, as [Show] writes them and in this order, on replay,
// live, and with a restart before each event.
func (c Case) Expect(t T, want ...string) {
	t.Helper()
	for _, way := range []struct {
		name string
		run  func(T) []core.Notification
	}{{"on replay", c.Replay}, {"live", c.Live}, {"across restarts", c.Restarting}} {
		if got := Show(way.run(t)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", way.name, got, want)
		}
	}
}

// Replay runs the case on the events' own times, and lets the clock run on.
func (c Case) Replay(t T) (got []core.Notification) {
	t.Helper()
	replay := c.replay(t, func(n core.Notification) { got = append(got, n) }, nil)
	ct.Must(t, replay.Finish(true))
	return got
}

// Waiting returns what the trace of the last event says of the state of the subscription's root.
func (c Case) Waiting(t T) (texts []string) {
	t.Helper()
	for _, state := range c.LastTrace(t).Root.State {
		texts = append(texts, state.Text)
	}
	slices.Sort(texts)
	return texts
}

// LastTrace returns the trace of the last event.
func (c Case) LastTrace(t T) (last core.Trace) {
	t.Helper()
	c.replay(t, func(core.Notification) {}, func(trace core.Trace) { last = trace })
	return last
}

func (c Case) replay(t T, notify func(core.Notification), watch func(core.Trace)) *core.Replay {
	t.Helper()
	replay, err := core.NewReplay(c.Plan)
	ct.Must(t, err)
	s, err := replay.Subscribe(c.Source(t), notify)
	ct.Must(t, err)
	if watch != nil {
		s.Trace(watch)
	}
	for _, e := range Events(t, c.Events) {
		_, err := replay.Publish(e)
		ct.Must(t, err)
	}
	return replay
}

func start(t T, plan core.Plan, clock core.Clock) *core.Broker {
	t.Helper()
	broker, err := core.Start(context.Background(), plan, core.Options{Clock: clock, Logger: slog.New(slog.DiscardHandler)})
	ct.Must(t, err)
	return broker
}

func subscribe(t T, broker *core.Broker, source core.Source) *core.Subscription {
	t.Helper()
	s, err := broker.Session(core.Client{}).Subscribe(context.Background(), source)
	ct.Must(t, err)
	return s
}

// publish has an event arrive at its own time.
func publish(t T, broker *core.Broker, clock *coretest.Clock, e *core.Event) {
	t.Helper()
	clock.Advance(e.Time.Sub(clock.Now()))
	_, err := broker.Session(core.Client{}).Publish(context.Background(), e)
	ct.Must(t, err)
}

// Live runs the case on a broker with a fake clock. It returns once the broker's effects have run.
func (c Case) Live(t T) (got []core.Notification) {
	t.Helper()
	events := Events(t, c.Events)
	clock := coretest.NewClock(events[0].Time)
	broker := start(t, c.Plan, clock)
	s := subscribe(t, broker, c.Source(t))
	for _, e := range events {
		publish(t, broker, clock, e)
	}
	clock.Advance(afterwards)
	ct.Must(t, broker.Close(context.Background()))
	for {
		n, err := s.Next(context.Background())
		if errors.Is(err, core.ErrClosed) {
			return got
		}
		ct.Must(t, err)
		got = append(got, n)
	}
}

// Restarting is Live with a durable subscription, and a new broker for each event and for the time afterwards.
func (c Case) Restarting(t T) (got []core.Notification) {
	t.Helper()
	plan := c.Plan.With(new(coretest.Ledger).Service(), core.Policy{
		Tag: "kept",
		New: func(*core.Build) (core.Delivery, error) {
			return core.Delivery{Durable: true, Sink: func(_ *core.Tx, n core.Notification) { got = append(got, n) }}, nil
		},
	})
	source, events := c.Source(t), Events(t, c.Events)
	source.Name, source.Policy = "test", core.NewElement("kept")
	clock := coretest.NewClock(events[0].Time)
	for _, e := range append(events, nil) {
		broker := start(t, plan, clock)
		if subscribe(t, broker, source); e != nil {
			publish(t, broker, clock, e)
		} else {
			clock.Advance(afterwards)
		}
		ct.Must(t, broker.Close(context.Background()))
	}
	return got
}

// ExpectRefusal checks that a live broker refuses the subscription with an error that holds the text.
func (c Case) ExpectRefusal(t T, text string) {
	t.Helper()
	broker := start(t, c.Plan, nil)
	if err := broker.CheckSubscription(c.Source(t)); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("%s\ngot the error %v, want one with: %s", c.Subscription, err, text)
	}
	ct.Must(t, broker.Close(context.Background()))
}

// Events reads events in XML or JSON, or else as a script.
func Events(t T, text string) []*core.Event {
	t.Helper()
	if !strings.ContainsAny(text[:1], "<[{") {
		return script(t, text)
	}
	return ct.Events(t, text)
}

// Show writes each notification on a line: the ids of its events, and the attributes of derived ones in braces.
func Show(notifications []core.Notification) (lines []string) {
	for _, n := range notifications {
		var words []string
		if n.Gap != 0 {
			words = append(words, fmt.Sprint("gap of ", n.Gap))
		}
		for _, e := range n.Events {
			words = append(words, showEvent(e))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

// showEvent knows a derived event by the id that a broker gave it.
func showEvent(e *core.Event) string {
	if !strings.HasPrefix(e.ID, e.Origin().Node+"-") {
		return e.ID
	}
	var pairs []string
	e.Walk(func(name string, v core.Value) { pairs = append(pairs, name+"="+v.String()) })
	return "{" + strings.Join(pairs, " ") + "}"
}

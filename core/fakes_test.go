package core_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scan is the simplest dispatcher: every leaf is a candidate.
type scan struct{ leaves []*core.Leaf }

func (s *scan) Add(leaf *core.Leaf) { s.leaves = append(s.leaves, leaf) }
func (s *scan) Remove(leaf *core.Leaf) {
	s.leaves = slices.DeleteFunc(s.leaves, func(l *core.Leaf) bool { return l == leaf })
}

func (s *scan) Match(_ *core.Event, candidates []*core.Leaf) []*core.Leaf {
	return append(candidates, s.leaves...)
}

func dispatcher(name string, index core.Index, offers ...string) core.Dispatcher {
	return core.Dispatcher{Name: name, Offers: offers, New: func(*core.Setup) (core.Index, error) { return index, nil }}
}

var scanner = core.Dispatcher{
	Name: "scan", Guarantees: core.TotalOrder | core.IntactContent,
	New: func(*core.Setup) (core.Index, error) { return new(scan), nil },
}

// is selects the events whose id begins with its text: <is>A</is> takes A1 and A2.
var is = core.Predicate{
	Tag: "is", Standalone: true, Params: core.Params{core.String("prefix").FromText()},
	New: func(b *core.Build) (core.Condition, error) {
		prefix := b.String("prefix")
		return core.Condition{
			Holds:       func(e *core.Event) bool { return strings.HasPrefix(e.ID, prefix) },
			Constraints: []core.Constraint{{Op: "PF", Name: "@id", Values: []core.Value{core.StringValue(prefix)}}},
		}, nil
	},
}

// above holds when the attribute n is greater than it was in a named step.
var above = core.Predicate{
	Tag: "above", Standalone: true, Params: core.Params{core.String("step").Required()},
	New: func(b *core.Build) (core.Condition, error) {
		step := b.String("step")
		return core.Condition{Refs: []string{step}, Against: func(e *core.Event, run core.Match) bool {
			order, _ := e.Get("n").Compare(run.Named(step).Get("n"))
			return order > 0
		}}, nil
	},
}

var all = core.Operator{
	Tag: "all", Children: core.Conditions, Rules: core.Rules{Brings: []core.Component{is, above}},
	New: func(b *core.Build) (core.Node, error) {
		b.Select(b.Conditions()...)
		return nil, nil
	},
}

// then pairs each match of its first child with the next of its second, or emits it alone when time is up.
var then = core.Operator{
	Tag: "then", Params: core.Params{core.Duration("within").Default("1h")},
	Children: core.Arity{Min: 2, Max: 2}, Refs: core.RefsResolved,
	New: func(b *core.Build) (core.Node, error) {
		within, runs := b.Duration("within"), core.NewTable[core.Match](b)
		runs.OnDue(func(run *core.Entry[core.Match]) {
			b.Emit(run.Get())
			run.Remove()
		})
		return func(children [][]core.Match) {
			for _, second := range children[1] {
				for run := range runs.Under("") {
					if second.Begin().Step > run.Get().End.Step && second.Fits(run.Get()) {
						b.Emit(core.Join(run.Get(), second))
						run.Remove()
					}
				}
			}
			for _, first := range children[0] {
				runs.Add("", first).SetDeadline(first.Begin(), within)
			}
		}, nil
	},
}

var pushing = core.Policy{
	Tag: "push", Default: true,
	Params: core.Params{core.Choice("overflow", "drop", "block", "disconnect").Default("drop"), core.Bool("durable")},
	New: func(b *core.Build) (core.Delivery, error) {
		overflow := slices.Index([]string{"drop", "block", "disconnect"}, b.String("overflow"))
		return core.Delivery{Overflow: core.Overflow(overflow), Durable: b.Bool("durable")}, nil
	},
}

// each is an operator that calls f with every match of its child.
func each(tag string, f func(b *core.Build, m core.Match)) core.Operator {
	return core.Operator{Tag: tag, Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) {
		return core.EachMatch(func(m core.Match) { f(b, m) }), nil
	}}
}

func inputFilter(name string, admit core.Admit) core.InputFilter {
	return core.InputFilter{Name: name, New: func(*core.Setup) (core.Admit, error) { return admit, nil }}
}

func service(name string, value any) core.Service {
	return core.Service{Name: name, New: func(*core.Setup) (any, error) { return value, nil }}
}

func basics(more ...core.Component) core.Plan {
	return core.Select(scanner, all, then, pushing).With(more...)
}

var epoch = time.Date(2026, 1, 5, 9, 30, 0, 0, time.UTC)

// rig is a running broker with a fake clock and one session.
type rig struct {
	*core.Broker
	t       *testing.T
	clock   *coretest.Clock
	session *core.Session
}

func start(t *testing.T, plan core.Plan) *rig { return startAt(t, plan, epoch) }

func startAt(t *testing.T, plan core.Plan, now time.Time) *rig {
	t.Helper()
	clock := coretest.NewClock(now)
	b, err := core.Start(t.Context(), plan, core.Options{Clock: clock, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close(context.Background())) })
	return &rig{b, t, clock, b.Session(core.Client{})}
}

func (r *rig) as(name string) *rig {
	return &rig{r.Broker, r.t, r.clock, r.Session(core.Client{Principal: core.Principal{Name: name}})}
}

func source(t testing.TB, xml string) core.Source {
	t.Helper()
	s, err := parser.Subscription("sub.xml", []byte(xml), core.Limits{})
	must(t, err)
	return s
}

func (r *rig) subscribe(xml string) *core.Subscription {
	r.t.Helper()
	s, err := r.session.Subscribe(r.t.Context(), source(r.t, xml))
	must(r.t, err)
	return s
}

func events(ids ...string) (made []*core.Event) {
	for _, id := range ids {
		made = append(made, &core.Event{ID: id})
	}
	return made
}

func numbered(id string, n int64) *core.Event {
	return &core.Event{ID: id, Fields: []core.Field{{Name: "n", Value: core.IntValue(n)}}}
}

func (r *rig) try(ids ...string) error {
	_, err := r.session.Publish(r.t.Context(), events(ids...)...)
	return err
}

func (r *rig) publish(ids ...string) {
	r.t.Helper()
	must(r.t, r.try(ids...))
}

func (r *rig) metric(name string) float64 {
	metrics := r.Metrics()
	return metrics[slices.IndexFunc(metrics, func(m core.Metric) bool { return m.Name == name })].Value
}

// show writes a notification as "A1+B1", "A1?" when unobserved, or "gap:3".
func show(n core.Notification) string {
	if n.Gap != 0 {
		return fmt.Sprint("gap:", n.Gap)
	}
	text := strings.Join(core.Match{Events: n.Events}.IDs(), "+")
	if n.Unobserved {
		text += "?"
	}
	return text
}

// drain returns what the outbox holds now, and then the error that ended the subscription, if one did.
func drain(s *core.Subscription) (shown []string, err error) {
	for {
		taken, err := s.Take(nil)
		if len(taken) == 0 {
			return shown, err
		}
		shown = append(shown, show(taken[0]))
	}
}

func expect(t *testing.T, s *core.Subscription, want string) {
	t.Helper()
	shown, err := drain(s)
	must(t, err)
	equal(t, strings.Join(shown, " "), want)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func refused(t testing.TB, err error, code core.Code, words ...string) {
	t.Helper()
	if core.CodeOf(err) != code {
		t.Fatalf("got %v (%s), want an error with the code %s", err, core.CodeOf(err), code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q does not say %q", err, word)
		}
	}
}

package core_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

func TestTwoStepsWithATimer(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<then within="5s"><is>A</is><is>B</is></then>`)
	r.publish("A1", "C1")
	r.clock.Advance(4999 * time.Millisecond)
	r.publish("B1", "A2")
	expect(t, s, "A1+B1")
	r.clock.Advance(4999 * time.Millisecond)
	expect(t, s, "")
	r.clock.Advance(time.Millisecond)
	expect(t, s, "A2")
	r.publish("B2")
	expect(t, s, "")
	equal(t, r.metric("timers"), 0)
}

func TestOneEventIsNotTwoSteps(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<then><is>A</is><is>A</is></then>`)
	r.publish("A1", "A2", "A3")
	expect(t, s, "A1+A2 A2+A3")
}

func TestANodeIsCalledOnceAStepWithAllItsChildrensMatches(t *testing.T) {
	var calls []string
	spy := core.Operator{Tag: "spy", Children: core.OneOrMore, New: func(*core.Build) (core.Node, error) {
		return func(children [][]core.Match) {
			calls = append(calls, fmt.Sprint(len(children[0]), len(children[1]), len(children[2])))
		}, nil
	}}
	r := start(t, basics(spy))
	r.subscribe(`<spy><then><is>A</is><is>B</is></then><is>B</is><is>C</is></spy>`)
	r.publish("A1", "A2", "B1", "D1", "C1")
	equal(t, strings.Join(calls, ", "), "2 1 0, 0 0 1")
}

func TestAParentsTimerFiresBeforeWhatItsChildsTimerEmits(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<then within="1s"><is>A</is><then within="1s"><is>B</is><is>X</is></then></then>`)
	r.publish("A1", "B1")
	r.clock.Advance(time.Second)
	expect(t, s, "A1")
}

func TestTheUnionDeliversAnEventOnce(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<subscription><is>A</is><all/><then><is>A</is><is>B</is></then></subscription>`)
	r.publish("A1", "B1")
	expect(t, s, "A1 B1 A1+B1")
}

func TestALeafWithAReferenceIsTestedForEachRun(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<then><is as="a">A</is><all><is>B</is><above step="a"/></all></then>`)
	_, err := r.session.Publish(t.Context(), numbered("A1", 10), numbered("A2", 20), numbered("B1", 15), numbered("B2", 25))
	must(t, err)
	expect(t, s, "A1+B1 A2+B2")
}

func TestTheBrokerStampsEvents(t *testing.T) {
	r := start(t, basics()).as("ada")
	s := r.subscribe(`<all/>`)
	given := time.Unix(1, 0)
	_, err := r.session.Publish(t.Context(), &core.Event{}, &core.Event{ID: "mine", Time: given})
	must(t, err)
	taken, _ := s.Take(make([]core.Notification, 0, 2))
	first, second := taken[0].Events[0], taken[1].Events[0]
	equal(t, first.ID, r.Node()+"-1")
	equal(t, first.Time, epoch)
	equal(t, first.Origin().Principal.Name, "ada")
	equal(t, second.Time, given)
	equal(t, second.Arrival(), core.Point{Step: first.Arrival().Step + 1, Nanos: epoch.UnixNano()})
	if other := start(t, basics()); other.Node() == r.Node() {
		t.Fatal("two brokers would make the same ids")
	}

	_, err = r.as("bob").session.Publish(t.Context(), first)
	must(t, err)
	again, _ := s.Next(t.Context())
	equal(t, again.Events[0].Origin().Principal.Name, "bob")
	equal(t, first.Origin().Principal.Name, "ada")
}

func TestArrivalTimeNeverGoesBack(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<all/>`)
	r.clock.Advance(-time.Hour)
	r.publish("A1")
	n, _ := s.Next(t.Context())
	equal(t, n.Events[0].Arrival().Time(), epoch)
}

func TestAllSubscribersSeeOneOrderThatKeepsEachPublishers(t *testing.T) {
	const publishers, batches, size = 4, 5, 300
	r := start(t, basics())
	one, other := r.subscribe(`<all/>`), r.subscribe(`<all/>`)
	var wg sync.WaitGroup
	for p := range publishers {
		wg.Go(func() {
			for batch := range batches {
				ids := make([]string, size)
				for i := range ids {
					ids[i] = fmt.Sprintf("%d:%05d", p, batch*size+i)
				}
				if err := r.try(ids...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	seen, _ := drain(one)
	equal(t, len(seen), publishers*batches*size)
	expect(t, other, strings.Join(seen, " "))
	last := map[byte]string{}
	for _, id := range seen {
		if id <= last[id[0]] {
			t.Fatalf("%s came after %s", id, last[id[0]])
		}
		last[id[0]] = id
	}
}

func TestAFailingPlugInEndsOnlyItsSubscription(t *testing.T) {
	shaky := core.Predicate{Tag: "shaky", Standalone: true, New: func(*core.Build) (core.Condition, error) {
		return core.Condition{Holds: func(e *core.Event) bool { return e.ID == "A1" || e.Fields[0].Name == "" }}, nil
	}}
	onSecond := func(fail func(*core.Build)) func(*core.Build, core.Match) {
		return func(b *core.Build, m core.Match) {
			if m.Last().ID == "A2" {
				fail(b)
			}
			b.Emit(m)
		}
	}
	plan := basics(shaky,
		each("boom", onSecond(func(*core.Build) { panic("on purpose") })),
		each("quit", onSecond(func(b *core.Build) { b.Fail(core.Errorf(core.CodeRejected, "had enough")) })),
		each("spin", onSecond(func(b *core.Build) {
			for range int64(1e11) {
				b.Spend(1)
			}
		})))
	plan.Limits.Evaluation = 20 * time.Millisecond
	for xml, want := range map[string]struct {
		code  core.Code
		words string
	}{
		`<shaky/>`:            {core.CodeInternal, "<shaky> panicked: runtime error"},
		`<boom><all/></boom>`: {core.CodeInternal, "<boom> panicked: on purpose"},
		`<quit><all/></quit>`: {core.CodeRejected, "had enough"},
		`<spin><all/></spin>`: {core.CodeOverBudget, "<limits evaluation>"},
	} {
		r := start(t, plan)
		failing, healthy := r.subscribe(xml), r.subscribe(`<all/>`)
		r.publish("A1", "A2", "A3")
		shown, err := drain(failing)
		equal(t, strings.Join(shown, " "), "A1")
		refused(t, err, want.code, want.words)
		expect(t, healthy, "A1 A2 A3")
		equal(t, r.metric("subscriptions"), 1)
	}
}

func TestPastItsBudgetASubscriptionLosesItsOldestStateAndIsTold(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<subscription memory="2KiB"><then><is>A</is><is>B</is></then></subscription>`)
	r.publish("A1", "A2", "A3", "A4", "A5", "A6")
	r.publish("B1")
	expect(t, s, "gap:3 A4+B1 A5+B1 A6+B1")
	equal(t, r.metric("timers"), 0)
}

func TestFiltersChangeDropAndRefuse(t *testing.T) {
	var undone []string
	gate := inputFilter("gate", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		tx.OnRollback(func() { undone = append(undone, e.ID) })
		switch e.ID[0] {
		case 'X':
			return nil, errors.New("no X here")
		case 'P':
			panic("on purpose")
		case 'D':
			return nil, core.ErrDuplicate
		case 'N':
			return nil, nil
		}
		return e.With("n", core.IntValue(1)), nil
	})
	censor := core.OutputFilter{Name: "censor", New: func(*core.Setup) (core.Release, error) {
		return func(_ *core.Subscription, events []*core.Event) ([]*core.Event, error) {
			switch e := events[0]; {
			case e.ID == "B1":
				return nil, nil
			case e.ID == "C1" || !e.Has("n"):
				return nil, errors.New("cannot")
			}
			return events, nil
		}, nil
	}}
	r := start(t, basics(gate, censor))
	s := r.subscribe(`<all/>`)

	err := r.try("A1", "A2", "X1")
	refused(t, err, core.CodeRejected, `event 3: refused by the input-filter "gate": no X here`)
	blamed, _ := errors.AsType[*core.EventError](err)
	equal(t, blamed.Index, 2)
	equal(t, strings.Join(undone, " "), "X1 A2 A1")
	refused(t, r.try("P1"), core.CodeInternal, "gate", "on purpose")

	result, err := r.session.Publish(t.Context(), events("A3", "D1", "N1", "B1", "C1", "A4")...)
	must(t, err)
	equal(t, result, core.Result{Accepted: 6, Duplicates: 1, Dropped: 1})
	expect(t, s, "A3 gap:1 A4")
}

func TestAMalformedEventKeepsItsBatchOut(t *testing.T) {
	plan := basics()
	plan.Limits.Event = 100
	r := start(t, plan)
	s := r.subscribe(`<all/>`)
	refused(t, r.try("A1", strings.Repeat("x", 101)), core.CodeTooLarge, "event 2", "<limits event>")
	refused(t, r.try("A1", "\xff"), core.CodeBadValue, "UTF-8")
	_, err := r.session.Publish(t.Context(), &core.Event{Recipient: "q"})
	refused(t, err, core.CodeRejected, "no queues")
	expect(t, s, "")
}

func TestClosing(t *testing.T) {
	r := start(t, basics())
	other := r.as("bob")
	ours, theirs := r.subscribe(`<all/>`), other.subscribe(`<all/>`)
	r.publish("A1")
	other.session.Close()
	_, err := theirs.Next(t.Context())
	refused(t, err, core.CodeClosed)
	refused(t, other.try("A2"), core.CodeClosed)

	must(t, r.Close(t.Context()))
	shown, err := drain(ours)
	equal(t, strings.Join(shown, " "), "A1")
	equal(t, errors.Is(err, core.ErrClosed), true)
	refused(t, r.try("A3"), core.CodeClosed)
	equal(t, r.metric("outbox_bytes"), 0)
}

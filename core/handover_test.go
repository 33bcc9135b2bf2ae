package core_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

// kept is what a sink has been given.
type kept []string

func (k *kept) sink(_ *core.Tx, n core.Notification) { *k = append(*k, show(n)) }

func (k *kept) String() string { return strings.Join(*k, " ") }

func (r *rig) inUpdate(f func(tx *core.Tx)) {
	r.t.Helper()
	must(r.t, r.Update(r.t.Context(), func(tx *core.Tx) error { f(tx); return nil }))
}

func TestADetachedSubscriptionOutlastsItsReaderAndItsSession(t *testing.T) {
	r, got := start(t, basics()), new(kept)
	leaving := r.as("leaving")
	s := leaving.subscribe(`<all/>`)
	r.publish("1", "2")
	r.inUpdate(func(tx *core.Tx) {
		s.Detach(tx, got.sink)
		equal(t, s.Hand(tx, core.Notification{Gap: 1}), false)
	})
	_, err := s.Take(nil)
	refused(t, err, core.CodeClosed, "moved out")
	equal(t, len(leaving.session.Subscriptions()), 0)
	s.Close()
	leaving.session.Close()
	r.publish("3")
	must(t, s.Err())
	r.inUpdate(s.Remove)
	r.publish("4")
	equal(t, got.String(), "1 2 3")
	equal(t, s.Err(), core.ErrClosed)
}

func TestAReplacementTakesTheNameAndDropsTheSavedStateUnlessItIsRefused(t *testing.T) {
	ledger := new(coretest.Ledger)
	r := start(t, basics(ledger.Service()))
	document := `<subscribe name="a"><then><is>x</is><is>y</is></then><notification><push durable="true"/></notification></subscribe>`
	old := r.subscribe(document)
	r.publish("x1")

	next := source(t, document)
	next.Replaces, next.Install = old, func(*core.Tx, *core.Subscription) error { return errors.New("not now") }
	_, err := r.session.Subscribe(t.Context(), next)
	refused(t, err, core.CodeRejected, "not now")
	must(t, old.Err())

	next.Install = func(tx *core.Tx, s *core.Subscription) error { tx.Put([]byte("record"), []byte(s.ID())); return nil }
	s, err := r.session.Subscribe(t.Context(), next)
	must(t, err)
	var keys []string
	must(t, ledger.Scan(nil, func(key, _ []byte) error { keys = append(keys, string(key)); return nil }))
	equal(t, strings.Join(keys, " "), "record")
	equal(t, old.Err(), core.ErrClosed)
	r.publish("y1", "x2", "y2")
	expect(t, s, "x2+y2")
}

func TestASinkHearsThatItsSubscriptionHasFailed(t *testing.T) {
	r, got := start(t, basics(each("broken", func(*core.Build, core.Match) { panic("broken") }))), new(kept)
	failing := source(t, `<broken><all/></broken>`)
	failing.Sink = got.sink
	_, err := r.session.Subscribe(t.Context(), failing)
	must(t, err)
	r.publish("1", "2")
	equal(t, got.String(), "gap:-1")
}

func TestOnPlanRunsForEachPlanThatKeepsTheComponent(t *testing.T) {
	var generations []uint64
	watcher := core.Service{Name: "watcher", New: func(s *core.Setup) (any, error) {
		s.OnPlan(func(context.Context) error { generations = append(generations, s.Broker().Generation()); return nil })
		return s, nil
	}}
	r := start(t, basics(watcher))
	must(t, r.Apply(t.Context(), basics(watcher, service("other", 1))))
	must(t, r.Apply(t.Context(), basics()))
	equal(t, len(generations), 2)
	equal(t, generations[1], 2)
}

func TestAFilterHearsThatALaterOneDroppedItsEvent(t *testing.T) {
	var dropped []string
	r := start(t, basics(
		inputFilter("first", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
			tx.OnDrop(func() { dropped = append(dropped, e.ID) })
			return e, nil
		}),
		inputFilter("second", func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			if e.ID == "2" {
				return nil, nil
			}
			return e, nil
		})))
	r.publish("1", "2", "3")
	equal(t, strings.Join(dropped, " "), "2")
}

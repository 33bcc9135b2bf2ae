package core_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

// stutter is an outside broker that hands everything back later, twice, as a copy.
type stutter struct {
	scan
	wire         chan core.Parcel
	acknowledged chan error
	wanted       int
	down         bool
}

func (s *stutter) Want(_ *core.Leaf, wanted bool) {
	if s.wanted++; !wanted {
		s.wanted -= 2
	}
}

func (s *stutter) Sync(context.Context) error { return nil }

func (s *stutter) Send(_ context.Context, parcels []core.Parcel) error {
	if s.down {
		return errors.New("no connection")
	}
	for range 2 {
		for _, p := range parcels {
			limits := core.DefaultLimits()
			e, err := core.DecodeEvent(core.AppendEvent(nil, p.Event), &limits)
			if err != nil {
				return err
			}
			s.wire <- core.Parcel{Token: p.Token, Event: e}
		}
	}
	return nil
}

func newStutter() (*stutter, core.Dispatcher) {
	s := &stutter{wire: make(chan core.Parcel, 16), acknowledged: make(chan error, 16)}
	return s, core.Dispatcher{Name: "stutter", New: func(setup *core.Setup) (core.Index, error) {
		receive := setup.Receiver(core.Client{Link: "stutter"}, func(error) {})
		setup.Go(func(ctx context.Context) {
			for {
				select {
				case p := <-s.wire:
					s.acknowledged <- receive(ctx, p)
				case <-ctx.Done():
					return
				}
			}
		})
		return s, nil
	}}
}

func (s *stutter) await(t *testing.T, n int) {
	t.Helper()
	for range n {
		must(t, <-s.acknowledged)
	}
}

var mark = inputFilter("mark", func(_ *core.Tx, e *core.Event) (*core.Event, error) {
	if e.ID[0] == 'X' {
		return nil, errors.New("no X here")
	}
	marked := e.Derive()
	marked.ID += "'"
	return marked, nil
})

func TestAnAsynchronousDispatcherThatDuplicates(t *testing.T) {
	far, transport := newStutter()
	r := start(t, core.Select(transport, all, then, pushing, mark)).as("ada")
	s, pairs := r.subscribe(`<all/>`), r.subscribe(`<then><is>A</is><is>A</is></then>`)
	equal(t, far.wanted, 3)

	r.publish("A1", "A2")
	far.await(t, 4)
	expect(t, pairs, "A1'+A2'")
	ours, _ := s.Next(t.Context())
	equal(t, ours.Events[0].Origin().Principal.Name, "ada")
	expect(t, s, "A2'")

	far.wire <- core.Parcel{Event: &core.Event{ID: "X1"}}
	far.wire <- core.Parcel{Event: &core.Event{ID: "N1"}}
	far.await(t, 2)
	native, _ := s.Next(t.Context())
	equal(t, show(native)+" "+native.Events[0].Origin().Link, "N1' stutter")
	equal(t, r.metric("events_refused_total"), 1)

	pairs.Close()
	equal(t, far.wanted, 1)
	far.down = true
	refused(t, r.try("A3"), core.CodeUnavailable, "no connection")
}

func TestATransportIsAcknowledgedOnlyAfterCommit(t *testing.T) {
	var outcomes []string
	far, transport := newStutter()
	ledger, began, verdict := gated()
	start(t, core.Select(transport, recorder(&outcomes), ledger.Service()))
	for _, outcome := range []error{errors.New("disk on fire"), nil} {
		far.wire <- core.Parcel{Token: "t", Event: &core.Event{ID: "D1"}}
		<-began
		stillWaiting(t, far.acknowledged)
		verdict <- outcome
		equal(t, errors.Is(<-far.acknowledged, outcome), true)
	}
	equal(t, strings.Join(outcomes, " "), "-D1 +D1")
}

func TestALeafGoesToTheDispatcherThatOffersMost(t *testing.T) {
	plain, prefixes := new(scan), new(scan)
	r := start(t, core.Select(dispatcher("plain", plain), dispatcher("prefixes", prefixes, "PF"), all, pushing))
	s := r.subscribe(`<subscription><all/><is>A</is><is>B</is></subscription>`)
	equal(t, [2]int{len(plain.leaves), len(prefixes.leaves)}, [2]int{1, 2})
	r.publish("A1", "C1")
	expect(t, s, "A1 C1")
	s.Close()
	equal(t, len(plain.leaves)+len(prefixes.leaves), 0)
}

func TestAReceiverStopsAtARefusalThatWillPass(t *testing.T) {
	var receive core.Receiver
	var refusals []error
	transport := core.Dispatcher{Name: "far", New: func(s *core.Setup) (core.Index, error) {
		receive = s.Receiver(core.Client{Principal: core.Principal{Name: "plant"}}, func(err error) { refusals = append(refusals, err) })
		return new(scan), nil
	}}
	full := inputFilter("full", func(_ *core.Tx, e *core.Event) (*core.Event, error) {
		if e.ID[0] == 'F' {
			return nil, core.Errorf(core.CodeUnavailable, "no room")
		}
		return e, nil
	})
	r := start(t, core.Select(transport, all, pushing, full, mark))
	s := r.subscribe(`<all/>`)
	var parcels []core.Parcel
	for _, e := range events("X1", "A1", "A2", "F1", "A3") {
		parcels = append(parcels, core.Parcel{Event: e})
	}
	stopped, _ := errors.AsType[*core.EventError](receive(t.Context(), parcels...))
	equal(t, [2]int{stopped.Index, len(refusals)}, [2]int{3, 1})
	first, _ := s.Next(t.Context())
	equal(t, first.Events[0].Origin().Principal.Name, "plant")
	expect(t, s, "A2'")
}

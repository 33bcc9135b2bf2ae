package core_test

import (
	"fmt"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func lastTrace(t *testing.T, s *core.Subscription) *core.NodeTrace {
	last := new(core.NodeTrace)
	t.Cleanup(s.Trace(func(trace core.Trace) { *last = trace.Root }))
	return last
}

func TestATraceShowsTheEntriesThatTheStepUsedAmongMany(t *testing.T) {
	once := core.Operator{Tag: "once", Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) {
		seen := core.NewTable[bool](b)
		return core.EachMatch(func(m core.Match) {
			if seen.First(m.Last().ID) == nil {
				seen.Add(m.Last().ID, true)
			}
		}), nil
	}}
	r := start(t, basics(once))
	trace := lastTrace(t, r.subscribe(`<once><all/></once>`))
	shown := func() string {
		return fmt.Sprint(trace.Entries, len(trace.State), " ", trace.State[0].Text, " ", trace.State[19].Text)
	}
	for i := range 100 {
		r.publish(fmt.Sprint("A", i))
	}
	equal(t, shown(), `100 20 "A0": true "A99": true`)
	r.publish("A50")
	equal(t, shown(), `100 20 "A0": true "A50": true`)
}

func TestATraceShowsConditionsThatANodeTestsItself(t *testing.T) {
	sieve := core.Operator{
		Tag: "sieve", Params: core.Params{core.Part("having").Holding(core.Conditions)}, Children: core.ExactlyOne,
		New: func(b *core.Build) (core.Node, error) {
			having := b.Part("having").Conditions()
			return core.EachMatch(func(m core.Match) {
				if b.Holds(having, m.Last()) {
					b.Emit(m)
				}
			}), nil
		},
	}
	r := start(t, basics(sieve))
	s := r.subscribe(`<sieve><having><is>AB</is><is>A</is></having><all/></sieve>`)
	r.publish("A1", "AB1")
	trace := lastTrace(t, s)
	r.publish("AB2", "A2")
	expect(t, s, "AB1 AB2")
	equal(t, fmt.Sprint(trace.Conditions[0].Held, trace.Conditions[0].Saw, trace.Conditions[1].Held), "false [A2] true")
}

func TestAnOperatorSeesItsChildrensNamesAndReferences(t *testing.T) {
	var seen []core.Child
	look := core.Operator{Tag: "look", Children: core.OneOrMore, Refs: core.RefsResolved, New: func(b *core.Build) (core.Node, error) {
		seen = b.Children()
		return core.Union(b), nil
	}}
	start(t, basics(look)).subscribe(`<look><then as="b"><all as="a"/><all/></then><above step="a"/></look>`)
	equal(t, fmt.Sprint(seen[0].Names, seen[0].Refs, seen[1].Names, seen[1].Refs), "[a b] [] [] [a]")
}

func TestASnapshotShowsTheTreeAndItsStateWithNoEvent(t *testing.T) {
	r := start(t, basics())
	s := r.subscribe(`<then><is as="a">A</is><is>B</is></then>`)
	trace := lastTrace(t, s)
	r.publish("A1")
	snapshot := s.Snapshot()
	equal(t, snapshot.Event, nil)
	equal(t, fmt.Sprint(snapshot.Root.Entries, snapshot.Root.State), fmt.Sprint(1, trace.State))
	first := snapshot.Root.Children[0]
	equal(t, first.Conditions[0].Label, trace.Children[0].Conditions[0].Label)
	equal(t, fmt.Sprint(first.Conditions[0].Held, first.Emitted), "false []")
}

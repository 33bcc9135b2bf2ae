package core_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// With a limit of one nanosecond, any work that is timed at all is over it.
func TestPlainConditionsAndLeavesAreMetered(t *testing.T) {
	having := core.Operator{Tag: "having", Children: core.Conditions, New: func(b *core.Build) (core.Node, error) {
		conditions := b.Conditions()
		b.Select()
		return core.EachMatch(func(m core.Match) {
			if b.Holds(conditions, m.Last()) {
				b.Emit(m)
			}
		}), nil
	}}
	either := core.Operator{Tag: "or", Children: core.OneOrMore, New: func(b *core.Build) (core.Node, error) { return core.Union(b), nil }}
	plan := basics(having, either)
	plan.Limits.Evaluation = time.Nanosecond
	many := func(tag, child string, n int) string {
		return "<" + tag + ">" + strings.Repeat(child, n) + "</" + tag + ">"
	}
	for name, c := range map[string]struct {
		subscription string
		eventSize    int
	}{
		"conditions":                   {many("all", "<is>A</is>", 20_000), 0},
		"leaves that fail":             {many("subscription", "<is>B</is>", 20_000), 0},
		"leaves without conditions":    {many("subscription", "<all/>", 20_000), 0},
		"an operator's own conditions": {many("having", "<is>A</is>", 20_000), 0},
		"conditions that refer":        {`<then><all as="a"/>` + many("all", `<above step="a"/>`, 20_000) + `</then>`, 0},
		"few leaves under many nodes":  {many("or", strings.Repeat("<or>", 50)+"<all/>"+strings.Repeat("</or>", 50), 100), 0},
		"a few on a large event":       {many("all", "<is>A</is>", 100), 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, plan)
			costly, modest := r.subscribe(c.subscription), r.subscribe(`<is>A</is>`)
			first, second := numbered("A1", 1), numbered("A2", 2)
			first.Body = make([]byte, c.eventSize)
			_, err := r.session.Publish(t.Context(), first, second)
			must(t, err)
			_, err = drain(costly)
			refused(t, err, core.CodeOverBudget, "<limits evaluation>")
			expect(t, modest, "A1 A2")
		})
	}
}

func TestAWideUnionIsNotChargedForLeavesThatTheDispatcherSpares(t *testing.T) {
	plan := core.Select(dispatcher("first", new(firstOnly)), all, pushing)
	plan.Limits.Evaluation = time.Nanosecond
	r := start(t, plan)
	s := r.subscribe("<subscription><is>A</is>" + strings.Repeat("<is>B</is>", 20_000) + "</subscription>")
	r.publish("A1", "A2")
	expect(t, s, "A1 A2")
}

// firstOnly stands for an index that finds one candidate among many.
type firstOnly struct{ first *core.Leaf }

func (f *firstOnly) Add(leaf *core.Leaf) { f.first = cmp.Or(f.first, leaf) }
func (f *firstOnly) Remove(*core.Leaf)   {}
func (f *firstOnly) Match(_ *core.Event, candidates []*core.Leaf) []*core.Leaf {
	return append(candidates, f.first)
}

func TestAWideUnionEmitsInTheOrderOfItsChildrenAndForgetsEachStep(t *testing.T) {
	marked := core.Operator{Tag: "marked", Params: core.Params{core.String("id"), core.String("on")}, New: func(b *core.Build) (core.Node, error) {
		b.Select()
		return core.EachMatch(func(m core.Match) {
			if strings.Contains(b.String("on"), m.Last().ID) {
				made := b.Derive()
				made.ID = b.String("id")
				b.Emit(core.MatchOf(made))
			}
		}), nil
	}}
	r := start(t, basics(marked))
	idle := strings.Repeat(`<marked on=""/>`, 20)
	s := r.subscribe(`<subscription><marked id="x" on="A1"/>` + idle + `<is>A</is><marked id="y" on="A1 A2"/>` + idle + `</subscription>`)
	r.publish("A1", "A2", "A3")
	expect(t, s, "x A1 y A2 y A3")
}

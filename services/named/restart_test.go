package named_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/define"
)

func TestOneWhosePlugInIsGoneIsSuspendedAndSaysSo(t *testing.T) {
	s := dt.Start(t, withThen, correlation.Then)
	s.Put("a", xThenY)
	s.Emit("x y x")
	ct.Refused(t, s.Change(dt.Pull), core.CodeInUse, "then", "subscriptions a")
	for range 2 {
		s.Restart(dt.Pull)
		ct.Says(t, s.Log.String(), "level=ERROR", "is suspended", "subscription=a", "does not select")
	}
	s.Emit("y")
	s.Do("GET", at, "", 200, `"state":"suspended"`, "<then> belongs to the plug-in")
	ct.Equal(t, s.Metric("named_subscriptions_suspended"), 1)
	lines := s.Drain("a")
	ct.Equal(t, lines.String(), "x+y gap(-1)")
	ct.Says(t, lines[1].Reason, "suspended", "<then>")

	ct.Must(t, s.Change(withThen))
	s.Emit("y")
	ct.Equal(t, s.Drain("a").String(), "gap(-1) x+y")
	s.Restart(withThen)
	ct.Equal(t, s.Drain("a").String(), "")
}

func TestDeletingASuspendedOneTakesItsStateToo(t *testing.T) {
	s := dt.Start(t, withThen, correlation.Then)
	s.Put("a", xThenY)
	s.Emit("x")
	s.Restart(dt.Pull)
	ct.Equal(t, s.Store.Keys("state/"), 1)
	s.Do("DELETE", at, "", 200)
	ct.Equal(t, s.Store.Keys("state/"), 0)
}

func TestARunWithoutTheServiceLeavesAGapNotice(t *testing.T) {
	s := dt.Start(t, dt.Pull)
	s.Put("a", all)
	s.Emit("1")
	s.Restart("")
	ct.Says(t, s.Log.String(), "level=ERROR", "does not select", "service=subscriptions")
	s.Emit("2")
	for range 2 {
		s.Restart(dt.Pull)
	}
	s.Emit("3")
	ct.Equal(t, s.Drain("a").String(), "1 gap(-1) 3")
}

func TestStateThatMeetsAChangedDefinitionIsDroppedWithANotice(t *testing.T) {
	defined := func(first string) string {
		return withThen + `<define tag="pair"><then>` + is(first) + is("y") + `</then></define>`
	}
	s := dt.Start(t, defined("x"), correlation.Then, define.Define)
	s.Put("a", dt.Pulled(`<pair/>`, ""))
	s.Emit("x")
	s.Restart(strings.ReplaceAll(defined("x"), "><", ">\n<"))
	s.Emit("y x")
	s.Restart(defined("w"))
	s.Emit("y w y")
	s.Restart(defined("w"))
	lines := s.Drain("a")
	ct.Equal(t, lines.String(), "x+y gap(-1) w+y")
	ct.Says(t, lines[1].Reason, "operators have changed")
}

// everyThird is an outsider's operator, in versions that keep their count in different types.
func everyThird[T int | float64]() core.Operator {
	return core.Operator{Tag: "third", Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) {
		state := core.State[struct{ seen T }](b)
		return core.EachMatch(func(m core.Match) {
			if m.Last().ID == "poison" {
				panic("poisoned")
			}
			next := state.Get()
			if next.seen++; next.seen == 3 {
				next.seen = 0
				b.Emit(m)
			}
			state.Set(next)
		}), nil
	}}
}

const withThird = dt.Pull + `<subscription><plugin use="third"/></subscription>`

func TestAnOutsidersStateSurvivesUnlessItsTypeChanges(t *testing.T) {
	version, third := everyThird[int](), everyThird[int]()
	third.New = func(b *core.Build) (core.Node, error) { return version.New(b) }
	s := dt.Start(t, withThird, third)
	s.Put("a", dt.Pulled(`<third><filter/></third>`, ""))
	s.Emit("1 2")
	s.Restart(withThird)
	s.Emit("3 4")
	version = everyThird[float64]()
	s.Restart(withThird)
	s.Emit("5 6 7")
	ct.Equal(t, s.Drain("a").String(), "3 gap(-1) 7")
}

func TestOneThatFailsSaysSoInItsMailboxAndCanBePutBack(t *testing.T) {
	document := dt.Pulled(`<third><filter/></third>`, "")
	s := dt.Start(t, withThird, everyThird[int]())
	s.Put("a", document)
	s.Emit("1 2")
	s.Emit("poison 3")
	s.Do("GET", at, "", 200, `"state":"suspended"`, "poisoned")
	lines := s.Drain("a")
	ct.Equal(t, lines.String(), "gap(-1)")
	ct.Says(t, lines[0].Reason, "has ended", "poisoned")
	s.Put("a", document)
	s.Emit("4")
	ct.Equal(t, s.Drain("a").String(), "gap(-1) 4")
}

func TestPastTheLimitsNoneIsMadeButAllAreRestoredAndCanBeReplaced(t *testing.T) {
	s := dt.Start(t, dt.Pull+`<limits subscriptions="2"/>`)
	s.Put("a", dt.Pulled(is("x"), ""))
	s.Put("b", dt.Pulled(is("x"), ""))
	s.Do("PUT", "/v1/subscriptions/c", dt.Pulled(is("x"), ""), 503, "limit of 2", "limits subscriptions")
	s.Do("GET", "/v1/subscriptions/c", "", 404)
	s.Restart(dt.Pull + `<limits subscriptions="1"/>`)
	s.Put("b", dt.Pulled(is("y"), ""))
	s.Emit("x y")
	ct.Equal(t, s.Drain("a").String(), "x")
	ct.Equal(t, s.Drain("b").String(), "y")
}

package core_test

import (
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// echoLater emits each match a minute after it came.
var echoLater = core.Operator{Tag: "echoLater", Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) {
	waiting := core.NewTable[core.Match](b)
	waiting.OnDue(func(e *core.Entry[core.Match]) { b.Emit(e.Get()); e.Remove() })
	return core.EachMatch(func(m core.Match) { waiting.Add("", m).SetDeadline(b.Now(), time.Minute) }), nil
}}

func TestAnOutageIsToldOnceAndMarksTheTimersThatRanOverIt(t *testing.T) {
	r := start(t, basics(echoLater))
	update := func(f func(*core.Tx)) { must(t, r.Update(t.Context(), func(tx *core.Tx) error { f(tx); return nil })) }
	s, apart := r.subscribe(`<echoLater><is>A</is></echoLater>`), r.subscribe(`<echoLater><all/></echoLater>`)
	r.publish("A1")
	var outage *core.Outage
	update(func(tx *core.Tx) {
		outage = tx.BeginOutage("down", func(s *core.Subscription) bool { return len(s.Leaves()[0].Constraints()) > 0 })
	})
	r.clock.Advance(time.Minute)
	r.publish("A2")
	late := r.subscribe(`<is>B</is>`)
	update(outage.End)
	r.publish("A3")
	r.clock.Advance(time.Minute)
	expect(t, s, "gap:-1 A1? A2? A3")
	expect(t, late, "gap:-1")
	expect(t, apart, "A1 A2 A3")
}

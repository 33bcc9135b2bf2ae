// Package push is the notification policy <push>, which delivers to a connected subscriber.
package push

import (
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Push is the policy <push>, which also serves the subscriptions that name none.
var Push = core.Policy{
	Tag:     "push",
	Doc:     "Delivers each match to the connected subscriber, at once or periodically.",
	Example: `<push every="5s" overflow="drop"/>`,
	Params: core.Params{
		core.Duration("every").Positive().Doc("Gathers matches, and delivers them all this long after the first."),
		core.Choice("overflow", "drop", "block", "disconnect").Default("drop").
			Doc("What a full outbox does: drop with a gap notice, hold up the publishers, or end the subscription."),
	},
	Default: true,
	New: func(b *core.Build) (core.Delivery, error) {
		var delivery core.Delivery
		switch b.String("overflow") {
		case "block":
			delivery.Overflow = core.OverflowBlock
		case "disconnect":
			delivery.Overflow = core.OverflowDisconnect
		}
		if b.Has("every") {
			delivery.Node, delivery.Flush = gather(b, b.Duration("every"))
		}
		return delivery, nil
	},
}

// waiting is a match that is delivered when its period ends.
type waiting struct {
	core.Match
	PeriodBegan core.Point
}

// gather gives every match a timer for the end of its period. One timer for all could be the entry that the
// memory budget drops, and the others would then wait for ever.
func gather(b *core.Build, period time.Duration) (_ core.Node, flush func()) {
	gathered := core.NewTable[waiting](b)
	gathered.Describe(func(e *core.Entry[waiting]) string {
		return "holds " + strings.Join(e.Get().IDs(), ", ") + " for the next delivery"
	})
	deliver := func(e *core.Entry[waiting]) {
		e.Remove()
		b.Emit(e.Get().Match)
	}
	gathered.OnDue(deliver)
	flush = func() {
		for e := range gathered.Under("") {
			deliver(e)
		}
	}
	return core.EachMatch(func(m core.Match) {
		began := b.Now()
		if last := gathered.Last(""); last != nil {
			began = last.Get().PeriodBegan
		}
		gathered.Add("", waiting{m, began}).SetDeadline(began, period)
	}), flush
}

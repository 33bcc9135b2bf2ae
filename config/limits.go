package config

import (
	"cmp"

	"github.com/espalier-pubsub/espalier/core"
)

// Readers recurse for each level of nesting, and count the bytes of one document in 32 bits.
const (
	greatestDepth = 1000
	greatestSize  = 1 << 30
)

var limitParams = core.Params{
	core.Size("event").Positive(), core.Size("request").Positive(), core.Size("requests").Positive(), core.Size("subscription").Positive(),
	core.Int("subscriptions").Positive(), core.Int("depth").Positive(), core.Int("attributes").Positive(),
	core.Size("outbox").Positive(), core.Size("outboxes").Positive(), core.Size("memory").Positive(),
	core.Int("hops").Positive(), core.Duration("evaluation").Positive(),
}

// mergeLimits lets the limits be spread over several tags, while one that is set twice is still an error.
func mergeLimits(all, e *core.Element) {
	all.Name, all.Position, all.Text = e.Name, e.Position, cmp.Or(e.Text, all.Text)
	all.Attrs, all.Children = append(all.Attrs, e.Attrs...), append(all.Children, e.Children...)
}

func (r *reading) limits(e *core.Element) {
	args, err := limitParams.Bind(e, core.Arity{})
	r.fail(err)
	// A value that was refused reads as the default, so that nothing else is blamed for it.
	value := func(name string) int { return max(args.Int(name), 0) }
	upTo := func(name string, greatest int, written string) int {
		if value(name) <= greatest {
			return value(name)
		}
		r.fail(args.Errorf(name, "%s of <limits> cannot be more than %s", core.Quote(name), written))
		return 0
	}
	r.plan.Limits = core.Limits{
		Event:         upTo("event", greatestSize, core.FormatSize(greatestSize)),
		Request:       value("request"),
		Requests:      value("requests"),
		Subscription:  upTo("subscription", greatestSize, core.FormatSize(greatestSize)),
		Subscriptions: value("subscriptions"),
		Depth:         upTo("depth", greatestDepth, core.IntValue(greatestDepth).String()),
		Attributes:    value("attributes"),
		Outbox:        value("outbox"),
		Outboxes:      value("outboxes"),
		Memory:        value("memory"),
		Hops:          value("hops"),
		Evaluation:    args.Duration("evaluation"),
	}.OrDefaults()
}

// Package dedupe has the input filters that drop events which were published a short while before.
package dedupe

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/eventkey"
)

// Dedupe counts an event as a duplicate only if its first copy was published: a publish that is refused, given
// up or not committed leaves no trace, so that it can be tried again.
var Dedupe = core.InputFilter{
	Name:    "dedupe",
	Doc:     "Drops an event that was published before within a window of time, and counts it to its publisher as a duplicate.",
	Example: `<filter use="dedupe" by="host alarm" window="5m"/>`,
	Params: core.Params{
		core.String("by").Default("@id @publisher @principal").
			Doc("The attributes that make two events the same, separated by spaces. An event that lacks one always passes."),
		core.Duration("window").Default("2m").Positive().Doc("How long after its first copy an event counts as a duplicate."),
		core.Int("keys").Default("100000").Positive().Doc("How many events are remembered. Past that the oldest are forgotten early, with a warning."),
	},
	// An event that a rate limit dropped afterwards would be remembered, and its retry lost as a duplicate.
	Rules: core.Rules{After: []string{"ratelimit"}},
	New: func(s *core.Setup) (core.Admit, error) {
		keys, err := eventkey.By(s.Args, "by")
		return newMemory(s, keys).admit, err
	},
}

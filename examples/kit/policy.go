package main

import "github.com/espalier-pubsub/espalier/core"

// Sample is the notification policy <sample>.
var Sample = core.Policy{
	Tag:     "sample",
	Doc:     "Delivers only every nth match.",
	Example: `<sample every="10"/>`,
	Params:  core.Params{core.Int("every").Required().Positive().Doc("How many matches make one notification.")},
	New: func(b *core.Build) (core.Delivery, error) {
		every, seen := b.Int("every"), core.State[int](b)
		return core.Delivery{Node: core.EachMatch(func(m core.Match) {
			if seen.Set(seen.Get() + 1); seen.Get()%every == 0 {
				b.Emit(m)
			}
		})}, nil
	},
}

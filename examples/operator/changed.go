package main

import "github.com/espalier-pubsub/espalier/core"

// Changed is the operator <changed>. Its state is declared to the broker, so explain shows it.
var Changed = core.Operator{
	Tag:      "changed",
	Doc:      "Passes a match only when an attribute differs from that of the last match passed.",
	Example:  `<changed name="door"><require>door</require></changed>`,
	Params:   core.Params{core.String("name").Required().Doc("The attribute to watch.")},
	Children: core.ExactlyOne,
	New: func(b *core.Build) (core.Node, error) {
		name, last := b.String("name"), core.State[core.Value](b)
		return core.EachMatch(func(m core.Match) {
			if value := m.Last().Get(name); !value.Equal(last.Get()) {
				last.Set(value)
				b.Emit(m)
			}
		}), nil
	},
}

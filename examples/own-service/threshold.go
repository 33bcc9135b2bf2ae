package main

import "github.com/espalier-pubsub/espalier/core"

// Threshold is the operator <threshold>.
var Threshold = core.Operator{
	Tag:     "threshold",
	Doc:     "Passes a match whose value is above a limit, and then none until the value has fallen below another.",
	Example: `<threshold name="celsius" above="90" reset="80"><require>celsius</require></threshold>`,
	Params: core.Params{
		core.String("name").Required().Doc("The attribute to watch."),
		core.Float("above").Required().Doc("The limit."),
		core.Float("reset").Required().Doc("What the value must fall below before it can pass again."),
	},
	Children: core.ExactlyOne,
	New: func(b *core.Build) (core.Node, error) {
		name, above, reset := b.String("name"), b.Float("above"), b.Float("reset")
		if reset > above {
			return nil, b.Errorf("reset", "reset must not be over the limit of %g", above)
		}
		tripped := core.State[bool](b)
		return core.EachMatch(func(m core.Match) {
			switch value, isNumber := m.Last().Get(name).Float(); {
			case isNumber && value < reset:
				tripped.Set(false)
			case isNumber && value > above && !tripped.Get():
				tripped.Set(true)
				b.Emit(m)
			}
		}), nil
	},
}

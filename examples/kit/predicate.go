package main

import "github.com/espalier-pubsub/espalier/core"

// Multiple is the predicate <multiple>.
var Multiple = core.Predicate{
	Tag:     "multiple",
	Doc:     "Holds when an attribute is a whole multiple of a number.",
	Example: `<filter><multiple name="n" of="3"/></filter>`,
	Params: core.Params{
		core.String("name").Required().Doc("The attribute."),
		core.Int("of").Required().Positive().Doc("The number."),
	},
	New: func(b *core.Build) (core.Condition, error) {
		name, of := b.String("name"), int64(b.Int("of"))
		return core.Condition{
			Holds: func(e *core.Event) bool {
				n, whole := e.Get(name).Int()
				return whole && n%of == 0
			},
			// The dispatcher then spares the predicate every event that lacks the attribute.
			Constraints: []core.Constraint{{Op: "ANY", Name: name}},
		}, nil
	},
}

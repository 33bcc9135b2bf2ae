package filter

import "github.com/espalier-pubsub/espalier/core"

var present = core.Predicate{
	Tag:     "ANY",
	Doc:     "Holds when the attribute is present.",
	Example: example("ANY", `name="price"`),
	Params:  core.Params{nameParam, core.Literal("value").Doc("Has no effect; Siena's form gives every predicate a value.")},
	New: func(b *core.Build) (core.Condition, error) {
		name := b.String("name")
		return core.Condition{Holds: func(e *core.Event) bool { return e.Has(name) }, Constraints: needs(name)}, nil
	},
}

var absent = core.Predicate{
	Tag:     "ABSENT",
	Doc:     "Holds when the attribute is missing, null or an empty array.",
	Example: example("ABSENT", `name="error"`),
	Params:  core.Params{nameParam},
	New: func(b *core.Build) (core.Condition, error) {
		name := b.String("name")
		return core.Condition{Holds: func(e *core.Event) bool { return !e.Has(name) }}, nil
	},
}

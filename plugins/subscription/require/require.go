// Package require is the leaf <require>, which selects events by the presence of an attribute.
package require

import "github.com/espalier-pubsub/espalier/core"

// Require is <require>, as a leaf and as a predicate.
var Require = core.Predicate{
	Tag:        "require",
	Doc:        "Holds when the attribute is present.",
	Example:    `<require>price</require>`,
	Params:     core.Params{core.String("name").Required().FromText().Doc("The attribute, or * for every event.")},
	Standalone: true,
	New: func(b *core.Build) (core.Condition, error) {
		name := b.String("name")
		if name == "*" {
			return core.Condition{Holds: func(*core.Event) bool { return true }}, nil
		}
		return core.Condition{
			Holds:       func(e *core.Event) bool { return e.Has(name) },
			Constraints: []core.Constraint{{Op: "ANY", Name: name}},
		}, nil
	},
}

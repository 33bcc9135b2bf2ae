// Package filter is the leaf <filter> and the predicates that test attributes inside it.
package filter

import "github.com/espalier-pubsub/espalier/core"

// Filter is the operator <filter>. Selecting it selects its predicates too.
var Filter = core.Operator{
	Tag:      "filter",
	Doc:      "Matches each event for which all the predicates inside hold; an empty one matches every event.",
	Example:  `<filter><EQ name="symbol" value="ACME"/><GT name="price" value="100"/></filter>`,
	Children: core.Conditions,
	Rules: core.Rules{Brings: []core.Component{
		equal, notEqual, less, lessOrEqual, greater, greaterOrEqual,
		prefix, suffix, substring, present, absent, oneOf, expression, some,
	}},
	New: func(b *core.Build) (core.Node, error) {
		b.Select(b.Conditions()...)
		return nil, nil
	},
}

var nameParam = core.String("name").Required().
	Doc("The attribute to test: a dotted name reaches into records, and one such as @topic into the envelope.")

// example returns a subscription to the events for which one predicate holds.
func example(tag, attributes string) string {
	return "<filter><" + tag + " " + attributes + "/></filter>"
}

// needs returns the constraint of a condition of which an index can use only that the attribute is present.
func needs(name string) []core.Constraint { return []core.Constraint{{Op: "ANY", Name: name}} }

// Package topic is the leaf <topic>, which selects events by their topic.
package topic

import "github.com/espalier-pubsub/espalier/core"

// Topic is <topic>, as a leaf and as a predicate.
var Topic = core.Predicate{
	Tag:     "topic",
	Doc:     "Holds when the event's topic matches a pattern.",
	Example: `<topic>/sensors/*/temperature</topic>`,
	Params: core.Params{core.String("pattern").Required().FromText().
		Doc("A topic, in which a * segment is any one segment and a final ** any number of them.")},
	Standalone: true,
	New: func(b *core.Build) (core.Condition, error) {
		pattern := b.String("pattern")
		matches, err := core.TopicPattern(pattern)
		if err != nil {
			return core.Condition{}, b.Errorf("pattern", "%w", err)
		}
		return core.Condition{
			Holds:       func(e *core.Event) bool { return matches(e.Topic) },
			Constraints: []core.Constraint{{Op: "TOPIC", Name: "@topic", Values: []core.Value{core.StringValue(core.TopicKey(pattern))}}},
		}, nil
	},
}

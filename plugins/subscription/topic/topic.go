// Package topic is the leaf <topic>, which selects events by their topic.
package topic

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Topic is <topic>, as a leaf and as a predicate.
var Topic = core.Predicate{
	Tag:     "topic",
	Doc:     "Holds when the event's topic matches a pattern.",
	Example: `<topic>/sensors/*/temperature</topic>`,
	Params: core.Params{core.String("pattern").Required().FromText().
		Doc("A topic, in which a * segment is any one segment and a final ** any number of them.")},
	Standalone: true,
	New: func(b *core.Build) (core.Condition, error) {
		pattern := core.TopicKey(b.String("pattern"))
		if strings.Contains("/"+pattern, "/**/") {
			return core.Condition{}, b.Errorf("pattern", "** may only be the last segment of a topic, and is not in %s",
				core.Quote(b.String("pattern")))
		}
		return core.Condition{
			Holds:       func(e *core.Event) bool { return e.Topic != "" && matches(pattern, core.TopicKey(e.Topic)) },
			Constraints: []core.Constraint{{Op: "TOPIC", Name: "@topic", Values: []core.Value{core.StringValue(pattern)}}},
		}, nil
	},
}

func matches(pattern, topic string) bool {
	for pattern != topic && pattern != "**" {
		wanted, patternRest, patternGoesOn := strings.Cut(pattern, "/")
		segment, topicRest, topicGoesOn := strings.Cut(topic, "/")
		switch {
		case wanted != segment && wanted != "*":
			return false
		case !patternGoesOn:
			return !topicGoesOn
		case !topicGoesOn:
			return patternRest == "**"
		}
		pattern, topic = patternRest, topicRest
	}
	return true
}

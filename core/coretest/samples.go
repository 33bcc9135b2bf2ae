package coretest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// sampler draws leaves and events from few enough names and values that they often meet.
type sampler struct{ *rand.Rand }

var (
	sampleNames = []string{"a", "a", "a", "b", "b", "c", "r.x", "r.y", "@id", "@topic", "@topic.2", "@type"}
	sampleTexts = []string{
		"", "a", "ab", "abc", "b", "é", "true", "false", "007", "1e1", "10.0", "-0", "a long text with words", "with words",
		"9007199254740993", "89014103211118510720", "89014103211118510721", strings.Repeat("ab", 200),
	}
	// sampleValues are where types, precision and order have their edges.
	sampleValues = []core.Value{
		core.IntValue(1 << 53), core.IntValue(1<<53 + 1), core.FloatValue(1 << 53), core.IntValue(math.MaxInt64), core.FloatValue(1 << 63),
		core.IntValue(math.MinInt64), core.FloatValue(-1 << 63), core.FloatValue(89014103211118510720), core.FloatValue(1e300),
		core.FloatValue(math.NaN()), core.FloatValue(math.Inf(1)), core.FloatValue(math.Inf(-1)), core.FloatValue(math.Copysign(0, -1)),
		core.BoolValue(true), core.BoolValue(false), core.BytesValue([]byte("a")), core.BytesValue([]byte("ab")),
	}
)

func pick[T any](s sampler, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s sampler) value() core.Value {
	n := s.IntN(14) - 2
	return pick(s,
		core.IntValue(int64(n)), core.FloatValue(float64(n)/2), core.UntypedValue(fmt.Sprint(n)), core.StringValue(fmt.Sprint(n)),
		core.StringValue(pick(s, sampleTexts...)), core.UntypedValue(pick(s, sampleTexts...)), pick(s, sampleValues...))
}

func (s sampler) topic(segments ...string) string {
	topic := pick(s, segments...)
	for s.IntN(2) == 0 {
		topic += "/" + pick(s, segments...)
	}
	return topic
}

func (s sampler) leaf() *core.Leaf {
	var constraints []core.Constraint
	for range pick(s, 0, 1, 1, 1, 2, 2, 2, 3, 4) {
		c := core.Constraint{Op: pick(s, operations...), Name: pick(s, sampleNames...), Values: []core.Value{s.value()}}
		switch c.Op {
		case "ANY":
			c.Values = nil
		case "EQ":
			for range pick(s, 0, 0, 0, 0, 2, 5, 50) {
				c.Values = append(c.Values, s.value())
			}
		case "GT", "GE":
			if s.IntN(2) == 0 {
				constraints = append(constraints, core.Constraint{Op: pick(s, "LT", "LE"), Name: c.Name, Values: []core.Value{s.value()}})
			}
		case "TOPIC":
			pattern := s.topic("a", "7", "", "*", "a*")
			c = topicConstraint(pick(s, pattern, pattern, pattern, pattern+"/**", pattern+"/**", "**"))
		}
		constraints = append(constraints, c)
	}
	return core.NewLeaf(constraints...)
}

func (s sampler) event() *core.Event {
	e := &core.Event{ID: pick(s, "a", "7", "ab"), Topic: pick(s, "", "/") + s.topic("a", "a", "7", "", "*", "**", "a*")}
	for range s.IntN(7) {
		f := core.Field{Name: pick(s, "a", "a", "b", "b", "c", "r.x", "r", "@type", "@id"), Value: s.value()}
		if s.IntN(5) == 0 {
			items := []core.Value{core.NullValue(), f.Value}
			for range pick(s, 0, 1, 1, 2, 80) {
				items = append(items, s.value())
			}
			f.Value = core.ListValue(items...)
		}
		if f.Name == "r" {
			record := core.RecordValue(core.Field{Name: "x", Value: s.value()}, core.Field{Name: "y", Value: f.Value})
			f.Value = pick(s, record, core.ListValue(record, s.value()))
		}
		e.Fields = append(e.Fields, f)
	}
	return e
}

// selectiveCase returns the i-th of many different constraints, and an event that meets it and at most the
// earlier ones.
func selectiveCase(op string, i int) (core.Constraint, *core.Event) {
	name, text := "key", fmt.Sprintf("<%d>", i)
	operand, value := core.StringValue(text), core.StringValue(text)
	switch op {
	case "TOPIC":
		return topicConstraint([]string{"a/" + text + "/b", "*/" + text + "/*", "a/" + text + "/**"}[i%3]), &core.Event{Topic: "/a/" + text + "/b"}
	case "ANY":
		name = text
	case "GT", "GE":
		operand, value = core.UntypedValue(fmt.Sprint(i)), core.FloatValue(float64(i)+0.5)
	case "LT", "LE":
		operand, value = core.UntypedValue(fmt.Sprint(-i)), core.FloatValue(float64(-i)-0.5)
	case "PF":
		value = core.StringValue(text + " and more")
	case "SF":
		value = core.StringValue("more and " + text)
	case "SS":
		value = core.StringValue("more and " + text + " and more")
	}
	return core.Constraint{Op: op, Name: name, Values: []core.Value{operand}}, &core.Event{Fields: []core.Field{{Name: name, Value: value}}}
}

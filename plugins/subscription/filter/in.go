package filter

import (
	"math"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

var oneOf = core.Predicate{
	Tag:     "IN",
	Doc:     "Holds when the attribute equals one of the values.",
	Example: `<filter><IN name="symbol"><value>ACME</value><value>INIT</value></IN></filter>`,
	Params: core.Params{
		nameParam,
		core.Literal("value").Repeated().Doc("One of the values: untyped text, unless type on it or on the tag says otherwise."),
		refParam,
	},
	New: func(b *core.Build) (core.Condition, error) {
		if b.Has("ref") {
			return refer(b, core.Value.Equal)
		}
		values, err := readOperands(b)
		name, contains := b.String("name"), membership(values)
		return core.Condition{
			Holds:       func(e *core.Event) bool { return e.Any(name, contains) },
			Constraints: []core.Constraint{{Op: "EQ", Name: name, Values: values}},
		}, err
	},
}

// membership returns a test whose cost does not grow with the number of values.
func membership(values []core.Value) func(core.Value) bool {
	const longestScanned = 8
	if len(values) <= longestScanned {
		return func(v core.Value) bool { return slices.ContainsFunc(values, v.Equal) }
	}
	// Untyped text equals both the string and the number or bool that it reads as, so it may be in both sets.
	texts, others := map[string]bool{}, map[string]bool{}
	for _, v := range values {
		if text, ok := v.Text(); ok {
			texts[text] = true
		}
		if isMoreThanText(v) {
			others[string(v.AppendKey(nil))] = true
		}
	}
	return func(v core.Value) bool {
		if text, ok := v.Text(); ok && texts[text] {
			return true
		}
		var key [128]byte
		return len(others) > 0 && isMoreThanText(v) && others[string(v.AppendKey(key[:0]))]
	}
}

// isMoreThanText reports whether v can equal a number, a bool or bytes.
func isMoreThanText(v core.Value) bool {
	number, isNumber := v.Float()
	_, isBool := v.Bool()
	return isNumber && !math.IsNaN(number) || isBool || v.Type() == core.TypeBytes
}

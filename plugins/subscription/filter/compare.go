package filter

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// relation tests one value of an attribute against an operand.
type relation func(v, operand core.Value) bool

var (
	equal          = comparison("EQ", "equals the value", `name="symbol" value="ACME"`, core.Value.Equal)
	notEqual       = comparison("NE", "is present and differs from the value", `name="symbol" value="ACME"`, differs)
	less           = comparison("LT", "is less than the value", `name="price" value="100"`, ordered(-1, -1))
	lessOrEqual    = comparison("LE", "is at most the value", `name="price" value="100"`, ordered(-1, 0))
	greater        = comparison("GT", "is greater than the value", `name="price" value="100"`, ordered(+1, +1))
	greaterOrEqual = comparison("GE", "is at least the value", `name="price" value="100"`, ordered(0, +1))
)

func differs(v, operand core.Value) bool { return !v.Equal(operand) }

// ordered returns the relation that holds when [core.Value.Compare] gives from lowest to highest.
func ordered(lowest, highest int) relation {
	return func(v, operand core.Value) bool {
		order, ok := v.Compare(operand)
		return ok && order >= lowest && order <= highest
	}
}

var (
	refParam = core.String("ref").
			Doc(`Stands instead of value for an attribute of an earlier step: a.price is the price in the step named with as="a".`)
	operandParams = core.Params{
		nameParam,
		core.Literal("value").Doc("What to test against: untyped text, unless type says string, int, float, bool or bytes."),
		refParam,
	}
)

func comparison(tag, meaning, attributes string, holds relation) core.Predicate {
	return core.Predicate{
		Tag:     tag,
		Doc:     "Holds when the attribute " + meaning + ".",
		Example: example(tag, attributes),
		Params:  operandParams,
		New: func(b *core.Build) (core.Condition, error) {
			if b.Has("ref") {
				return refer(b, holds)
			}
			operands, err := readOperands(b)
			if err != nil {
				return core.Condition{}, err
			}
			if tag != "EQ" && tag != "NE" {
				if err := refuseDressedNumber(b, operands[0]); err != nil {
					return core.Condition{}, err
				}
			}
			name := b.String("name")
			constraints := []core.Constraint{{Op: tag, Name: name, Values: operands}}
			if tag == "NE" {
				constraints = needs(name)
			}
			return core.Condition{Holds: anyValue(name, holds, &operands[0]), Constraints: constraints}, nil
		},
	}
}

func anyValue(name string, holds relation, operand *core.Value) func(*core.Event) bool {
	return func(e *core.Event) bool {
		return e.Any(name, func(v core.Value) bool { return holds(v, *operand) })
	}
}

// refer returns a condition whose operands are the values of an attribute in an earlier step.
func refer(b *core.Build, holds relation) (core.Condition, error) {
	name := b.String("name")
	step, other, _ := strings.Cut(b.String("ref"), ".")
	switch {
	case b.Has("value"):
		return core.Condition{}, b.Errorf("ref", "<%s> takes a value or a ref, not both", b.Element().Name)
	case step == "" || other == "":
		return core.Condition{}, b.Errorf("ref", "the ref %s must be a step's name, a dot and an attribute, such as a.price",
			core.Quote(b.String("ref")))
	}
	ours, theirs := formOf(name), formOf(other)
	if ours == theirs {
		ours, theirs = plainForm, plainForm
	}
	against := func(e *core.Event, run core.Match) bool {
		earlier := run.Named(step)
		return earlier != nil && earlier.Any(other, func(operand core.Value) bool {
			operand, _ = ours.convert(operand)
			return e.Any(name, func(v core.Value) bool {
				b.Spend(1) // two long arrays make many pairs
				spendOnSearch(b, v)
				v, _ = theirs.convert(v)
				return holds(v, operand)
			})
		})
	}
	return core.Condition{Refs: []string{step}, Against: against, Constraints: needs(name)}, nil
}

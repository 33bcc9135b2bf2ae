package filter

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

var (
	prefix    = textTest("PF", "begins with", `name="symbol" value="AC"`, strings.HasPrefix, strings.HasPrefix)
	suffix    = textTest("SF", "ends with", `name="file" value=".log"`, strings.HasSuffix, func(text, part string) bool { return text == part })
	substring = textTest("SS", "contains", `name="message" value="timeout"`, strings.Contains, strings.HasPrefix)
)

// textTest declares a predicate that finds its value in text. atStart is the same test for a part that must
// stand at the start of the text.
func textTest(tag, meaning, attributes string, finds, atStart func(text, part string) bool) core.Predicate {
	holds := onText(finds)
	return core.Predicate{
		Tag:     tag,
		Doc:     "Holds when the attribute is text that " + meaning + " the value.",
		Example: example(tag, attributes),
		Params:  operandParams,
		New: func(b *core.Build) (core.Condition, error) {
			if err := refuseTime(b); err != nil {
				return core.Condition{}, err
			}
			if b.Has("ref") {
				return refer(b, holds)
			}
			operands, err := readOperands(b)
			if err != nil {
				return core.Condition{}, err
			}
			name, test := b.String("name"), holds
			part, isText := operands[0].Text()
			constraints := []core.Constraint{{Op: tag, Name: name, Values: operands}}
			if written := b.String("value"); !isText {
				constraints = needs(name)
			} else if written != part && tag != "PF" {
				// The slash that the operand lost still marks the start of a segment: /temp is no suffix of a/xtemp.
				test = onText(func(topic, _ string) bool { return atStart(topic, part) || finds(topic, written) })
			}
			if tag == "SS" {
				test = metered(budgetOf(b), test)
			}
			return core.Condition{Holds: anyValue(name, test, &operands[0]), Constraints: constraints}, nil
		},
	}
}

func onText(holds func(text, part string) bool) relation {
	return func(v, operand core.Value) bool {
		text, isText := v.Text()
		part, partIsText := operand.Text()
		return isText && partIsText && holds(text, part)
	}
}

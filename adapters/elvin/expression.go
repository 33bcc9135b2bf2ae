package elvin

import (
	"slices"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/flat"
	"github.com/espalier-pubsub/espalier/core"
)

// alwaysTrue is the only way to ask for everything, since a test of an absent attribute is undecided even when
// negated. A router may refuse it as trivial.
const alwaysTrue = "1 == 1"

// longestExpression keeps what is pushed down well within routers' limits.
const longestExpression = 1000

func expressionFor(constraints []core.Constraint) string {
	var clauses []string
	room := longestExpression
	for _, clause := range dialect.Narrow(constraints) {
		name := escapeName(clause.Name)
		var tests []string
		for _, test := range clause.Tests {
			tests = append(tests, expressionOf(name, test))
		}
		text := "(" + strings.Join(tests, " || ") + ")"
		if len(tests) == 0 || len(text) > room {
			text = "require(" + name + ")"
		}
		if len(text) <= room {
			clauses, room = append(clauses, text), room-len(text)
		}
	}
	if len(clauses) == 0 {
		return alwaysTrue
	}
	return strings.Join(clauses, " && ") + " || require(" + flat.Loose + ")"
}

var textFunctions = map[string]string{"PF": "begins-with", "SF": "ends-with", "SS": "contains"}

// expressionOf never tests a number with ==, which by one part of the specification also compares the types.
func expressionOf(name string, test flat.Test) string {
	switch text := test.Value.String(); {
	case test.Op == "EQ":
		return name + " == " + quote(text)
	case test.Op != "" && text == "":
		return "string(" + name + ")"
	case test.Op != "":
		return textFunctions[test.Op] + "(" + name + ", " + quote(text) + ")"
	}
	var bounds []string
	if test.Least.Present() {
		bounds = append(bounds, name+" >= "+literal(test.Least))
	}
	if test.Most.Present() {
		bounds = append(bounds, name+" <= "+literal(test.Most))
	}
	return strings.Join(bounds, " && ")
}

// literal writes a float with both a whole part and a fraction, as the language demands.
func literal(number core.Value) string {
	if x, _ := number.Float(); number.Type() == core.TypeFloat {
		return strings.Replace(strconv.FormatFloat(x, 'e', 16, 64), "e+", "e", 1)
	}
	return number.String()
}

var quoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`)

func quote(text string) string { return `"` + quoting.Replace(text) + `"` }

var keywords = strings.Fields("require int32 int64 real64 string opaque nan contains wildcard regex equals size decompose")

// escapeName leaves nothing in a name that could be read as an operator, a number or a function.
func escapeName(name string) string {
	var escaped []byte
	for i, c := range []byte(name) {
		plain := c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' || i > 0 && (c == '.' || '0' <= c && c <= '9')
		if !plain || i == 0 && slices.Contains(keywords, name) {
			escaped = append(escaped, '\\')
		}
		escaped = append(escaped, c)
	}
	return string(escaped)
}

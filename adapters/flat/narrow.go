package flat

import (
	"math"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Clause holds for a notification that has the attribute, with a value that passes any one of the tests.
type Clause struct {
	Name  string
	Tests []Test // none if any value will do
}

// Test is one of a few that flat brokers agree on.
type Test struct {
	// Op is EQ, PF, SF or SS, with a Value of printable ASCII, or for EQ a bool. PF of nothing asks for any
	// string. If Op is empty, the test is for a number from Least to Most, of which one may be absent.
	Op          string
	Value       core.Value
	Least, Most core.Value
}

const (
	mostClauses = 8
	mostTests   = 8
	longestText = 128 // of a name or an operand
)

// Narrow returns clauses that hold for the notification of every event that meets the constraints, unless that
// has [Loose]. It leaves out whatever a broker might judge otherwise than we do.
func (d Dialect) Narrow(constraints []core.Constraint) (clauses []Clause) {
	for _, c := range constraints {
		switch {
		case len(clauses) == mostClauses:
		case c.Op == "TOPIC":
			clauses = append(clauses, Clause{topicName, topicTests(c.Values[0].String())})
		case core.MayNameEnvelope(c.Name), d.legal(c.Name) != c.Name, len(c.Name) > longestText:
		case slices.Contains([]string{"EQ", "LT", "LE", "GT", "GE", "PF", "SF", "SS", "ANY"}, c.Op):
			clauses = append(clauses, Clause{c.Name, d.testsOf(c)})
		}
	}
	return clauses
}

// topicTests allow for a topic with its leading slash and for one without.
func topicTests(pattern string) []Test {
	op := "EQ"
	if fixed, _, wild := strings.Cut(pattern, "*"); wild {
		op, pattern = "PF", strings.TrimSuffix(fixed, "/")
	}
	if pattern == "" {
		return nil
	}
	return []Test{textTest(op, "/"+pattern), textTest(op, pattern)}
}

func (d Dialect) testsOf(c core.Constraint) (tests []Test) {
	for _, operand := range c.Values {
		text, isText := operand.Text()
		reading, reads := readingOf(operand)
		if isText {
			tests = append(tests, textTest(c.Op, text))
		}
		if isText && (!reads || c.Op == "PF" || c.Op == "SF" || c.Op == "SS") {
			continue
		}
		test, ok := d.valueTest(c.Op, reading)
		if !ok || !reads {
			return nil
		}
		tests = append(tests, test)
	}
	if len(tests) > mostTests {
		return nil
	}
	return tests
}

// textTest keeps to short, printable ASCII, which no broker's character set or language can misread.
func textTest(op, text string) Test {
	end := strings.IndexFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if end < 0 {
		end = len(text)
	}
	start := text[:min(end, longestText)]
	switch {
	case op != "EQ" && op != "PF" && op != "SF" && op != "SS":
		op, start = "PF", "" // brokers order text in other ways than we do, or not at all
	case start == text:
	case op == "EQ":
		op = "PF"
	case op == "SF":
		op = "SS"
	}
	return Test{Op: op, Value: core.StringValue(start)}
}

func (d Dialect) valueTest(op string, operand core.Value) (test Test, ok bool) {
	if operand.Type() == core.TypeBool {
		if operand, _ = d.Carry(operand); op != "EQ" || operand.Type() == core.TypeBool {
			return Test{Op: op, Value: operand}, op == "EQ"
		}
	}
	least, most, ok := around(operand)
	switch op {
	case "EQ":
		return Test{Least: least, Most: most}, ok
	case "GT", "GE":
		return Test{Least: least}, ok
	case "LT", "LE":
		return Test{Most: most}, ok
	}
	return Test{}, false
}

// around returns bounds on a number that hold however a broker rounds in reading or comparing it.
func around(number core.Value) (least, most core.Value, ok bool) {
	const margin, largestExact, smallest, largest = 1e-12, 1 << 31, 1e-200, 1e200
	x, _ := number.Float()
	size := math.Abs(x)
	if x == math.Trunc(x) && size < largestExact {
		return core.IntValue(int64(x)), core.IntValue(int64(x)), true
	}
	return core.FloatValue(x - size*margin), core.FloatValue(x + size*margin), size > smallest && size < largest
}

package xpath

import (
	"math"
	"slices"
)

// precedence lists the binary operators from the loosest to the tightest, each before any that it begins with.
var precedence = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<=", "<", ">=", ">"}, {"+", "-"}, {"*", "div", "mod"}}

var arithmetic = map[string]func(a, b float64) float64{
	"+":   func(a, b float64) float64 { return a + b },
	"-":   func(a, b float64) float64 { return a - b },
	"*":   func(a, b float64) float64 { return a * b },
	"div": func(a, b float64) float64 { return a / b },
	"mod": math.Mod,
}

var relations = map[string]func(a, b float64) bool{
	"=":  func(a, b float64) bool { return a == b },
	"!=": func(a, b float64) bool { return a != b },
	"<":  func(a, b float64) bool { return a < b },
	"<=": func(a, b float64) bool { return a <= b },
	">":  func(a, b float64) bool { return a > b },
	">=": func(a, b float64) bool { return a >= b },
}

func binary(op string, left, right expression) expression {
	if op == "or" || op == "and" {
		a, b, decisive := asBoolean(left), asBoolean(right), op == "or"
		return boolean(func(f focus) bool {
			if f.Spend(1); a(f) == decisive {
				return decisive
			}
			return b(f)
		})
	}
	if calculate := arithmetic[op]; calculate != nil {
		a, b := asNumber(left), asNumber(right)
		return number(func(f focus) float64 { f.Spend(1); return calculate(a(f), b(f)) })
	}
	return comparison(op, left, right)
}

// comparison holds if it does for some pair of values, of which a node set has one for each node.
func comparison(op string, left, right expression) boolean {
	equality, withBoolean := op == "=" || op == "!=", is[boolean](left) || is[boolean](right)
	if withBoolean && (equality || is[nodeSet](left) || is[nodeSet](right)) {
		left, right = asBoolean(left), asBoolean(right)
	} else if equality && !is[number](left) && !is[number](right) {
		return compareTexts(op == "=", textsOf(left), textsOf(right))
	}
	holds, lefts, rights := relations[op], numbersOf(left), numbersOf(right)
	return func(f focus) bool {
		a, b := lefts(f), rights(f)
		return slices.ContainsFunc(a, func(x float64) bool {
			f.Spend(1 + len(b)/4)
			return slices.ContainsFunc(b, func(y float64) bool { return holds(x, y) })
		})
	}
}

func compareTexts(equal bool, lefts, rights func(focus) []string) boolean {
	return func(f focus) bool {
		a, b := lefts(f), rights(f)
		return slices.ContainsFunc(a, func(x string) bool {
			return slices.ContainsFunc(b, func(y string) bool { return (f.read(x) == y) == equal })
		})
	}
}

func textsOf(e expression) func(focus) []string {
	return valuesOf(e, asText(e), func(s string) string { return s })
}

func numbersOf(e expression) func(focus) []float64 { return valuesOf(e, asNumber(e), parseNumber) }

func valuesOf[T any](e expression, single func(focus) T, convert func(string) T) func(focus) []T {
	nodes, isSet := e.(nodeSet)
	if !isSet {
		return func(f focus) []T { return []T{single(f)} }
	}
	return func(f focus) (values []T) {
		for _, id := range nodes(f) {
			values = append(values, convert(f.read(f.stringValue(id))))
		}
		return values
	}
}

func union(left, right nodeSet) nodeSet {
	return func(f focus) []nodeID { return f.inOrder(append(left(f), right(f)...)) }
}

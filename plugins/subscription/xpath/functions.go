package xpath

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// function is one of XPath 1.0's, or ends-with.
type function struct {
	least, most int  // arguments; one that takes none or one defaults to the current node
	takesNodes  bool // nothing else converts to a node set
	build       func(args []expression) expression
}

var functions = map[string]function{
	"true":     {0, 0, false, func([]expression) expression { return boolean(func(focus) bool { return true }) }},
	"false":    {0, 0, false, func([]expression) expression { return boolean(func(focus) bool { return false }) }},
	"position": {0, 0, false, func([]expression) expression { return number(func(f focus) float64 { return float64(f.position) }) }},
	"last":     {0, 0, false, func([]expression) expression { return number(func(f focus) float64 { return float64(f.size) }) }},
	"boolean":  {1, 1, false, func(args []expression) expression { return asBoolean(args[0]) }},
	"number":   {0, 1, false, func(args []expression) expression { return asNumber(args[0]) }},
	"string":   {0, 1, false, func(args []expression) expression { return asText(args[0]) }},

	"not":             {1, 1, false, not},
	"lang":            {1, 1, false, lang},
	"count":           {1, 1, true, count},
	"sum":             {1, 1, true, sum},
	"string-length":   {0, 1, false, stringLength},
	"normalize-space": {0, 1, false, normalizeSpace},
	"substring":       {2, 3, false, substring},
	"translate":       {3, 3, false, translate},
	"concat":          {2, math.MaxInt, false, concat},

	"floor":   ofNumber(math.Floor),
	"ceiling": ofNumber(math.Ceil),
	"round":   ofNumber(round),

	"contains":    textTest(strings.Contains),
	"starts-with": textTest(strings.HasPrefix),
	"ends-with":   textTest(strings.HasSuffix),

	"substring-before": cut(func(before, _ string) string { return before }),
	"substring-after":  cut(func(_, after string) string { return after }),

	"local-name":    ofFirstNode(func(n *node) string { return n.name.Local }),
	"namespace-uri": ofFirstNode(func(n *node) string { return n.namespace }),
	"name":          ofFirstNode(func(n *node) string { return strings.TrimPrefix(n.name.Space+":"+n.name.Local, ":") }),
}

func ofNumber(calculate func(float64) float64) function {
	return function{1, 1, false, func(args []expression) expression {
		n := asNumber(args[0])
		return number(func(f focus) float64 { return calculate(n(f)) })
	}}
}

func textTest(holds func(whole, part string) bool) function {
	return function{2, 2, false, func(args []expression) expression {
		whole, part := asText(args[0]), asText(args[1])
		return boolean(func(f focus) bool { return holds(whole(f), part(f)) })
	}}
}

func cut(choose func(before, after string) string) function {
	return function{2, 2, false, func(args []expression) expression {
		whole, separator := asText(args[0]), asText(args[1])
		return text(func(f focus) string {
			if before, after, found := strings.Cut(whole(f), separator(f)); found {
				return choose(before, after)
			}
			return ""
		})
	}}
}

func ofFirstNode(property func(*node) string) function {
	return function{0, 1, true, func(args []expression) expression {
		nodes := args[0].(nodeSet)
		return text(func(f focus) string {
			if found := nodes(f); len(found) > 0 {
				return f.read(property(&f.nodes[found[0]]))
			}
			return ""
		})
	}}
}

// round takes halves upwards, and keeps the sign of a zero.
func round(n float64) float64 {
	rounded := math.Floor(n)
	if n-rounded >= 0.5 {
		rounded++
	}
	return math.Copysign(rounded, n)
}

func not(args []expression) expression {
	holds := asBoolean(args[0])
	return boolean(func(f focus) bool { return !holds(f) })
}

func lang(args []expression) expression {
	wanted := asText(args[0])
	around := step{axis: "ancestor-or-self", kinds: elementNode}.after(current)
	declarations := step{axis: "attribute", kinds: attributeNode, name: "lang"}.after(around)
	return boolean(func(f focus) bool {
		found := declarations(f)
		return len(found) > 0 &&
			strings.HasPrefix(strings.ToLower(f.read(f.stringValue(found[len(found)-1])))+"-", strings.ToLower(wanted(f))+"-")
	})
}

func count(args []expression) expression {
	nodes := args[0].(nodeSet)
	return number(func(f focus) float64 { return float64(len(nodes(f))) })
}

func sum(args []expression) expression {
	terms := numbersOf(args[0])
	return number(func(f focus) (total float64) {
		for _, term := range terms(f) {
			total += term
		}
		return total
	})
}

func stringLength(args []expression) expression {
	s := asText(args[0])
	return number(func(f focus) float64 { return float64(utf8.RuneCountInString(s(f))) })
}

func normalizeSpace(args []expression) expression {
	s := asText(args[0])
	return text(func(f focus) string {
		return strings.Join(strings.FieldsFunc(s(f), func(r rune) bool { return strings.ContainsRune(whitespace, r) }), " ")
	})
}

func substring(args []expression) expression {
	s, start := asText(args[0]), asNumber(args[1])
	var length number
	if len(args) == 3 {
		length = asNumber(args[2])
	}
	return text(func(f focus) string {
		from, to, position := round(start(f)), math.Inf(1), 0.0
		if length != nil {
			to = from + round(length(f))
		}
		return strings.Map(func(r rune) rune {
			if position++; position >= from && position < to {
				return r
			}
			return -1
		}, s(f))
	})
}

func translate(args []expression) expression {
	s, from, to := asText(args[0]), asText(args[1]), asText(args[2])
	return text(func(f focus) string {
		replacements, targets := map[rune]rune{}, []rune(to(f))
		for i, r := range []rune(from(f)) {
			if _, repeated := replacements[r]; repeated {
				continue
			}
			if replacements[r] = -1; i < len(targets) {
				replacements[r] = targets[i]
			}
		}
		return strings.Map(func(r rune) rune {
			if replacement, listed := replacements[r]; listed {
				return replacement
			}
			return r
		}, s(f))
	})
}

// concat is the one function whose result can be many times the body, so it has a limit.
func concat(args []expression) expression {
	var parts []text
	for _, arg := range args {
		parts = append(parts, asText(arg))
	}
	return text(func(f focus) string {
		var joined strings.Builder
		for _, part := range parts {
			if joined.WriteString(part(f)); joined.Len() > 2*f.bytes+longestExpression {
				f.Fail(core.Errorf(core.CodeOverBudget, "concat() in <xpath> makes a text of more than twice the body's size plus %s",
					core.FormatSize(longestExpression)))
			}
		}
		return joined.String()
	})
}

package xpath

import (
	"math"
	"strconv"
	"strings"
)

// budget is the part of a [core.Build] that holds an evaluation to its subscription's limits.
type budget interface {
	Spend(units int)
	Fail(err error)
}

// focus is the node that an expression is evaluated at, and its place among those that a predicate filters.
type focus struct {
	*document
	budget
	at             nodeID
	position, size int
}

// read returns text after paying for one pass over it.
func (f focus) read(text string) string {
	f.Spend(1 + len(text)/4)
	return text
}

// A compiled expression is a function of one of XPath's four types.
type (
	expression any
	nodeSet    func(focus) []nodeID // in document order, each once; the caller may change the slice
	boolean    func(focus) bool
	number     func(focus) float64
	text       func(focus) string
)

func is[T any](e expression) bool {
	_, ok := e.(T)
	return ok
}

func asBoolean(e expression) boolean {
	switch e := e.(type) {
	case nodeSet:
		return func(f focus) bool { return len(e(f)) > 0 }
	case number:
		return func(f focus) bool { n := e(f); return n != 0 && !math.IsNaN(n) }
	case text:
		return func(f focus) bool { return e(f) != "" }
	}
	return e.(boolean)
}

func asNumber(e expression) number {
	switch e := e.(type) {
	case number:
		return e
	case boolean:
		return func(f focus) float64 {
			if e(f) {
				return 1
			}
			return 0
		}
	}
	written := asText(e)
	return func(f focus) float64 { return parseNumber(written(f)) }
}

// asText also pays for the pass that the caller will make over the result.
func asText(e expression) text {
	switch e := e.(type) {
	case nodeSet:
		return func(f focus) string {
			if found := e(f); len(found) > 0 {
				return f.read(f.stringValue(found[0]))
			}
			return ""
		}
	case number:
		return func(f focus) string { return f.read(formatNumber(e(f))) }
	case boolean:
		return func(f focus) string { return strconv.FormatBool(e(f)) }
	}
	written := e.(text)
	return func(f focus) string { return f.read(written(f)) }
}

// parseNumber takes an exponent too, as libxml2 and later versions of XPath do.
func parseNumber(s string) float64 {
	if s = strings.Trim(s, whitespace); s != "" && s[0] != '+' && strings.Trim(s, "0123456789.eE+-") == "" {
		if n, err := strconv.ParseFloat(s, 64); err == nil || math.IsInf(n, 0) {
			return n
		}
	}
	return math.NaN()
}

func formatNumber(n float64) string {
	if n == 0 {
		return "0" // whatever its sign
	}
	return strings.Replace(strings.TrimPrefix(strconv.FormatFloat(n, 'f', -1, 64), "+"), "Inf", "Infinity", 1)
}

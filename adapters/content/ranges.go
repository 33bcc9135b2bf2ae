package content

import (
	"math"

	"github.com/espalier-pubsub/espalier/core"
)

// afterAllText is greater than any UTF-8.
const afterAllText = "\xff"

var allNumbers = interval[float64]{math.Inf(-1), math.Inf(+1)}

// bounds is a range as numbers, as text or, for an operand such as the untyped 100, as both: it is a number
// against a number and text against a word, which is what we call text that is not a number.
type bounds struct {
	numbers           interval[float64]
	texts             interval[string]
	asNumbers, asText bool
}

// boundsOf reports false for an operand that compares as neither, or as a bool too.
func boundsOf(op string, operand core.Value) (b bounds, ordered bool) {
	number, isNumber := operand.Float()
	text, isText := operand.Text()
	if _, isBool := operand.Bool(); isBool || math.IsNaN(number) || !isNumber && !isText {
		return b, false
	}
	b = bounds{allNumbers, interval[string]{"", afterAllText}, isNumber, isText}
	// Past 2^53 an int may be greater than a float that it rounds to.
	excludes := (op == "GT" || op == "LT") && math.Abs(number) < 1<<53
	if op == "GT" || op == "GE" {
		if b.numbers.low, b.texts.low = number, text; excludes {
			b.numbers.low = math.Nextafter(number, allNumbers.high)
		}
	} else if b.numbers.high, b.texts.high = number, text; excludes {
		b.numbers.high = math.Nextafter(number, allNumbers.low)
	}
	return b, true
}

// narrow takes in other bounds, if they compare in the same way.
func (b *bounds) narrow(other bounds) bool {
	if b.asNumbers != other.asNumbers || b.asText != other.asText {
		return false
	}
	b.numbers, b.texts = b.numbers.within(other.numbers), b.texts.within(other.texts)
	return true
}

func (b *bounds) twoSided() bool {
	return b.numbers.low != allNumbers.low && b.numbers.high != allNumbers.high
}

func (b *bounds) ways() int {
	if b.asNumbers && b.asText {
		return 2
	}
	return 1
}

// extent is the lowest and highest values of an attribute in one event. Each predicate picks its own value,
// so 5 and 25 together satisfy both "at least 10" and "at most 20".
type extent struct {
	numbers                        interval[float64]
	texts, words                   interval[string]
	hasNumbers, hasTexts, hasWords bool
}

func (x *extent) empty() bool { return !x.hasNumbers && !x.hasTexts }

func (x *extent) include(v core.Value) {
	number, isNumber := v.Float()
	if isNumber && !math.IsNaN(number) {
		x.numbers, x.hasNumbers = x.numbers.stretched(number, x.hasNumbers), true
	}
	if text, isText := v.Text(); isText {
		x.texts, x.hasTexts = x.texts.stretched(text, x.hasTexts), true
		if !isNumber {
			x.words, x.hasWords = x.words.stretched(text, x.hasWords), true
		}
	}
}

// rangeBranches are the branches of one node for the ranges on one attribute.
type rangeBranches struct {
	numbers intervalTree[float64]
	texts   intervalTree[string] // ranges that compare only as text
	words   intervalTree[string] // the ranges among numbers that compare as text too
}

func (r *rangeBranches) textsFor(b *bounds) *intervalTree[string] {
	if b.asNumbers {
		return &r.words
	}
	return &r.texts
}

// grow visits the nodes under the bounds, making those that are missing.
func (r *rangeBranches) grow(b *bounds, visit func(*node)) {
	if b.asNumbers {
		visit(r.numbers.nodeFor(b.numbers))
	}
	if b.asText {
		visit(r.textsFor(b).nodeFor(b.texts))
	}
}

// prune visits the nodes under the bounds, and drops those that are empty afterwards.
func (r *rangeBranches) prune(b *bounds, visit func(*node)) {
	if b.asNumbers {
		r.numbers.prune(b.numbers, visit)
	}
	if b.asText {
		r.textsFor(b).prune(b.texts, visit)
	}
}

func (r *rangeBranches) empty() bool { return r.numbers.empty() && r.texts.empty() && r.words.empty() }

func (r *rangeBranches) match(x *extent, event *reading, candidates []*core.Leaf) []*core.Leaf {
	switch {
	case x.hasNumbers && x.hasWords: // a number may satisfy one bound and a word the other
		candidates = r.numbers.match(allNumbers, event, candidates)
	case x.hasNumbers:
		candidates = r.numbers.match(x.numbers, event, candidates)
	case x.hasWords:
		candidates = r.words.match(x.words, event, candidates)
	}
	if x.hasTexts {
		candidates = r.texts.match(x.texts, event, candidates)
	}
	return candidates
}

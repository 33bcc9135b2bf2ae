package content

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// demand is something that every event which satisfies a leaf meets: it yields one of the tokens or, if there
// is no family, reaches into the bounds.
type demand struct {
	attribute *attribute
	family    *family
	tokens    []token
	part      string // the prefix, suffix or piece
	bounds    bounds
}

// demandSet holds some of a leaf's demands, by their places.
type demandSet uint32

const (
	mostDemands  = 32  // those of a leaf that are indexed
	longestEnd   = 256 // bytes of a prefix or suffix that are indexed
	longestPiece = 8
	mostPieces   = 12 // roughly, of one substring
)

func (s demandSet) has(i int) bool       { return s&(1<<i) != 0 }
func (s demandSet) with(i int) demandSet { return s | 1<<i }

// translator turns the constraints of one leaf into demands, the same ones every time.
type translator struct {
	vocabulary *vocabulary
	demands    []demand
}

func (v *vocabulary) translate(constraints []core.Constraint) []demand {
	t := translator{v, make([]demand, 0, min(len(constraints), mostDemands))}
	for _, c := range constraints {
		var operand core.Value
		if len(c.Values) > 0 {
			operand = c.Values[0]
		}
		text, isText := operand.Text()
		switch {
		case c.Op == "EQ":
			t.oneOf(c.Name, c.Values...)
		case c.Op == "LT", c.Op == "LE", c.Op == "GT", c.Op == "GE":
			t.bound(c.Name, c.Op, operand)
		case c.Op == "PF" && isText:
			t.part(c.Name, prefixes, text[:min(len(text), longestEnd)])
		case c.Op == "SF" && isText:
			t.part(c.Name, suffixes, text[max(len(text)-longestEnd, 0):])
		case c.Op == "SS" && isText:
			t.substring(c.Name, text)
		case c.Op == "TOPIC" && isText:
			t.topic(text)
		case c.Op == "ANY":
			t.present(c.Name)
		}
	}
	return t.demands
}

func (t *translator) full() bool { return len(t.demands) == mostDemands }

func (t *translator) oneOf(name string, values ...core.Value) {
	if t.full() {
		return
	}
	d := demand{attribute: t.vocabulary.attribute(name)}
	d.family = t.vocabulary.family(d.attribute, wholeValue)
	for _, v := range values {
		d.tokens = d.family.appendValueTokens(d.tokens, v)
	}
	d.tokens = sortedSet(d.tokens)
	t.demands = append(t.demands, d)
}

func (t *translator) part(name string, k kind, part string) {
	if t.full() {
		return
	}
	a := t.vocabulary.attribute(name)
	f := t.vocabulary.family(a, k)
	t.demands = append(t.demands, demand{attribute: a, family: f, part: part, tokens: []token{f.textToken(part)}})
}

func (t *translator) present(name string) { t.part(name, presence, "") }

// substring covers the text with overlapping pieces. Their length is a power of two, since each length costs a
// pass over an event's text.
func (t *translator) substring(name, text string) {
	if text == "" {
		t.present(name)
		return
	}
	length := min(1<<(bits.Len(uint(len(text)))-1), longestPiece)
	stride := max(length/2, len(text)/mostPieces, 1)
	for start := 0; start < len(text)-length; start += stride {
		t.part(name, pieces, text[start:start+length])
	}
	t.part(name, pieces, text[len(text)-length:])
}

func (t *translator) topic(pattern string) {
	switch {
	case pattern == "**":
		t.present("@topic")
	case !strings.Contains(pattern, "*"):
		t.oneOf("@topic", core.StringValue(pattern))
	default:
		segments := strings.Split(strings.TrimSuffix(pattern, "/**"), "/")
		for i, segment := range segments {
			if name := "@topic." + strconv.Itoa(i+1); segment != "*" {
				t.oneOf(name, core.StringValue(segment))
			} else if i == len(segments)-1 {
				t.present(name)
			}
		}
	}
}

// bound joins a lower and an upper bound on one attribute, since only together are they selective.
func (t *translator) bound(name, op string, operand core.Value) {
	b, ordered := boundsOf(op, operand)
	if !ordered {
		t.present(name)
		return
	}
	for i := range t.demands {
		if d := &t.demands[i]; d.family == nil && d.attribute.name == name && d.bounds.narrow(b) {
			return
		}
	}
	if !t.full() {
		t.demands = append(t.demands, demand{attribute: t.vocabulary.attribute(name), bounds: b})
	}
}

// ways returns how many branches a leaf takes to follow the demand.
func (d *demand) ways() int {
	if d.family == nil {
		return d.bounds.ways()
	}
	return len(d.tokens)
}

// selectivity is higher for a demand that fewer events are likely to meet. Ranges come last: few leaves share
// a range, so nothing below one could be shared.
func (d *demand) selectivity() int {
	const belowAnyToken = -100
	switch {
	case d.family != nil:
		return d.family.variety() - bits.Len(uint(len(d.tokens)))
	case d.bounds.twoSided():
		return belowAnyToken
	}
	return belowAnyToken - 1
}

func (d *demand) goesBefore(other *demand) bool {
	if ours, theirs := d.selectivity(), other.selectivity(); ours != theirs {
		return ours > theirs
	}
	return d.attribute.serial < other.attribute.serial
}

// best returns the place of the most selective demand that is not taken and is eligible, or -1.
func best(demands []demand, taken demandSet, eligible func(*demand) bool) int {
	found := -1
	for i := range demands {
		if d := &demands[i]; !taken.has(i) && eligible(d) && (found < 0 || d.goesBefore(&demands[found])) {
			found = i
		}
	}
	return found
}

// nextBranch returns the place of the demand to follow next, or -1. Lists of values multiply the places that a
// leaf has in the tree, so it stops before they are out of proportion to its size.
func nextBranch(demands []demand, followed demandSet) int {
	places, mostPlaces := 1, 256
	for i := range demands {
		mostPlaces = max(mostPlaces, 4*demands[i].ways())
		if followed.has(i) {
			places *= demands[i].ways()
		}
	}
	return best(demands, followed, func(d *demand) bool { return places*d.ways() <= mostPlaces })
}

func allTokens(demands []demand) (tokens []token) {
	for i := range demands {
		tokens = append(tokens, demands[i].tokens...)
	}
	return sortedSet(tokens)
}

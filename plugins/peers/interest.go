package peers

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// want is the constraints of one leaf, in the binary form of an event that has an attribute for each. Equal
// constraints give equal bytes.
type want []byte

const (
	longestWant   = 4 << 10
	mostWants     = 4096
	mostWantBytes = 512 << 10
)

// everything is the want of a leaf with no constraints.
var everything = wantOf(nil)

// wantOf leaves out constraints until the rest fit. That only widens it, and leaves test their events again.
func wantOf(constraints []core.Constraint) want {
	var e core.Event
	kept := core.AppendEvent(nil, &e)
	for _, c := range constraints {
		e.Fields = append(e.Fields, core.Field{Name: c.Op + " " + c.Name, Value: core.ListValue(c.Values...)})
		if longer := core.AppendEvent(nil, &e); len(longer) <= longestWant {
			kept = longer
		} else {
			e.Fields = e.Fields[:len(e.Fields)-1]
		}
	}
	return kept
}

// constraints leaves out those that this version cannot judge.
func (w want) constraints() (all []core.Constraint, err error) {
	limits := core.DefaultLimits()
	e, err := core.DecodeEvent(w, &limits)
	if err != nil {
		return nil, fmt.Errorf("a filter is malformed: %w", err)
	}
	for _, f := range e.Fields {
		op, name, _ := strings.Cut(f.Name, " ")
		all = append(all, core.Constraint{Op: op, Name: name, Values: f.Value.Items()})
	}
	return slices.DeleteFunc(all, func(c core.Constraint) bool { return testOf(c) == nil }), nil
}

func (w want) digest() string {
	sum := sha256.Sum256(w)
	return hex.EncodeToString(sum[:8])
}

// meeting returns the test of an event against constraints.
func meeting(constraints []core.Constraint) func(*core.Event) bool {
	tests := make([]func(core.Value) bool, len(constraints))
	for i, c := range constraints {
		tests[i] = testOf(c)
	}
	return func(e *core.Event) bool {
		for i, test := range tests {
			if test != nil && !e.Any(constraints[i].Name, test) {
				return false
			}
		}
		return true
	}
}

var (
	orders    = map[string][]int{"LT": {-1}, "LE": {-1, 0}, "GT": {1}, "GE": {0, 1}}
	textTests = map[string]func(text, part string) bool{"PF": strings.HasPrefix, "SF": strings.HasSuffix, "SS": strings.Contains}
)

// testOf returns the test of one value, or nil for a constraint that [core.Constraint] does not define.
func testOf(c core.Constraint) func(core.Value) bool {
	switch {
	case slices.ContainsFunc(c.Values, func(v core.Value) bool { return !v.Present() }):
		return nil
	case c.Op == "ANY":
		return func(core.Value) bool { return true }
	case c.Op == "EQ":
		return func(v core.Value) bool { return slices.ContainsFunc(c.Values, v.Equal) }
	case len(c.Values) == 0:
		return nil
	}
	if allowed, ok := orders[c.Op]; ok {
		return func(v core.Value) bool {
			order, ordered := v.Compare(c.Values[0])
			return ordered && slices.Contains(allowed, order)
		}
	}
	operand, isText := c.Values[0].Text()
	var matches func(string) bool
	if test := textTests[c.Op]; test != nil {
		matches = func(text string) bool { return test(text, operand) }
	} else if c.Op == "TOPIC" {
		if pattern, err := core.TopicPattern("/" + operand); err == nil {
			matches = func(key string) bool { return pattern("/" + key) }
		}
	}
	if !isText || matches == nil {
		return nil
	}
	return func(v core.Value) bool {
		text, isText := v.Text()
		return isText && matches(text)
	}
}

// interestOf returns what the subscriptions want, in order. If that is too much to tell, it returns everything
// and false.
func interestOf(subscriptions []*core.Subscription) (interest []want, exact bool) {
	wants, size := map[string]want{}, 0
	for _, s := range subscriptions {
		if isFeed(s) {
			continue
		}
		for _, leaf := range s.Leaves() {
			w := wantOf(leaf.Constraints())
			if wants[string(w)] == nil {
				wants[string(w)], size = w, size+len(w)
			}
			if all := bytes.Equal(w, everything); all || len(wants) > mostWants || size > mostWantBytes {
				return []want{everything}, all
			}
		}
	}
	return slices.SortedFunc(maps.Values(wants), func(a, b want) int { return cmp.Compare(string(a), string(b)) }), true
}

// digestsOf sums an interest up, so that its owner can tell which subscriptions it covered.
func digestsOf(interest []want) string {
	digests := make([]string, len(interest))
	for i, w := range interest {
		digests[i] = w.digest()
	}
	return strings.Join(digests, " ")
}

// beyond returns the test of whether a subscription wants more than an interest that has the digests.
func beyond(digests string) func(*core.Subscription) bool {
	known := map[string]bool{}
	for digest := range strings.FieldsSeq(digests) {
		known[digest] = true
	}
	all := known[everything.digest()]
	return func(s *core.Subscription) bool {
		return !all && slices.ContainsFunc(s.Leaves(), func(leaf *core.Leaf) bool { return !known[wantOf(leaf.Constraints()).digest()] })
	}
}

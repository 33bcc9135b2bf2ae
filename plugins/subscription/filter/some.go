package filter

import (
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Each constraint repeats the array's name, and a dispatcher needs only a few.
const mostOffered, longestOffered = 32, 1 << 10

var some = core.Predicate{
	Tag:     "some",
	Doc:     "Holds when one element of an array satisfies all the predicates inside.",
	Example: `<filter><some name="items"><EQ name="sku" value="A7"/><GT name="quantity" value="10"/></some></filter>`,
	Params: core.Params{core.String("name").Required().
		Doc("The array. Inside, a name is relative to the element (sku) or full (items.sku), and a dot alone is the element itself.")},
	Children: core.Conditions,
	New: func(b *core.Build) (core.Condition, error) {
		s := &search{build: budgetOf(b), array: b.String("name")}
		var result core.Condition
		for i, inner := range b.Conditions() {
			view := viewFor(s.array, b.Rest()[i])
			s.tests = append(s.tests, elementTest{view, inner.Holds, inner.Against})
			result.Refs = append(result.Refs, inner.Refs...)
			for _, c := range inner.Constraints {
				if len(result.Constraints) == mostOffered || len(s.array)+len(c.Name) > longestOffered {
					break
				}
				if name, known := view.fullName(s.array, c.Name); known {
					result.Constraints = append(result.Constraints, core.Constraint{Op: c.Op, Name: name, Values: c.Values})
				}
			}
		}
		if len(result.Refs) > 0 {
			result.Against = s.finds
		} else {
			result.Holds = func(e *core.Event) bool { return s.finds(e, core.Match{}) }
		}
		return result, nil
	},
}

// view says how an element is shown to a predicate, which can only test events.
type view uint8

const (
	relative   view = iota // the element's fields are the event's
	full                   // the element is the array's only one
	itself                 // the element is the attribute "."
	sameName               // the array's own name: full for a scalar, relative for a record
	wholeEvent             // the predicate tests the envelope or the body, which no element has
)

func viewFor(array string, predicate *core.Element) view {
	name, given := predicate.Attr("name")
	if child := predicate.Child("name"); child != nil {
		name = child.Text
	} else if !given {
		name = predicate.Text
	}
	switch {
	case predicate.Is("topic"), predicate.Is("xpath"), namesEnvelope(name):
		return wholeEvent
	case name == ".":
		return itself
	case name == array:
		return sameName
	case strings.HasPrefix(name, array) && name[len(array)] == '.':
		return full
	}
	return relative
}

// namesEnvelope tells @topic from an element's own attribute, such as @type.
func namesEnvelope(name string) bool {
	complete := core.Event{ID: "-", Time: time.Unix(1, 0), Topic: "-", Recipient: "-", Publisher: "-", ContentType: "-"}
	return complete.Has(name) || strings.HasPrefix(name, "@topic.")
}

// fullName returns the name by which the whole event has the values that the view has under a name.
func (v view) fullName(array, name string) (_ string, known bool) {
	switch {
	case v == wholeEvent:
		return name, true
	case v == sameName, namesEnvelope(name):
		return "", false
	case v == relative:
		return array + "." + name, true
	case v == itself && name == ".":
		return array, true
	case v == itself:
		rest, below := strings.CutPrefix(name, "..")
		return array + "." + rest, below
	}
	return name, true
}

type elementTest struct {
	view    view
	holds   func(*core.Event) bool
	against func(*core.Event, core.Match) bool
}

// search is one <some>. The broker calls a subscription's code from one goroutine at a time, so it can reuse
// the event that shows each element.
type search struct {
	build *core.Build
	array string
	tests []elementTest
	shown core.Event
	field [1]core.Field
}

func (s *search) finds(e *core.Event, run core.Match) bool {
	found := anyElement(core.RecordValue(e.Fields...), s.array, func(element core.Value) bool {
		for _, t := range s.tests {
			s.build.Spend(1 + len(element.Fields()))
			shown := s.show(e, element, t.view)
			if t.against != nil && !t.against(shown, run) || t.against == nil && !t.holds(shown) {
				return false
			}
		}
		return true
	})
	s.shown, s.field[0] = core.Event{}, core.Field{}
	return found
}

func (s *search) show(e *core.Event, element core.Value, v view) *core.Event {
	switch {
	case v == wholeEvent:
		return e
	case v == relative, v == sameName && !element.Present():
		s.shown = core.Event{Fields: element.Fields()}
	case v == itself:
		s.shown, s.field[0] = core.Event{Fields: s.field[:]}, core.Field{Name: ".", Value: element}
	default:
		s.shown, s.field[0] = core.Event{Fields: s.field[:]}, core.Field{Name: s.array, Value: element}
	}
	return &s.shown
}

// anyElement is [core.Event.Any] for records as well as scalars. The empty path is v itself.
func anyElement(v core.Value, path string, test func(core.Value) bool) bool {
	for _, item := range v.Items() {
		if anyElement(item, path, test) {
			return true
		}
	}
	if path == "" {
		return (v.Present() || v.Type() == core.TypeRecord) && test(v)
	}
	for _, f := range v.Fields() {
		rest, ok := strings.CutPrefix(path, f.Name)
		if ok && (rest == "" || len(rest) > 1 && rest[0] == '.') && anyElement(f.Value, strings.TrimPrefix(rest, "."), test) {
			return true
		}
	}
	return false
}

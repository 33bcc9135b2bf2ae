//go:build wasm

package guest

import "unsafe"

// Component is a [Predicate], [Operator], [InputFilter] or [OutputFilter].
type Component interface {
	describe(d *document)
	start() (running, error)
}

var declared []Component

// Declare adds components to the module. Call it from init.
func Declare(components ...Component) { declared = append(declared, components...) }

// Predicate is a tag that tests one event. An error from New refuses the subscription.
type Predicate struct {
	Tag, Doc, Example string
	Params            Params
	Standalone        bool // may also stand where an operator does, as a leaf
	New               func(a Args) (Condition, error)
}

// Condition is the running form of a [Predicate]. It must depend on the event alone, because it is spared
// the events that cannot match.
type Condition func(e Event) bool

// Operator is a tag that makes a node of the evaluation tree. An error from New refuses the subscription.
type Operator struct {
	Tag, Doc, Example string
	Params            Params
	Children          Arity
	New               func(b *Build) (Node, error)
}

// Arity says how many operators and leaves an operator holds. It holds at least one; a Max of zero means
// that there is no upper bound.
type Arity struct{ Min, Max int }

// The usual arities.
var (
	ExactlyOne = Arity{1, 1}
	OneOrMore  = Arity{Min: 1}
	TwoOrMore  = Arity{Min: 2}
)

// Node is the running form of an [Operator]. It is called once in each step in which a child has matches,
// with those of all children in the children's order. It must not keep the slice.
type Node func(matches []Match)

// EachMatch returns a node that calls f for every match of every child.
func EachMatch(f func(m Match)) Node {
	return func(matches []Match) {
		for _, m := range matches {
			f(m)
		}
	}
}

// InputFilter sees each event before it is ordered. An error from New refuses the configuration.
type InputFilter struct {
	Name, Doc, Example string
	Params             Params
	New                func(a Args) (Admit, error)
}

// Admit returns the event, a changed copy of it, or the zero Event to drop it. An error refuses the whole
// publish.
type Admit func(e Event) (Event, error)

// OutputFilter sees the events of each notification before they are delivered. An error from New refuses
// the configuration.
type OutputFilter struct {
	Name, Doc, Example string
	Params             Params
	New                func(a Args) (Release, error)
}

// Release returns the event, a changed copy of it, or the zero Event to withhold it. On an error the
// subscriber gets a gap notice with the reason.
type Release func(to Subscriber, e Event) (Event, error)

// Subscriber is who an output filter is being called for.
type Subscriber struct{}

func subscriber() []string {
	return texts(decodeAll(ask(func(buffer unsafe.Pointer, room uint32) uint32 { return hostSubscriber(buffer, room) })))
}

// ID returns the subscription's name, or the one that it was given.
func (Subscriber) ID() string { return subscriber()[0] }

// Name returns the principal who made the subscription. It is empty for an anonymous one.
func (Subscriber) Name() string { return subscriber()[1] }

// Groups returns that principal's groups.
func (Subscriber) Groups() []string { return subscriber()[2:] }

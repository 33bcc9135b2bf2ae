//go:build wasm

package guest

import (
	"slices"
	"time"
	"unsafe"
)

// Event names an event that the service holds. It is good only until the call in which it was given
// returns: to keep one longer, use [Build.Hold].
type Event struct{ handle uint32 }

func (e Event) lookUp(name string) []byte {
	return ask(func(buffer unsafe.Pointer, room uint32) uint32 { return hostGet(e.handle, name, buffer, room) })
}

// Get returns the first value of an attribute, or the absent Value. A dotted name reaches into records;
// the envelope answers to @id, @time, @topic and so on, and the body to @body.
func (e Event) Get(name string) Value { return decodeFirst(e.lookUp(name)) }

// Values returns every value of an attribute.
func (e Event) Values(name string) []Value { return decodeAll(e.lookUp(name)) }

// Any reports whether some value of an attribute passes the test, as the built-in predicates do.
func (e Event) Any(name string, test func(Value) bool) bool {
	return slices.ContainsFunc(e.Values(name), test)
}

// Names returns the full dotted name of each attribute, in order.
func (e Event) Names() []string {
	return texts(decodeAll(ask(func(buffer unsafe.Pointer, room uint32) uint32 { return hostNames(e.handle, buffer, room) })))
}

// Arrival returns when the service ordered the event. An input filter sees events before that.
func (e Event) Arrival() time.Time { return time.Unix(0, hostArrival(e.handle)).UTC() }

// With returns a copy of e in which the attribute has just these values. Of the envelope, @topic,
// @contentType and @body may be set.
func (e Event) With(name string, values ...Value) Event {
	return Event{hostWith(e.handle, name, encode(values...))}
}

// Without returns a copy of e that lacks the attribute and everything nested under it.
func (e Event) Without(name string) Event { return e.With(name) }

// Match names one or more events, in arrival order. Like an [Event], it is good for one call.
type Match struct{ handle uint32 }

// MatchOf returns the match that holds just e.
func MatchOf(e Event) Match { return Match(e) }

// Len returns the number of events.
func (m Match) Len() int { return int(hostLength(m.handle)) }

// Event returns one of the events, counting from 0.
func (m Match) Event(i int) Event { return Event{hostEvent(m.handle, uint32(i))} }

// First returns the earliest event.
func (m Match) First() Event { return m.Event(0) }

// Last returns the latest event.
func (m Match) Last() Event { return m.Event(m.Len() - 1) }

// Child returns which of the operator's children emitted m, counting from 0, or -1 if the match was held
// or made by the operator.
func (m Match) Child() int { return int(hostChild(m.handle)) }

// Join returns one match with the events and named steps of all, each event once. It is for operators.
func Join(first Match, others ...Match) Match {
	for _, m := range others {
		first = Match{hostJoin(first.handle, m.handle)}
	}
	return first
}

package core

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"
)

// Field is a named value. A name may repeat, and the value may be a record or a list.
type Field struct {
	Name  string
	Value Value
}

// Event is an envelope, attributes and an optional body. Once published it is shared by pointer and must
// not be changed: [Event.With], [Event.Without] and [Event.Derive] make changed copies cheaply.
type Event struct {
	ID          string    // filled in by the broker when empty
	Time        time.Time // filled in by the broker when zero
	Topic       string
	Recipient   string // a queue that gets the event instead of any subscription
	Publisher   string // the name that the publisher gives itself; Origin says who it really is
	Fields      []Field
	Body        []byte
	ContentType string

	at     Point
	origin *Origin
	size   int32
	made   bool      // by an operator, and so after the event that was published in its step
	self   [1]*Event // backs the match that holds just this event, so that fan-out allocates nothing
	memos  atomic.Pointer[memoEntry]
}

// Point is a place in the broker's one order: a step, and the time of that step.
type Point struct {
	Step  uint64
	Nanos int64 // since 1970; never decreases from one step to the next
}

// Time returns the time of the step.
func (p Point) Time() time.Time { return time.Unix(0, p.Nanos).UTC() }

// Origin says where an event really came from. The broker stamps it; clients cannot.
type Origin struct {
	Principal Principal
	Node      string // the broker that first took the event
	Link      string // the transport or bridge that it came over, if any
	Hops      int    // how many injections lie between it and a publish
}

// Arrival returns the event's place in the broker's order. It is zero until the event is ordered.
func (e *Event) Arrival() Point { return e.at }

// Origin returns where the event came from. It is zero until the event is published.
func (e *Event) Origin() Origin {
	if e.origin == nil {
		return Origin{}
	}
	return *e.origin
}

// Derive returns a copy whose envelope may be changed. It shares e's attributes and body, and keeps its
// origin and place.
func (e *Event) Derive() *Event {
	return &Event{
		ID: e.ID, Time: e.Time, Topic: e.Topic, Recipient: e.Recipient, Publisher: e.Publisher,
		Fields: slices.Clip(e.Fields), Body: e.Body, ContentType: e.ContentType, at: e.at, origin: e.origin, made: e.made,
	}
}

// With returns a copy of e in which the attribute has just this value.
func (e *Event) With(name string, v Value) *Event {
	d := e.Without(name)
	d.Fields = append(d.Fields, Field{name, v})
	return d
}

// Without returns a copy of e that lacks the attribute and everything nested under it.
func (e *Event) Without(name string) *Event {
	d := e.Derive()
	d.Fields = withoutField(e.Fields, name)
	return d
}

func withoutField(fields []Field, name string) []Field {
	kept := make([]Field, 0, len(fields)+1)
	for _, f := range fields {
		if _, nested := cutSegment(f.Name, name); nested || f.Name == name {
			continue
		}
		if rest, ok := cutSegment(name, f.Name); ok {
			f.Value = withoutNested(f.Value, rest)
		}
		kept = append(kept, f)
	}
	return kept
}

func withoutNested(v Value, name string) Value {
	switch v.typ {
	case TypeRecord:
		return RecordValue(withoutField(v.Fields(), name)...)
	case TypeList:
		items := slices.Clone(v.Items())
		for i := range items {
			items[i] = withoutNested(items[i], name)
		}
		return ListValue(items...)
	}
	return v
}

// Identical reports whether two events have the same envelope, attributes and body.
func (e *Event) Identical(other *Event) bool {
	return e.ID == other.ID && e.Time.Equal(other.Time) && e.Topic == other.Topic &&
		e.Recipient == other.Recipient && e.Publisher == other.Publisher && e.ContentType == other.ContentType &&
		bytes.Equal(e.Body, other.Body) && identicalFields(e.Fields, other.Fields)
}

// Memo is something costly that is worked out from an event at most once in the usual case, such as an
// encoding or the parsed body. It is safe for concurrent use.
type Memo[T any] struct{ compute func(*Event) T }

type memoEntry struct {
	owner, value any
	next         *memoEntry
}

// NewMemo returns a memo of compute, which must depend on the event alone.
func NewMemo[T any](compute func(*Event) T) *Memo[T] { return &Memo[T]{compute} }

// Of returns the memo's value for e.
func (m *Memo[T]) Of(e *Event) T {
	first := e.memos.Load()
	for entry := first; entry != nil; entry = entry.next {
		if entry.owner == m {
			return entry.value.(T)
		}
	}
	value := m.compute(e)
	e.memos.CompareAndSwap(first, &memoEntry{m, value, first}) // losing the race only costs a second computation
	return value
}

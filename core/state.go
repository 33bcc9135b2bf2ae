package core

import (
	"iter"
	"reflect"
	"time"
)

// Table is state that a node declares to the broker, which charges it to the subscription's budget, shows
// it in traces, runs its timers, and saves it if the subscription is durable. It holds entries under keys,
// in the order in which they were put there. Past the budget, the subscription's oldest entries vanish.
//
// T may be made of booleans, numbers, strings, slices, arrays, maps, structs, pointers without cycles,
// [Value], [Match], [*Event] and [time.Time]. A method Size() int on it spares the broker measuring it.
type Table[T any] struct{ table }

// Entry is one item of a [Table].
type Entry[T any] struct {
	entry
	value T
}

// NewTable declares a table. It must be called from New.
func NewTable[T any](b *Build) *Table[T] {
	t := &Table[T]{table{node: b.node, valueType: reflect.TypeFor[T]()}}
	t.newEntry = func() *entry { return t.blank().base() }
	b.node.tables = append(b.node.tables, &t.table)
	s := b.node.subscription
	if s.store == nil {
		s.store = new(stateStore)
	}
	t.number = len(s.store.tables)
	s.store.tables = append(s.store.tables, &t.table)
	return t
}

func (t *Table[T]) blank() *Entry[T] {
	e := new(Entry[T])
	e.table, e.typed = &t.table, e
	return e
}

func typed[T any](e *entry) *Entry[T] {
	if e == nil {
		return nil
	}
	return e.typed.(*Entry[T])
}

func (e *Entry[T]) base() *entry { return &e.entry }
func (e *Entry[T]) address() any { return &e.value }

// OnDue sets what happens when an entry's deadline comes, before the node gets that step's matches. The
// entry stays unless f removes it. Without OnDue, it is removed.
func (t *Table[T]) OnDue(f func(e *Entry[T])) { t.onDue = func(e *entry) { f(typed[T](e)) } }

// Describe sets how traces show an entry. Without it they show the key and the value's fields.
func (t *Table[T]) Describe(f func(e *Entry[T]) string) {
	t.describe = func(e *entry) string { return f(typed[T](e)) }
}

// Add puts a new entry last under the key.
func (t *Table[T]) Add(key string, value T) *Entry[T] {
	e := t.blank()
	timers := &t.node.subscription.engine.timers
	timers.lastSeen++
	e.value, e.serial = value, timers.lastSeen
	e.insert(key)
	e.changed()
	return e
}

// First returns the first entry under the key, or nil.
func (t *Table[T]) First(key string) *Entry[T] { return typed[T](t.first(key)) }

// Last returns the last entry under the key, or nil.
func (t *Table[T]) Last(key string) *Entry[T] {
	if first := t.first(key); first != nil {
		return typed[T](first.previous)
	}
	return nil
}

// Under visits the entries under the key, first to last. The visitor may remove or move the one it is given.
func (t *Table[T]) Under(key string) iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for e := t.first(key); e != nil; {
			next := e.next
			if !yield(typed[T](e)) {
				return
			}
			e = next
		}
	}
}

// Due visits, oldest first, the entries whose timers are yet to fire in this step. One that is removed
// does not fire.
func (t *Table[T]) Due() iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for _, e := range t.node.due {
			if e.due && e.table == &t.table && !yield(typed[T](e)) {
				return
			}
		}
	}
}

// Key returns the key that the entry is under.
func (e *Entry[T]) Key() string { return e.key }

// Get returns the value. A change to anything that it points to counts only once Set is called.
func (e *Entry[T]) Get() T { return e.value }

// Set replaces the value.
func (e *Entry[T]) Set(value T) {
	e.value = value
	e.changed()
}

// Move puts the entry last under another key. It keeps its age and its deadline.
func (e *Entry[T]) Move(key string) {
	if !e.removed {
		e.unlink()
		e.link(key)
		e.changed()
	}
}

// Remove takes the entry out of the table.
func (e *Entry[T]) Remove() { e.remove() }

// SetDeadline sets the entry's timer for d after a point, in place of any that it had.
func (e *Entry[T]) SetDeadline(from Point, d time.Duration) {
	if !e.removed {
		e.deadline, e.timed, e.due = addSaturating(from.Nanos, int64(d)), true, false
		e.table.node.subscription.engine.timers.set(&e.entry)
		e.markUnsaved()
	}
}

// Cell is a single value of declared state, with all that [Table] says of entries.
type Cell[T any] struct{ table *Table[T] }

// State declares a value that is at first T's zero. It must be called from New.
func State[T any](b *Build) Cell[T] { return Cell[T]{NewTable[T](b)} }

// Get returns the value.
func (c Cell[T]) Get() (value T) {
	if e := c.table.First(""); e != nil {
		return e.value
	}
	return value
}

// Set replaces the value.
func (c Cell[T]) Set(value T) {
	if e := c.table.First(""); e != nil {
		e.Set(value)
	} else {
		c.table.Add("", value)
	}
}

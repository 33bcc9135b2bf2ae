package core

import "slices"

// Constraint is something that must be true of an event for a condition to hold, in terms that an index
// can use.
//
// The built-in dispatchers know these operations, each true if any value of the attribute Name makes it so:
//
//	EQ           equals one of Values, as [Value.Equal] says
//	LT LE GT GE  compares so with Values[0], as [Value.Compare] says
//	PF SF SS     is text that has the text Values[0] as its prefix, suffix or substring
//	ANY          is present
//	TOPIC        the topic matches the pattern Values[0], which has no leading slash: a * segment is any
//	             one segment, and a final ** any number of them; Name is @topic
type Constraint struct {
	Op     string
	Name   string
	Values []Value
}

// Leaf is a place in some subscription's tree where events enter.
type Leaf struct {
	constraints []Constraint
	tests       []test
	pending     []deferredTest // the conditions that refer to other steps
	node        *node
	home        Index
	offered     uint64 // the last step at which it was offered an event
}

// NewLeaf returns a leaf that belongs to no subscription, for testing an [Index].
func NewLeaf(constraints ...Constraint) *Leaf { return &Leaf{constraints: constraints} }

// Constraints returns what every event that satisfies the leaf meets. The caller must not change them.
func (l *Leaf) Constraints() []Constraint { return l.constraints }

// Index is the running form of a [Dispatcher]. It may use any of a leaf's constraints and ignore the
// others, since the leaf checks all of its conditions again. Each leaf goes to the one dispatcher that
// offers most of its constraints.
type Index interface {
	Add(leaf *Leaf)
	Remove(leaf *Leaf)
	// Match appends at least every leaf whose constraints e meets. Others, and repeats, only cost time.
	Match(e *Event, candidates []*Leaf) []*Leaf
}

func (g *generation) place(leaves []*Leaf) {
	for _, leaf := range leaves {
		best := -1
		for i, d := range g.dispatchers {
			if offered := countOffered(d, leaf); offered > best {
				best, leaf.home = offered, g.indexes[i]
			}
		}
		leaf.home.Add(leaf)
		for _, t := range g.transports {
			t.Want(leaf, true)
		}
	}
}

func countOffered(dispatcher *instance, leaf *Leaf) (n int) {
	offers := dispatcher.component.(Dispatcher).Offers
	for _, c := range leaf.constraints {
		if slices.Contains(offers, c.Op) {
			n++
		}
	}
	return n
}

func (g *generation) unplace(leaves []*Leaf) {
	for _, leaf := range leaves {
		leaf.home.Remove(leaf)
		for _, t := range g.transports {
			t.Want(leaf, false)
		}
	}
}

package core

import (
	"container/heap"
	"slices"
	"unique"
)

// Node is the running form of an [Operator]. It is called once in each step in which a child has matches,
// after its children, with the matches of each child. It must not keep the slices; it may keep matches.
type Node func(children [][]Match)

// EachMatch returns a node that calls f for every match of every child.
func EachMatch(f func(m Match)) Node {
	return func(children [][]Match) {
		for _, matches := range children {
			for _, m := range matches {
				f(m)
			}
		}
	}
}

// Union returns a node that emits every match of every child, and the same events only once in a step.
func Union(b *Build) Node { return b.node.union }

func (n *node) union(children [][]Match) {
	type outline struct{ first, last, length uint64 }
	const wide = 16
	if len(children) > wide && len(children) == len(n.inputs) && &children[0] == &n.inputs[0] {
		slices.Sort(n.filled)
		children = make([][]Match, 0, 4)
		for _, slot := range n.filled {
			children = append(children, n.inputs[slot])
		}
	}
	total := 0
	for _, matches := range children {
		total += len(matches)
	}
	var emitted map[outline][]Match
	if total > 1 {
		emitted = make(map[outline][]Match)
	}
	for _, matches := range children {
		for _, m := range matches {
			key := outline{m.Begin().Step, m.Last().at.Step, uint64(len(m.Events))}
			// A match that refers to other steps may yet fail, so it cannot stand for another.
			if slices.ContainsFunc(emitted[key], func(o Match) bool { return slices.EqualFunc(o.Events, m.Events, sameEvent) }) {
				continue
			}
			if total > 1 && !m.Refers() {
				emitted[key] = append(emitted[key], m)
			}
			n.emit(m)
		}
	}
}

// Condition is the running form of a [Predicate]. It must depend on the event alone, because a dispatcher
// may spare it the events that cannot match.
type Condition struct {
	Holds func(e *Event) bool
	// Constraints, if any, are true whenever the condition holds, and let a dispatcher index it.
	Constraints []Constraint

	// Refs names earlier steps that the condition depends on. Against is then given instead of Holds, and
	// finds their events with [Match.Named].
	Refs    []string
	Against func(e *Event, run Match) bool

	wording  wording
	position Position
}

// wording is how traces show a condition: the tag as written, and the attribute that it looks at.
type wording struct {
	label     string
	attribute unique.Handle[string] // many conditions look at the same few
}

func (w wording) reads() string {
	if w.attribute == (unique.Handle[string]{}) {
		return ""
	}
	return w.attribute.Value()
}

// test and deferredTest are what a leaf keeps of a condition.
type test struct {
	holds func(*Event) bool
	wording
}

type deferredTest struct {
	against func(*Event, Match) bool
	refs    []string
	wording
}

// node is a place in one subscription's tree.
type node struct {
	subscription *Subscription
	parent       *node
	slot, order  int32 // its place among its parent's children; its place in the order children first
	line, column int32
	label, as    string
	leaf         *Leaf
	*branch      // nil in a leaf, which keeps simple subscriptions small
}

// branch is the part of a node that runs an operator's code.
type branch struct {
	step      Node
	children  []*node
	inputs    [][]Match
	filled    []int32 // the inputs that have matches, so that a step costs nothing for a child that has none
	tables    []*table
	due       []*entry
	waiting   int // matches in inputs
	scheduled bool
}

func (n *node) emit(m Match) {
	s := n.subscription
	if s.ended {
		return
	}
	if n.as != "" {
		m.names = mergeNames(m.names, &binding{name: n.as, event: m.Last()})
	}
	if s.tracer != nil {
		s.tracer.record(n, m)
	}
	parent := n.parent
	if parent == nil {
		s.engine.deliver(s, m)
		return
	}
	if len(parent.inputs[n.slot]) == 0 {
		parent.filled = append(parent.filled, n.slot)
	}
	parent.inputs[n.slot] = append(parent.inputs[n.slot], m)
	parent.waiting++
	parent.schedule()
}

// schedule has the node run in this step, after any of its descendants.
func (n *node) schedule() {
	if n.scheduled {
		return
	}
	n.scheduled = true
	s := n.subscription
	s.activate()
	heap.Push(&s.ready, n)
}

// agenda is a heap of the nodes that are to run in this step, children first.
type agenda []*node

func (a *agenda) Len() int           { return len(*a) }
func (a *agenda) Less(i, j int) bool { return (*a)[i].order < (*a)[j].order }
func (a *agenda) Swap(i, j int)      { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *agenda) Push(n any)         { *a = append(*a, n.(*node)) }

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// run fires the node's timers, then gives it its children's matches.
func (n *node) run() {
	n.scheduled = false
	if t := n.subscription.tracer; t != nil && len(n.due) > 0 {
		t.fired = true
	}
	for _, due := range n.due {
		due.fire()
	}
	clear(n.due)
	n.due = n.due[:0]
	if n.waiting == 0 {
		return
	}
	n.subscription.spend(len(n.inputs)/childrenPerUnit + n.waiting*costOfMatch)
	n.waiting = 0
	n.step(n.inputs)
	for _, slot := range n.filled {
		clear(n.inputs[slot])
		n.inputs[slot] = n.inputs[slot][:0]
	}
	n.filled = n.filled[:0]
}

func (n *node) walk(visit func(*node)) {
	if n.branch != nil {
		for _, child := range n.children {
			child.walk(visit)
		}
	}
	visit(n)
}

package core

import (
	"math"
	"reflect"
)

// table is the part of a [Table] that does not depend on its type.
type table struct {
	node      *node
	number    int // among the subscription's tables
	keys      map[string]*entry
	count     int
	valueType reflect.Type
	newEntry  func() *entry
	onDue     func(*entry)
	describe  func(*entry) string
}

// entry is the part of an [Entry] that does not depend on its type. It is in two lists: its key's, where
// the first entry's previous is the last, and its subscription's, by age.
type entry struct {
	table          *table
	typed          interface{ address() any }
	key            string
	previous, next *entry
	older, newer   *entry
	serial, placed uint64 // when it was added; when it was put under its key
	deadline       int64
	heapAt         int // its place among the timers, plus one
	size           int

	timed, due, removed, unsaved bool
	unwatched                    bool // it was waiting while the broker was down
}

// stateStore is all the declared state of one subscription.
type stateStore struct {
	shape          uint64 // of a durable subscription
	tables         []*table
	oldest, newest *entry
	retained       int
	evicted        int64    // entries dropped for the budget that the subscriber has not been told of
	unsaved        []*entry // only in a durable subscription
	listed         bool     // in engine.unsaved
}

// entryOverhead is about what an entry, its place in a map and its timer occupy.
const entryOverhead = 192

func addSaturating(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

func (e *entry) insert(key string) {
	store := e.table.node.subscription.store
	if e.older = store.newest; e.older == nil {
		store.oldest = e
	} else {
		e.older.newer = e
	}
	store.newest = e
	e.table.count++
	e.link(key)
}

// first returns the first entry under a key. A trace shows the entries that a step looked up.
func (t *table) first(key string) *entry {
	first := t.keys[key]
	if tracer := t.node.subscription.tracer; tracer != nil {
		for e := first; e != nil && tracer.use(e); {
			e = e.next
		}
	}
	return first
}

func (e *entry) link(key string) {
	t := e.table
	timers := &t.node.subscription.engine.timers
	timers.lastSeen++
	e.key, e.placed = key, timers.lastSeen
	if first := t.keys[key]; first != nil {
		e.previous, first.previous.next, first.previous = first.previous, e, e
		return
	}
	if t.keys == nil {
		t.keys = map[string]*entry{}
	}
	t.keys[key], e.previous = e, e
}

func (e *entry) unlink() {
	keys := e.table.keys
	switch first := keys[e.key]; {
	case e == first && e.next == nil:
		delete(keys, e.key)
	case e == first:
		keys[e.key], e.next.previous = e.next, e.previous
	case e.next == nil:
		e.previous.next, first.previous = nil, e.previous
	default:
		e.previous.next, e.next.previous = e.next, e.previous
	}
	e.previous, e.next = nil, nil
}

// changed charges the entry's present size to the budget.
func (e *entry) changed() {
	if e.removed {
		return
	}
	s := e.table.node.subscription
	e.measure()
	if s.tracer != nil {
		s.tracer.use(e)
	}
	if s.store.retained > s.budget {
		s.activate()
	}
	e.markUnsaved()
}

func (e *entry) measure() {
	size := entryOverhead + len(e.key) + int(e.table.valueType.Size())
	if sized, ok := e.typed.address().(interface{ Size() int }); ok {
		size += sized.Size()
	} else {
		size += heapSize(e.reflected(), 0)
	}
	e.table.node.subscription.store.retained += size - e.size
	e.size = size
}

func (e *entry) reflected() reflect.Value { return reflect.ValueOf(e.typed.address()).Elem() }

func (e *entry) markUnsaved() {
	if s := e.table.node.subscription; s.durable && !e.unsaved {
		e.unsaved = true
		s.store.unsaved = append(s.store.unsaved, e)
		s.listUnsaved()
	}
}

func (s *Subscription) listUnsaved() {
	if !s.store.listed {
		s.store.listed = true
		s.engine.unsaved = append(s.engine.unsaved, s)
	}
}

func (e *entry) remove() {
	if e.removed {
		return
	}
	s := e.table.node.subscription
	e.unlink()
	s.engine.timers.cancel(e)
	if e.older == nil {
		s.store.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		s.store.newest = e.older
	} else {
		e.newer.older = e.older
	}
	s.store.retained -= e.size
	e.table.count--
	e.older, e.newer, e.removed, e.due = nil, nil, true, false
	e.markUnsaved()
}

func (t *table) removeAll() {
	for key := range t.keys {
		for t.keys[key] != nil {
			t.keys[key].remove()
		}
	}
	t.keys = nil // ranging over a map costs what it once held
}

// fire runs the entry's timer, unless an earlier timer of this step has removed it or set it again.
func (e *entry) fire() {
	if !e.due {
		return
	}
	e.due, e.timed = false, false
	if e.table.onDue == nil {
		e.remove()
		return
	}
	e.markUnsaved()
	en := e.table.node.subscription.engine
	defer func(was bool) { en.unobserved = was }(en.unobserved)
	en.unobserved, e.unwatched = en.unobserved || e.unwatched || e.table.node.subscription.inOutage(), false
	e.table.onDue(e)
}

func (s *Subscription) keepToBudget() {
	for s.store != nil && s.store.retained > s.budget {
		s.store.oldest.remove()
		s.store.evicted++
		s.engine.counts.evicted++
		s.listUnsaved()
	}
}

func (en *engine) reportEvictions(s *Subscription) {
	lost := s.store.evicted
	s.store.evicted = 0
	en.gap(s, lost, "the oldest state, such as partial matches, was dropped to keep to the subscription's memory budget of "+
		FormatSize(s.budget)+" (<subscription memory>, up to <limits memory>)")
}

// clear forgets all entries without saving that.
func (store *stateStore) clear(timers *timers) {
	for e := store.oldest; e != nil; e = e.newer {
		timers.cancel(e)
		e.removed, e.due = true, false
	}
	for _, t := range store.tables {
		t.keys, t.count = nil, 0
	}
	store.oldest, store.newest, store.retained, store.unsaved = nil, nil, 0, nil
}

package content

import (
	"cmp"
	"slices"
	"sort"

	"github.com/espalier-pubsub/espalier/core"
)

// interval includes both ends. Its low may be above its high, which only an extent round both can meet.
type interval[K cmp.Ordered] struct{ low, high K }

func (i interval[K]) within(other interval[K]) interval[K] {
	return interval[K]{max(i.low, other.low), min(i.high, other.high)}
}

func (i interval[K]) stretched(to K, begun bool) interval[K] {
	if !begun {
		return interval[K]{to, to}
	}
	return interval[K]{min(i.low, to), max(i.high, to)}
}

// intervalTree is a B+ tree of intervals, ordered by their low and then their high ends. Each slot of an inner
// page spans all of the page below it, so a search skips the pages that end before its extent.
type intervalTree[K cmp.Ordered] struct {
	slots []slot[K]
	pages []intervalTree[K] // one for each slot, or none in the lowest pages
}

type slot[K cmp.Ordered] struct {
	interval[K]
	node *node
}

const pageSlots = 32

func (t *intervalTree[K]) empty() bool { return len(t.slots) == 0 }

func (t *intervalTree[K]) match(extent interval[K], event *reading, candidates []*core.Leaf) []*core.Leaf {
	for i := range t.slots {
		switch s := &t.slots[i]; {
		case s.low > extent.high:
			return candidates
		case s.high < extent.low:
		case s.node != nil:
			candidates = s.node.match(event, candidates)
		default:
			candidates = t.pages[i].match(extent, event, candidates)
		}
	}
	return candidates
}

// first returns the first interval under a slot.
func (t *intervalTree[K]) first(i int) interval[K] {
	if t.slots[i].node != nil {
		return t.slots[i].interval
	}
	return t.pages[i].first(0)
}

// locate returns the last slot that does not begin after the key, or -1.
func (t *intervalTree[K]) locate(key interval[K]) int {
	return sort.Search(len(t.slots), func(i int) bool {
		return t.slots[i].low > key.low || t.slots[i].low == key.low && t.first(i).high > key.high
	}) - 1
}

func (t *intervalTree[K]) summary() slot[K] {
	span := t.slots[0].interval
	for i := range t.slots {
		span.high = max(span.high, t.slots[i].high)
	}
	return slot[K]{interval: span}
}

// nodeFor returns the node under the key, which it adds if need be.
func (t *intervalTree[K]) nodeFor(key interval[K]) *node {
	n := t.insert(key)
	if len(t.slots) >= pageSlots {
		*t = intervalTree[K]{make([]slot[K], 1), []intervalTree[K]{*t}}
		t.halve(0)
	}
	return n
}

func (t *intervalTree[K]) insert(key interval[K]) *node {
	i := t.locate(key)
	if len(t.pages) == 0 {
		if i < 0 || t.slots[i].interval != key {
			i++
			t.slots = slices.Insert(t.slots, i, slot[K]{key, new(node)})
		}
		return t.slots[i].node
	}
	i = max(i, 0)
	n := t.pages[i].insert(key)
	t.slots[i].interval = interval[K]{min(t.slots[i].low, key.low), max(t.slots[i].high, key.high)}
	if len(t.pages[i].slots) >= pageSlots {
		t.halve(i)
	}
	return n
}

func (t *intervalTree[K]) halve(i int) {
	full := t.pages[i]
	half, halfOfPages := len(full.slots)/2, len(full.pages)/2
	left := intervalTree[K]{slices.Clone(full.slots[:half]), slices.Clone(full.pages[:halfOfPages])}
	right := intervalTree[K]{slices.Clone(full.slots[half:]), slices.Clone(full.pages[halfOfPages:])}
	t.slots = slices.Replace(t.slots, i, i+1, left.summary(), right.summary())
	t.pages = slices.Replace(t.pages, i, i+1, left, right)
}

// prune visits the node under the key, if there is one, and drops it if it is empty afterwards. Pages go only
// when they are empty, which leaves the tree no deeper than it was at its largest.
func (t *intervalTree[K]) prune(key interval[K], visit func(*node)) {
	i := t.locate(key)
	switch {
	case i < 0:
	case len(t.pages) > 0:
		if t.pages[i].prune(key, visit); t.pages[i].empty() {
			t.slots, t.pages = slices.Delete(t.slots, i, i+1), slices.Delete(t.pages, i, i+1)
		} else {
			t.slots[i] = t.pages[i].summary()
		}
	case t.slots[i].interval == key:
		if visit(t.slots[i].node); t.slots[i].node.empty() {
			t.slots = slices.Delete(t.slots, i, i+1)
		}
	}
}

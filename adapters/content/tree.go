package content

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

const (
	bucketSize = 8  // entries that a node holds before it is split
	fewTokens  = 64 // that are looked up without asking whether the node has fewer branches
)

// node holds leaves whose demands on the way to it an event has met.
type node struct {
	bucket   []entry
	branches *branches // once set, the bucket holds only leaves with no demand left to follow
}

type branches struct {
	byToken  map[token]*node
	families uint64 // the familyBit of every token that byToken has had
	byRange  map[*attribute]*rangeBranches
	places   map[*core.Leaf]int // in the node's bucket, which has no limit any more
}

func (n *node) empty() bool { return len(n.bucket) == 0 && n.branches == nil }

func (n *node) match(event *reading, candidates []*core.Leaf) []*core.Leaf {
	for i := range n.bucket {
		if e := &n.bucket[i]; e.mayHold(event) {
			candidates = append(candidates, e.leaf)
		}
	}
	b := n.branches
	if b == nil {
		return candidates
	}
	b.under(event.tokens, func(_ token, child *node) { candidates = child.match(event, candidates) })
	if len(b.byRange) > 0 {
		for _, a := range event.ranged {
			if ranges := b.byRange[a]; ranges != nil {
				candidates = ranges.match(&a.extent, event, candidates)
			}
		}
	}
	return candidates
}

// under visits the children under a set of tokens, which must be sorted if it has more than fewTokens.
func (b *branches) under(tokens []token, visit func(token, *node)) {
	if len(tokens) > max(fewTokens, len(b.byToken)) {
		for t, child := range b.byToken {
			if _, found := slices.BinarySearch(tokens, t); found {
				visit(t, child)
			}
		}
		return
	}
	for _, t := range tokens {
		if b.families&t.familyBit() == 0 {
			continue
		}
		if child := b.byToken[t]; child != nil {
			visit(t, child)
		}
	}
}

func (x *index) insert(n *node, leaf *core.Leaf, demands []demand, followed demandSet) {
	if n.branches == nil && len(n.bucket) >= bucketSize {
		waiting := n.bucket
		n.bucket, n.branches = nil, new(branches)
		for _, e := range waiting {
			x.insert(n, e.leaf, x.demandsOf(e.leaf), e.followed)
		}
	}
	if b := n.branches; b != nil {
		if next := nextBranch(demands, followed); next >= 0 {
			b.grow(&demands[next], func(child *node) { x.insert(child, leaf, demands, followed.with(next)) })
			return
		}
		if b.places == nil {
			b.places = map[*core.Leaf]int{}
		}
		b.places[leaf] = len(n.bucket)
	}
	n.bucket = append(n.bucket, newEntry(leaf, demands, followed))
}

// grow visits the children under a demand, making those that are missing.
func (b *branches) grow(d *demand, visit func(*node)) {
	if d.family == nil {
		childOf(&b.byRange, d.attribute).grow(&d.bounds, visit)
	}
	for _, t := range d.tokens {
		b.families |= t.familyBit()
		visit(childOf(&b.byToken, t))
	}
}

func childOf[K comparable, V any](children *map[K]*V, key K) *V {
	child := (*children)[key]
	if child == nil {
		if child = new(V); *children == nil {
			*children = map[K]*V{}
		}
		(*children)[key] = child
	}
	return child
}

// remove looks under all of the leaf's demands, as an event would, so that the index need not remember which
// of them the leaf followed.
func (n *node) remove(leaf *core.Leaf, demands []demand, tokens []token) {
	b := n.branches
	if b == nil {
		n.bucket = slices.DeleteFunc(n.bucket, func(e entry) bool { return e.leaf == leaf })
		return
	}
	if i, here := b.places[leaf]; here {
		last := len(n.bucket) - 1
		n.bucket[i], b.places[n.bucket[last].leaf] = n.bucket[last], i
		n.bucket = slices.Delete(n.bucket, last, last+1)
		delete(b.places, leaf)
	} else {
		b.remove(leaf, demands, tokens)
	}
	if len(n.bucket) == 0 && len(b.byToken) == 0 && len(b.byRange) == 0 {
		*n = node{}
	}
}

func (b *branches) remove(leaf *core.Leaf, demands []demand, tokens []token) {
	b.under(tokens, func(t token, child *node) {
		if child.remove(leaf, demands, tokens); child.empty() {
			delete(b.byToken, t)
		}
	})
	for i := range demands {
		d := &demands[i]
		if ranges := b.byRange[d.attribute]; d.family == nil && ranges != nil {
			if ranges.prune(&d.bounds, func(child *node) { child.remove(leaf, demands, tokens) }); ranges.empty() {
				delete(b.byRange, d.attribute)
			}
		}
	}
}

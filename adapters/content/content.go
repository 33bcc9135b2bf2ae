// Package content is the dispatcher that finds subscriptions by what they ask of attributes and topics.
//
// Each constraint becomes a demand: that the event yield one of some tokens, or that an attribute reach into
// a range. A token is a hash of an attribute's name with a value, or with a prefix, suffix or piece of one;
// a topic pattern demands the tokens of its segments. An event is read once, into its tokens and the extent
// of each attribute that has ranges.
//
// Leaves wait in the buckets of a tree. A bucket that overflows is split: each of its leaves moves down along
// its most selective demand, through a hash table for tokens or an interval tree for ranges. Matching follows
// only the branches that the event meets, so its cost follows the matches and not the subscriptions. A leaf
// checks its conditions again, so a collision or a rounded bound costs time and never changes the result.
package content

import "github.com/espalier-pubsub/espalier/core"

// Dispatcher is the dispatcher "content".
var Dispatcher = core.Dispatcher{
	Name:       "content",
	Doc:        "Finds subscriptions through an index of their equalities, ranges, prefixes, suffixes, substrings and topics.",
	Example:    `<dispatcher use="content"/>`,
	Offers:     []string{"EQ", "LT", "LE", "GT", "GE", "PF", "SF", "SS", "ANY", "TOPIC"},
	Guarantees: core.TotalOrder | core.IntactContent,
	New:        func(*core.Setup) (core.Index, error) { return newIndex(), nil },
}

// index is called by one goroutine at a time, so it reads every event into the same place.
type index struct {
	root       node
	vocabulary vocabulary
	reading    reading
	// long holds the demands of leaves with many or long values, which would be slow to work out again at each split.
	long map[*core.Leaf][]demand
}

func newIndex() *index {
	return &index{vocabulary: vocabulary{attributes: map[string]*attribute{}}, long: map[*core.Leaf][]demand{}}
}

func (x *index) demandsOf(leaf *core.Leaf) []demand {
	if demands, kept := x.long[leaf]; kept {
		return demands
	}
	return x.vocabulary.translate(leaf.Constraints())
}

func isLong(leaf *core.Leaf) bool {
	const bytesPerValue, longestShort = 64, 4096
	size := 0
	for _, c := range leaf.Constraints() {
		size += len(c.Name) + bytesPerValue
		for _, v := range c.Values {
			size += len(v.String()) + bytesPerValue
		}
	}
	return size > longestShort
}

func (x *index) Add(leaf *core.Leaf) {
	demands := x.demandsOf(leaf)
	if isLong(leaf) {
		x.long[leaf] = demands
	}
	for i := range demands {
		demands[i].retain()
	}
	x.insert(&x.root, leaf, demands, 0)
}

func (x *index) Remove(leaf *core.Leaf) {
	demands := x.demandsOf(leaf)
	x.root.remove(leaf, demands, allTokens(demands))
	for i := range demands {
		x.vocabulary.release(&demands[i])
	}
	delete(x.long, leaf)
}

func (x *index) Match(e *core.Event, candidates []*core.Leaf) []*core.Leaf {
	if x.root.branches == nil { // so few leaves test an event faster than it can be read
		for i := range x.root.bucket {
			candidates = append(candidates, x.root.bucket[i].leaf)
		}
		return candidates
	}
	x.reading.read(e, &x.vocabulary)
	candidates = x.root.match(&x.reading, candidates)
	x.reading.clear()
	return candidates
}

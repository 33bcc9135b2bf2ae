package content

import "github.com/espalier-pubsub/espalier/core"

// entry is a leaf in a bucket. It carries a rough form of the best demands that did not lead to the bucket, so
// that most leaves which fail are passed over without a visit to their memory.
type entry struct {
	leaf      *core.Leaf
	followed  demandSet
	marks     [2]mark
	ranged    *attribute // if set, its extent must reach from low to high
	low, high float32
}

func newEntry(leaf *core.Leaf, demands []demand, followed demandSet) entry {
	e, taken := entry{leaf: leaf, followed: followed}, followed
	for m := range e.marks {
		if i := best(demands, taken, func(d *demand) bool { return len(d.tokens) == 1 }); i >= 0 {
			e.marks[m], taken = demands[i].tokens[0].mark(), taken.with(i)
		}
	}
	if i := best(demands, taken, func(d *demand) bool { return d.bounds.asNumbers }); i >= 0 {
		numbers := demands[i].bounds.numbers
		e.ranged, e.low, e.high = demands[i].attribute, float32(numbers.low), float32(numbers.high)
	}
	return e
}

func (e *entry) mayHold(event *reading) bool {
	if !event.has(e.marks[0]) || !event.has(e.marks[1]) {
		return false
	}
	if e.ranged == nil {
		return true
	}
	x := &e.ranged.extent // rounding both sides keeps their order, or makes them equal
	return x.hasWords || x.hasNumbers && float32(x.numbers.high) >= e.low && float32(x.numbers.low) <= e.high
}

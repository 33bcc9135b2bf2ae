package correlation

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// awaitedSets tells a conjunction under which sets of awaited children a key's runs may be filed. A few
// children have so few sets that all can be tried. For more, a table lists those in use under each key.
type awaitedSets struct {
	of   func(key []byte) []childSet
	c    *conjunction
	used *core.Table[setsInUse] // nil if of needs none
}

type setsInUse struct {
	sets  []childSet
	label string // the key, for traces
}

func (s setsInUse) Size() int { return 8*len(s.sets) + len(s.label) }

func newAwaitedSets(c *conjunction) *awaitedSets {
	const fewChildren = 3
	a := &awaitedSets{c: c}
	if c.single || c.count <= fewChildren {
		sets := []childSet{c.all}
		for set := childSet(1); set < c.all && !c.single; set++ {
			sets = append(sets, set)
		}
		a.of = func([]byte) []childSet { return sets }
		return a
	}
	a.used = core.NewTable[setsInUse](c.b)
	a.used.Describe(func(e *core.Entry[setsInUse]) string {
		return e.Get().label + "index of the runs by what they wait for"
	})
	a.of = func(key []byte) []childSet {
		if e := a.used.First(string(key)); e != nil {
			return e.Get().sets
		}
		return nil
	}
	return a
}

// add notes that a run was filed. The list is made anew, so that it is younger than all of its key's runs and
// the budget never drops it before them.
func (a *awaitedSets) add(key []byte, set childSet, keyed *core.Event) {
	if a.used == nil {
		return
	}
	var inUse setsInUse
	name := intern(a.used, key)
	if e := a.used.First(name); e != nil {
		inUse = e.Get()
		e.Remove()
	} else {
		inUse.label = a.c.by.Describe(keyed)
	}
	if a.c.b.Spend(len(inUse.sets)); !slices.Contains(inUse.sets, set) {
		inUse.sets = append(inUse.sets, set)
	}
	a.used.Add(name, inUse)
}

// tidy forgets the sets that no run of the key awaits any more.
func (a *awaitedSets) tidy(key []byte) {
	if a.used == nil {
		return
	}
	e := a.used.First(string(key))
	if e == nil {
		return
	}
	inUse := e.Get()
	a.c.b.Spend(visitCost * len(inUse.sets))
	inUse.sets = slices.DeleteFunc(inUse.sets, func(set childSet) bool {
		return a.c.runs.First(string(a.c.shelfOf(key, uint64(set)))) == nil
	})
	if e.Set(inUse); len(inUse.sets) == 0 {
		e.Remove()
	}
}

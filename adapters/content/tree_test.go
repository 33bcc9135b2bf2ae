package content

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func constraint(op, name string, values ...int) core.Constraint {
	c := core.Constraint{Op: op, Name: name}
	for _, n := range values {
		c.Values = append(c.Values, core.UntypedValue(strconv.Itoa(n)))
	}
	return c
}

func eventWith(v core.Value, names ...string) *core.Event {
	e := new(core.Event)
	for _, name := range names {
		e.Fields = append(e.Fields, core.Field{Name: name, Value: v})
	}
	return e
}

func TestNothingIsLeftOnceAllLeavesAreGone(t *testing.T) {
	x, random := newIndex(), rand.New(rand.NewPCG(1, 2))
	ops, names := Dispatcher.Offers, []string{"a", "b", "@id", "@topic"}
	leaves := make([]*core.Leaf, 5000)
	for i := range leaves {
		var constraints []core.Constraint
		for range []int{0, 1, 1, 2, 3, 2 * mostDemands}[random.IntN(6)] {
			values := random.Perm(50)[:[]int{1, 1, 1, 1, 2, 40}[random.IntN(6)]]
			constraints = append(constraints, constraint(ops[random.IntN(len(ops))], names[random.IntN(len(names))], values...))
		}
		leaves[i] = core.NewLeaf(constraints...)
		x.Add(leaves[i])
	}
	for _, i := range random.Perm(len(leaves)) {
		x.Remove(leaves[i])
	}
	if !reflect.DeepEqual(x.root, node{}) || len(x.long)+len(x.vocabulary.attributes)+len(x.vocabulary.envelope) > 0 {
		t.Errorf("left over: the root %+v, the vocabulary %+v and %d long leaves", x.root, x.vocabulary, len(x.long))
	}
}

// There are enough ranges for three levels of pages.
func TestRangesAreFoundWhileTheyComeAndGo(t *testing.T) {
	const count, highest = 4000, 3000
	x, random := newIndex(), rand.New(rand.NewPCG(3, 4))
	ranges, leaves := map[*core.Leaf]interval[int]{}, []*core.Leaf{}
	for step := range 2*count - bucketSize {
		if step < count {
			low := random.IntN(highest)
			r := []interval[int]{{low, low + random.IntN(30)}, {low, low + random.IntN(highest)}, {-1, low}}[random.IntN(3)]
			leaves = append(leaves, core.NewLeaf(constraint("GE", "n", r.low), constraint("LE", "n", r.high)))
			ranges[leaves[step]] = r
			x.Add(leaves[step])
		} else {
			x.Remove(leaves[step-count])
			delete(ranges, leaves[step-count])
		}
		if step%20 != 19 {
			continue
		}
		n, want := random.IntN(highest), 0
		for _, r := range ranges {
			if r.low <= n && n <= r.high {
				want++
			}
		}
		got := x.Match(eventWith(core.IntValue(int64(n)), "n"), nil)
		if len(got) != want || slices.ContainsFunc(got, func(leaf *core.Leaf) bool { return n < ranges[leaf].low || n > ranges[leaf].high }) {
			t.Fatalf("step %d: %d candidates for %d, which lies in %d ranges", step, len(got), n, want)
		}
	}
}

func (n *node) countEntries() int {
	count := len(n.bucket)
	if n.branches != nil {
		for _, child := range n.branches.byToken {
			count += child.countEntries()
		}
	}
	return count
}

func TestListsOfValuesDoNotMultiply(t *testing.T) {
	const copies, length = 20, 500
	x, values := newIndex(), rand.New(rand.NewPCG(5, 6)).Perm(length)
	for range copies {
		x.Add(core.NewLeaf(constraint("EQ", "a", values...), constraint("EQ", "b", values...), constraint("EQ", "c", values...)))
	}
	if entries := x.root.countEntries(); entries != copies*length {
		t.Errorf("%d leaves with three lists of %d values have %d entries", copies, length, entries)
	}
}

func TestRepeatedValuesFindEachLeafOnce(t *testing.T) {
	const copies = 20
	x := newIndex()
	for range copies {
		x.Add(core.NewLeaf(constraint("EQ", "a", 7), constraint("PF", "b", 7), constraint("SS", "c", 7), constraint("GE", "a", 7)))
	}
	e := eventWith(core.ListValue(slices.Repeat([]core.Value{core.UntypedValue("7")}, 10)...), "a", "b", "c")
	if got := len(x.Match(e, nil)); got != copies {
		t.Errorf("%d candidates for %d leaves", got, copies)
	}
}

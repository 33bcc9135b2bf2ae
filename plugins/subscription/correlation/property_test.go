package correlation_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
)

// dice makes random trees and traces, from few enough kinds, keys and seconds that they often collide.
type dice struct {
	*rand.Rand
	nodes int
}

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d *dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// maybe returns zero, or one time in n a number from 1 to most.
func (d *dice) maybe(n, most int) int {
	if d.oneIn(n) {
		return 1 + d.IntN(most)
	}
	return 0
}

func (d *dice) numbered(t *tree) *tree {
	d.nodes++
	t.number = d.nodes
	return t
}

// tree may refer to the named steps. Only the root is sure to be an operator.
func (d *dice) tree(depth int, root bool, steps []string) *tree {
	if depth == 0 || !root && d.oneIn(2) {
		t := &tree{tag: "filter", kinds: d.pick("A", "B", "C", "AB", "BC", "AC", "ABC")}
		if len(steps) > 0 && d.oneIn(3) {
			t.above = d.pick(steps...)
		}
		return d.numbered(t)
	}
	t := &tree{tag: d.pick("then", "then", "then", "and", "and", "and", "or", "repeat", "window", "rule"), by: d.oneIn(4)}
	add := func(n int, steps []string) {
		for range n {
			t.children = append(t.children, d.tree(depth-1, false, steps))
		}
	}
	switch t.tag {
	case "then", "and":
		d.steps(t, depth)
	case "or":
		t.by = false
		add(2, steps)
	case "repeat":
		t.min, t.within = 1+d.IntN(3), d.maybe(1, 5)*d.IntN(2)
		add(1, nil)
	case "window":
		if t.count = d.maybe(3, 3); t.count == 0 {
			t.size, t.slide = 1+d.IntN(5), d.maybe(2, 4)
		}
		add(1, nil)
	case "rule":
		t.by, t.counts = false, d.oneIn(2)
		add(3+d.IntN(2), nil)
	}
	return d.numbered(t)
}

func (d *dice) steps(t *tree, depth int) {
	t.within, t.after, t.single, t.latest = d.maybe(2, 10), d.maybe(5, 2), d.oneIn(3), d.oneIn(5)
	var named []string
	for i := range 2 + d.maybe(3, 3) {
		child := d.tree(depth-1, false, named)
		if t.tag == "then" && i > 0 && d.oneIn(4) {
			child = d.numbered(&tree{tag: "not", children: []*tree{child}})
		} else {
			named = append(named, child.name())
		}
		t.children = append(t.children, child)
	}
	if t.children[len(t.children)-1].tag == "not" && t.within == 0 {
		t.within = d.maybe(1, 6)
	}
}

func (d *dice) trace() (events []*event, script string) {
	second := 0
	for place := 1; place <= 18; place++ {
		second += d.maybe(2, 2)
		e := &event{at: moment{second, place}, kind: d.pick("A", "B", "C"), attributes: map[string]int{"v": d.IntN(5)}}
		e.shown = fmt.Sprint(e.kind, place)
		script += fmt.Sprintf("%s@%d,v=%d", e.shown, second, e.attributes["v"])
		if !d.oneIn(8) {
			e.attributes["k"] = d.IntN(2)
			script += fmt.Sprint(",k=", e.attributes["k"])
		}
		events, script = append(events, e), script+" "
	}
	return events, script
}

func (t *tree) String() string {
	var attributes string
	set := func(given bool, format string, args ...any) {
		if given {
			attributes += " " + fmt.Sprintf(format, args...)
		}
	}
	set(t.tag != "not", "as='%s'", t.name())
	set(t.within > 0, "within='%ds'", t.within)
	set(t.after > 0, "after='%ds'", t.after)
	set(t.size > 0, "size='%ds'", t.size)
	set(t.slide > 0, "slide='%ds'", t.slide)
	set(t.count > 0, "count='%d'", t.count)
	set(t.min > 0, "min='%d'", t.min)
	set(t.single, "mode='single'")
	set(t.latest, "emit='latest'")
	set(t.by, "by='k'")
	var inside []string
	for _, child := range t.children {
		inside = append(inside, child.String())
	}
	switch t.tag {
	case "filter":
		if inside = append(inside, "<RE name='kind' value='"+strings.Join(strings.Split(t.kinds, ""), "|")+"'/>"); t.above != "" {
			inside = append(inside, "<GT name='v' ref='"+t.above+".v'/>")
		}
	case "window":
		inside = append(inside, "<count as='n'/><sum name='v' as='v'/>")
	case "rule":
		last, operation := len(inside)-1, map[bool]string{true: "count", false: "record"}[t.counts]
		inside[0] = "<beginGuard>" + inside[0] + "</beginGuard>"
		inside[last] = "<action operation='" + operation + "'/><endGuard>" + inside[last] + "</endGuard>"
	}
	return "<" + t.tag + attributes + ">" + strings.Join(inside, "") + "</" + t.tag + ">"
}

// agreesWithNaive checks the tree and the trace of one seed, and reports whether anything was to be emitted.
func agreesWithNaive(t *testing.T, seed uint64, run func(operatortest.Case, operatortest.T) []core.Notification) bool {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, 3))}
	root := d.tree(1+d.IntN(3), true, nil)
	events, script := d.trace()
	expected := root.matches(events)
	var want []string
	for _, m := range expected {
		var words []string
		for _, e := range m.events {
			words = append(words, e.shown)
		}
		want = append(want, strings.Join(words, " "))
	}
	got := operatortest.Show(run(given(root.String(), script), t))
	// The order within one step is left open.
	for from, to := 0, 0; from < len(want) && len(got) == len(want); from = to {
		for to < len(want) && expected[to].end == expected[from].end {
			to++
		}
		slices.Sort(got[from:to])
		slices.Sort(want[from:to])
	}
	if !slices.Equal(got, want) {
		t.Fatalf("seed %d\n%s\n%s\ngot  %q\nwant %q", seed, root, script, got, want)
	}
	return len(want) > 0
}

func TestRandomTreesAgreeWithTheNaiveEvaluator(t *testing.T) {
	for _, way := range []struct {
		name  string
		trees uint64
		run   func(operatortest.Case, operatortest.T) []core.Notification
	}{
		{"replay", 4000, operatortest.Case.Replay}, {"live", 1000, operatortest.Case.Live}, {"restarting", 300, operatortest.Case.Restarting},
	} {
		t.Run(way.name, func(t *testing.T) {
			trees, fruitful := way.trees, uint64(0)
			if testing.Short() {
				trees /= 10
			}
			for seed := range trees {
				if agreesWithNaive(t, seed, way.run) {
					fruitful++
				}
			}
			if t.Logf("%d of %d trees emitted something", fruitful, trees); fruitful < trees/2 {
				t.Error("too few trees emit anything for the comparison to mean much")
			}
		})
	}
}

func FuzzTreesAgreeWithTheNaiveEvaluator(f *testing.F) {
	f.Add(uint64(1 << 40))
	f.Fuzz(func(t *testing.T, seed uint64) { agreesWithNaive(t, seed, operatortest.Case.Replay) })
}

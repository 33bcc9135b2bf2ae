package correlation

import (
	"slices"
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
)

// And is the operator <and>.
var And = core.Operator{
	Tag: "and",
	Doc: "Emits one match of each child, in any order, with no event in common.",
	Example: `<and by="room" within="30s" mode="single"><filter><EQ name="smoke" value="true"/></filter>` +
		`<filter><GT name="celsius" value="60"/></filter></and>`,
	Params:   runParams,
	Children: core.OneOrMore,
	Refs:     core.RefsResolved,
	New:      func(b *core.Build) (core.Node, error) { return readConjunction(b, b.String("mode") == "single") },
}

// Conjunction returns the node of a plain <and mode="single">, for another operator that means the same.
func Conjunction(b *core.Build) (core.Node, error) { return newConjunction(runner{b: b, single: true}) }

// conjunction runs and. A run holds pieces, and leaves open which child each stands for until it is complete.
type conjunction struct {
	runner
	count int // of children
	all   childSet
	runs  *core.Table[unorderedRun]
	sets  *awaitedSets
}

type unorderedRun struct {
	pieces     []piece
	begin, end core.Point
	awaited    childSet // the children whose match could be one more piece
	started    start
}

func (r unorderedRun) Size() (size int) {
	for _, p := range r.pieces {
		size += p.size()
	}
	return size
}

func readConjunction(b *core.Build, single bool) (core.Node, error) {
	common, err := newRunner(b, single)
	if err != nil {
		return nil, err
	}
	return newConjunction(common)
}

func newConjunction(common runner) (core.Node, error) {
	count := len(common.b.Children())
	if tag := common.b.Element(); count > mostChildren {
		return nil, tag.Position.Errorf(core.CodeBadStructure, "<%s> joins at most %d children, but has %d: nest some of them", tag.Name, mostChildren, count)
	}
	c := &conjunction{runner: common, count: count, all: firstChildren(count), runs: core.NewTable[unorderedRun](common.b)}
	c.sets = newAwaitedSets(c)
	c.runs.OnDue(func(e *core.Entry[unorderedRun]) {
		e.Remove()
		c.keys, _ = c.by.AppendKey(c.keys[:0], e.Get().pieces[0].events().Last())
		c.sets.tidy(c.keys)
	})
	c.runs.Describe(c.describe)
	return c.node(c.handle), nil
}

// handle offers the step's pieces one after another. Those that end on one event overlap, so a run takes only
// the first that it can; those that timers emit together may all go into one run.
func (c *conjunction) handle(key []byte, offers []offer) {
	for rank := 0; len(offers) > 0; rank++ {
		n := leading(offers, func(o *offer) bool { return o.Compare(offers[0].Match) == 0 })
		p := newPiece(offers[:n])
		offers = offers[n:]
		if !c.inTime(p.events().Begin()) {
			continue
		}
		for _, awaited := range c.sets.of(key) {
			if awaited&p.fits != 0 {
				c.advance(key, awaited, p)
			}
		}
		if !c.single || len(c.finished) == 0 && c.runs.First(string(key)) == nil {
			c.take(key, nil, unorderedRun{begin: p.events().Begin(), started: start{c.b.Now().Step, rank}}, p)
		}
	}
	c.sets.tidy(key)
}

func (c *conjunction) advance(key []byte, awaited childSet, p piece) {
	first := c.runs.First(string(c.shelfOf(key, uint64(awaited))))
	if first == nil {
		return
	}
	m := p.events()
	for e := range c.runs.Under(first.Key()) {
		run := e.Get()
		if c.after > 0 && !elapsed(run.end, m.Begin(), c.after) {
			return
		}
		c.b.Spend(visitCost * len(run.pieces))
		if run.awaited&p.fits != 0 && !slices.ContainsFunc(run.pieces, func(q piece) bool { return q.events().Overlaps(m) }) {
			c.take(key, e, run, p)
		}
	}
}

// take adds a piece to a run, unless references forbid it. The entry is nil for a new run.
func (c *conjunction) take(key []byte, e *core.Entry[unorderedRun], run unorderedRun, p piece) {
	run.pieces, run.end = append(slices.Clip(run.pieces), p), c.b.Now()
	complete := len(run.pieces) == c.count
	if complete || slices.ContainsFunc(run.pieces, piece.refers) {
		matches := assign(c.b, run.pieces, c.count)
		if matches == nil {
			return
		}
		if complete {
			if c.finish(core.Join(matches...), run.started); e != nil {
				e.Remove()
			}
			return
		}
	}
	begin := p.events().Begin()
	movesBegin := e == nil || begin.Step < run.begin.Step
	if movesBegin {
		run.begin = begin
	}
	run.awaited = awaitedBy(c.b, run.pieces, c.all)
	if shelf := intern(c.runs, c.shelfOf(key, uint64(run.awaited))); e == nil {
		e = c.runs.Add(shelf, run)
	} else {
		e.Set(run)
		e.Move(shelf)
	}
	c.sets.add(key, run.awaited, p.events().Last())
	if movesBegin && c.within > 0 {
		e.SetDeadline(begin, c.within)
	}
}

func (c *conjunction) describe(e *core.Entry[unorderedRun]) string {
	run := e.Get()
	var matches []core.Match
	for _, p := range run.pieces {
		matches = append(matches, p.events())
	}
	held := core.Join(matches...)
	return c.by.Describe(held.Last()) + "holds " + ListEvents(held) +
		", covers " + strconv.Itoa(len(run.pieces)) + " of " + strconv.Itoa(c.count) +
		" steps, waits for " + listSteps(c.b, run.awaited.members()) + c.describeAfter(run.end)
}

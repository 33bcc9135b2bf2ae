package correlation

import (
	"cmp"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// Then is the operator <then>.
var Then = core.Operator{
	Tag: "then",
	Doc: "Emits one match of each child, in order, whatever comes in between.",
	Example: `<then by="symbol" within="1m"><filter as="a"><ANY name="price"/></filter>` +
		`<filter><GT name="price" ref="a.price"/></filter></then>`,
	Params:   runParams,
	Children: core.OneOrMore,
	Refs:     core.RefsResolved,
	New:      func(b *core.Build) (core.Node, error) { return newSuccession(b, b.String("mode") == "single") },
}

// Sequence is the operator <sequence>.
var Sequence = core.Operator{
	Tag: "sequence",
	Doc: `Is the same as <then mode="single">.`,
	Example: `<sequence><filter><EQ name="door" value="open"/></filter>` +
		`<filter><EQ name="door" value="shut"/></filter></sequence>`,
	Params:   singleRunParams,
	Children: core.OneOrMore,
	Refs:     core.RefsResolved,
	New:      func(b *core.Build) (core.Node, error) { return newSuccession(b, true) },
}

// Not is the operator <not>. It only marks a step: [Then] and [Sequence] give it its meaning.
var Not = core.Operator{
	Tag: "not",
	Doc: "Is a step of <then> whose match ends the run; as the last step, it has the run emitted when its time is up.",
	Example: `<then by="order" within="10m"><filter><EQ name="state" value="placed"/></filter>` +
		`<not><filter><EQ name="state" value="paid"/></filter></not></then>`,
	Children: core.ExactlyOne,
	Inside:   []string{"then", "sequence", "pattern"},
	Refs:     core.RefsPassed,
	New:      func(b *core.Build) (core.Node, error) { return core.EachMatch(b.Emit), nil },
}

// succession runs then and sequence. Its children fall into stages: each is one step to take, with the <not>
// steps that stand before it. A last stage of only <not> steps is completed by the run's timer.
type succession struct {
	runner
	roles         []role // of each child
	lastStage     int
	endsInSilence bool
	inLockstep    bool // runs at one stage take the same events, so with emit="latest" only one can be emitted
	runs          *core.Table[orderedRun]
}

type role struct {
	stage   int
	forbids bool
}

type orderedRun struct {
	taken   core.Match
	stage   int // the one that it waits at
	started start
}

func (r orderedRun) Size() int { return r.taken.Size() }

func newSuccession(b *core.Build, single bool) (core.Node, error) {
	common, err := newRunner(b, single)
	if err != nil {
		return nil, err
	}
	s := &succession{runner: common, runs: core.NewTable[orderedRun](b)}
	stage, alike := 0, s.after == 0
	for i, child := range b.Children() {
		s.lastStage, s.endsInSilence = stage, child.Tag == Not.Tag
		s.roles = append(s.roles, role{stage, s.endsInSilence})
		if !s.endsInSilence {
			stage++
		}
		alike = alike && len(child.Refs) == 0 && (i == 0 || child.Leaf || s.endsInSilence)
	}
	s.inLockstep = alike && !s.endsInSilence
	if s.endsInSilence {
		s.runs.OnDue(s.timeUp)
	}
	s.runs.Describe(s.describe)
	return s.node(s.handle), s.checkNots()
}

func (s *succession) checkNots() error {
	parent := s.b.Element().Name
	taken := map[string]bool{} // the names of the steps that add events to a run
	for i, step := range s.b.Children() {
		at := s.b.Rest()[i].Position
		for _, name := range step.Refs {
			if !taken[name] {
				return at.Errorf(core.CodeBadStructure, "the step %s is part of a <not>, which adds no event to refer to", core.Quote(name))
			}
		}
		switch {
		case !s.roles[i].forbids:
			for _, name := range step.Names {
				taken[name] = true
			}
		case i == 0:
			return at.Errorf(core.CodeBadStructure, "<not> cannot be the first step of <%s>: a run must start with a match", parent)
		case i == len(s.roles)-1 && s.within == 0:
			return at.Errorf(core.CodeMissingParameter, `<%s> ends with <not>, so it needs "within" to say how long to wait`, parent)
		}
	}
	return nil
}

// handle goes through the stages from the last to the first, so that a run moves at most once in a step, and
// one that ends has made room before another starts.
func (s *succession) handle(key []byte, offers []offer) {
	if len(offers) > 1 {
		slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(s.priority(b.child), s.priority(a.child)) })
	}
	for len(offers) > 0 {
		stage := s.roles[offers[0].child].stage
		if stage == 0 {
			s.start(key, offers)
			return
		}
		wanted := leading(offers, func(o *offer) bool { return s.roles[o.child] == role{stage, false} })
		all := leading(offers, func(o *offer) bool { return s.roles[o.child].stage == stage })
		s.advance(key, stage, offers[:wanted], offers[wanted:all])
		offers = offers[all:]
	}
}

func (s *succession) priority(child int) int {
	r := s.roles[child]
	if r.forbids {
		return 2 * r.stage
	}
	return 2*r.stage + 1
}

func (s *succession) start(key []byte, offers []offer) {
	if s.single && (len(s.finished) > 0 || s.runs.First(string(key)) != nil) {
		return
	}
	for rank := range offers {
		m, started := offers[rank].Match, start{s.b.Now().Step, rank}
		if !s.inTime(m.Begin()) {
			continue
		}
		if s.lastStage == 0 {
			s.finish(m, started)
		} else {
			s.open(intern(s.runs, s.shelfOf(key, 1)), orderedRun{m, 1, started})
		}
		if s.single {
			return
		}
	}
}

// open files a new run. It first drops those that it would outlive and outrank, or a long burst from <repeat>
// would leave a run, with all of the burst so far, for each of its events.
func (s *succession) open(shelf string, run orderedRun) {
	begin := run.taken.Begin()
	for s.latest && s.inLockstep {
		older := s.runs.Last(shelf)
		if older == nil || s.within > 0 && older.Get().taken.Begin().Nanos > begin.Nanos {
			break
		}
		older.Remove()
	}
	if e := s.runs.Add(shelf, run); s.within > 0 {
		e.SetDeadline(begin, s.within)
	}
}

// advance lets each run at a stage take a wanted match, or else be ended by a forbidden one.
func (s *succession) advance(key []byte, stage int, wanted, forbidden []offer) {
	first := s.runs.First(string(s.shelfOf(key, uint64(stage))))
	if first == nil || first.Get().stage != stage {
		return
	}
	for e := range s.runs.Under(first.Key()) {
		run := e.Get()
		// Later runs ended no earlier, so what began too early for this one is too early for them too.
		end := run.taken.End
		wanted = wanted[leading(wanted, func(o *offer) bool { return o.Begin().Step <= end.Step || !elapsed(end, o.Begin(), s.after) }):]
		forbidden = forbidden[leading(forbidden, func(o *offer) bool { return o.Begin().Step <= end.Step }):]
		if len(wanted)+len(forbidden) == 0 {
			return
		}
		if next := s.firstFit(wanted, run.taken); next != nil {
			s.take(key, e, next.Match)
		} else if s.firstFit(forbidden, run.taken) != nil {
			e.Remove()
		}
	}
}

func (s *succession) firstFit(offers []offer, run core.Match) *offer {
	for i := range offers {
		if s.b.Spend(visitCost); offers[i].Fits(run) {
			return &offers[i]
		}
	}
	return nil
}

func (s *succession) take(key []byte, e *core.Entry[orderedRun], m core.Match) {
	run := e.Get()
	run.taken, run.stage = core.Join(run.taken, m), run.stage+1
	s.b.Spend(visitCost + len(run.taken.Events))
	if run.stage > s.lastStage {
		e.Remove()
		s.finish(run.taken, run.started)
		return
	}
	e.Set(run)
	if !s.single {
		e.Move(intern(s.runs, s.shelfOf(key, uint64(run.stage))))
	}
}

// timeUp emits a run that has only <not> steps left. With emit="latest" it settles all the runs of this
// instant at once, since they compete within their keys.
func (s *succession) timeUp(first *core.Entry[orderedRun]) {
	if !s.latest {
		if first.Remove(); first.Get().stage == s.lastStage {
			s.b.Emit(first.Get().taken)
		}
		return
	}
	due := slices.AppendSeq([]*core.Entry[orderedRun]{first}, s.runs.Due())
	latest := map[string]*core.Entry[orderedRun]{}
	for _, e := range due {
		if e.Remove(); e.Get().stage == s.lastStage {
			latest[e.Key()] = e
		}
	}
	for _, e := range due {
		if latest[e.Key()] == e {
			s.b.Emit(e.Get().taken)
		}
	}
}

func (s *succession) describe(e *core.Entry[orderedRun]) string {
	run := e.Get()
	var wanted, forbidden []int
	for child, r := range s.roles {
		if r == (role{run.stage, true}) {
			forbidden = append(forbidden, child)
		} else if r.stage == run.stage {
			wanted = append(wanted, child)
		}
	}
	text := s.by.Describe(run.taken.Last()) + "holds " + ListEvents(run.taken)
	if len(wanted) == 0 {
		text += ", waits for its time to be up"
	} else {
		text += ", waits for " + listSteps(s.b, wanted) + s.describeAfter(run.taken.End)
	}
	if len(forbidden) > 0 {
		text += ", ends on a match of " + listSteps(s.b, forbidden)
	}
	return text
}

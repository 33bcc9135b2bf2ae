package core

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Trace is what one step did in a subscription's tree.
type Trace struct {
	At    Point
	Event *Event // nil if the step was a timer's or a service's
	Root  NodeTrace
}

// NodeTrace is what one step did at one node.
type NodeTrace struct {
	Label        string // the tag and its parameters
	As           string
	Line, Column int
	Conditions   []ConditionTrace // of a leaf, in the step of an event; or those given to [Build.Holds]
	Remarks      []string         // from [Build.Remark]
	Emitted      []Match
	State        []StateTrace // some entries that it holds after the step: those that the step used, and the oldest
	Entries      int          // how many it holds
	Children     []NodeTrace
}

// ConditionTrace is how one predicate judged the event.
type ConditionTrace struct {
	Label     string
	Held      bool
	Deferred  bool       // it refers to other steps, so an ancestor tests it for each run
	Attribute string     // the one that it looks at, if that is known
	Saw       []Value    // that attribute's values
	Tried     []RunTrace // if it is deferred, the first runs that it was tested for
}

// RunTrace is how a condition that refers to other steps judged one run.
type RunTrace struct {
	Run  Match
	Held bool
}

// StateTrace shows one entry of a [Table].
type StateTrace struct {
	Text     string
	Deadline time.Time // zero if it has none
}

// mostShown bounds the entries and values in the trace of one node.
const mostShown = 20

type tracer struct {
	watchers []*func(Trace)
	emitted  map[*node][]Match
	tried    map[*deferredTest][]RunTrace
	judged   map[*node][]ConditionTrace
	used     map[*node][]*entry
	remarks  map[*node][]string
	fired    bool
}

func newTracer() *tracer {
	return &tracer{
		emitted: map[*node][]Match{}, tried: map[*deferredTest][]RunTrace{},
		judged: map[*node][]ConditionTrace{}, used: map[*node][]*entry{}, remarks: map[*node][]string{},
	}
}

func (t *tracer) judge(n *node, condition wording, e *Event, held bool) {
	if len(t.judged[n]) < mostShown {
		verdict := condition.trace(e)
		verdict.Held = held
		t.judged[n] = append(t.judged[n], verdict)
	}
}

// use has the step's trace show an entry, and reports whether there is room for more.
func (t *tracer) use(e *entry) bool {
	n := e.table.node
	used := slices.DeleteFunc(t.used[n], func(other *entry) bool { return other.removed })
	if len(used) < mostShown && !slices.Contains(used, e) {
		used = append(used, e)
	}
	t.used[n] = used
	return len(used) < mostShown
}

func (t *tracer) record(n *node, m Match) { t.emitted[n] = append(t.emitted[n], m) }

func (t *tracer) note(condition *deferredTest, verdict RunTrace) {
	if len(t.tried[condition]) < mostShown {
		t.tried[condition] = append(t.tried[condition], verdict)
	}
}

// Remark adds a line to the node's trace of this step, for a reason that its verdicts and state do not show.
// It calls words only while the subscription is traced.
func (b *Build) Remark(words func() string) {
	t := b.node.subscription.tracer
	if t == nil || len(t.remarks[b.node]) == mostShown {
		return
	}
	if remark := words(); !slices.Contains(t.remarks[b.node], remark) {
		t.remarks[b.node] = append(t.remarks[b.node], remark)
	}
}

// Trace calls watch after each event that the subscriber may read, and after each other step in which the
// tree emits or a timer of it fires, until stop is called. Watch must not block or call the broker.
func (s *Subscription) Trace(watch func(Trace)) (stop func()) {
	en := s.engine
	en.mu.Lock()
	defer en.mu.Unlock()
	if s.tracer == nil {
		s.tracer = newTracer()
		en.traced = append(en.traced, s)
	}
	t := s.tracer
	t.watchers = append(t.watchers, &watch)
	return func() {
		en.mu.Lock()
		defer en.mu.Unlock()
		t.watchers = slices.DeleteFunc(t.watchers, func(w *func(Trace)) bool { return w == &watch })
		if len(t.watchers) == 0 && s.tracer == t {
			s.tracer, en.traced = nil, slices.DeleteFunc(en.traced, func(other *Subscription) bool { return other == s })
		}
	}
}

// Snapshot returns the tree as it stands between two steps: with its state, and with conditions that have judged nothing.
func (s *Subscription) Snapshot() (snapshot Trace) {
	en := s.engine
	en.mu.Lock()
	defer en.mu.Unlock()
	en.callBack(func() { snapshot = Trace{At: en.now, Root: s.traceTree(newTracer(), (*Leaf).outline)} })
	return snapshot
}

func (en *engine) trace(e *Event) {
	for _, s := range en.traced {
		t := s.tracer
		if seen := e != nil && e.Recipient == "" && s.mayRead(e); !s.ended && (seen || t.fired || len(t.emitted) > 0) {
			en.traceStep(s, e)
		}
		clear(t.emitted)
		clear(t.tried)
		clear(t.judged)
		clear(t.used)
		clear(t.remarks)
		t.fired = false
	}
}

func (en *engine) traceStep(s *Subscription, e *Event) {
	defer en.contain(s.root)
	root := s.traceTree(s.tracer, func(l *Leaf) []ConditionTrace {
		if e == nil {
			return s.tracer.judged[l.node]
		}
		return l.trace(e)
	})
	s.pauseMeter()
	for _, watch := range s.tracer.watchers {
		(*watch)(Trace{en.now, e, root})
	}
}

func (s *Subscription) traceTree(step *tracer, conditionsOf func(*Leaf) []ConditionTrace) NodeTrace {
	states := map[*node]*NodeTrace{}
	s.root.walk(func(n *node) {
		states[n] = &NodeTrace{
			Label: n.label, As: n.as, Line: int(n.line), Column: int(n.column),
			Conditions: step.judged[n], Emitted: step.emitted[n],
		}
	})
	if s.store != nil {
		s.traceEntries(step, states)
	}
	s.root.walk(func(n *node) {
		t := states[n]
		if n.leaf != nil {
			t.Conditions = conditionsOf(n.leaf)
		}
		t.Remarks = step.remarks[n]
		if n.parent != nil {
			states[n.parent].Children = append(states[n.parent].Children, *t)
		}
	})
	return *states[s.root]
}

// traceEntries fills up what the step used with the oldest entries, and shows them by age.
func (s *Subscription) traceEntries(t *tracer, states map[*node]*NodeTrace) {
	unfilled := 0
	for _, table := range s.store.tables {
		if state := states[table.node]; state != nil {
			state.Entries += table.count
		}
	}
	for n, state := range states {
		t.used[n] = slices.DeleteFunc(t.used[n], func(e *entry) bool { return e.removed })
		unfilled += min(state.Entries, mostShown) - len(t.used[n])
	}
	for e := s.store.oldest; e != nil && unfilled > 0; e = e.newer {
		if n := e.table.node; states[n] != nil && len(t.used[n]) < mostShown && !slices.Contains(t.used[n], e) {
			t.used[n], unfilled = append(t.used[n], e), unfilled-1
		}
	}
	for n, state := range states {
		for _, e := range slices.SortedFunc(slices.Values(t.used[n]), func(a, b *entry) int { return cmp.Compare(a.serial, b.serial) }) {
			state.State = append(state.State, e.trace())
		}
	}
}

func (l *Leaf) trace(e *Event) (conditions []ConditionTrace) {
	for _, t := range l.tests {
		c := t.trace(e)
		c.Held = t.holds(e)
		conditions = append(conditions, c)
	}
	for i := range l.pending {
		c := l.pending[i].trace(e)
		c.Deferred, c.Tried = true, l.node.subscription.tracer.tried[&l.pending[i]]
		conditions = append(conditions, c)
	}
	return conditions
}

func (l *Leaf) outline() (conditions []ConditionTrace) {
	for _, t := range l.tests {
		conditions = append(conditions, ConditionTrace{Label: t.label, Attribute: t.reads()})
	}
	for _, t := range l.pending {
		conditions = append(conditions, ConditionTrace{Label: t.label, Attribute: t.reads(), Deferred: true})
	}
	return conditions
}

func (w wording) trace(e *Event) ConditionTrace {
	c := ConditionTrace{Label: w.label, Attribute: w.reads()}
	if c.Attribute != "" {
		e.Any(c.Attribute, func(v Value) bool {
			c.Saw = append(c.Saw, v)
			return len(c.Saw) == mostShown
		})
	}
	return c
}

func (e *entry) trace() (t StateTrace) {
	if e.timed {
		t.Deadline = Point{Nanos: e.deadline}.Time()
	}
	if e.table.describe != nil {
		t.Text = e.table.describe(e)
		return t
	}
	if t.Text = showState(e.reflected(), 0); e.key != "" {
		t.Text = Quote(e.key) + ": " + t.Text
	}
	return t
}

func showState(v reflect.Value, depth int) string {
	switch known := v.Addr().Interface().(type) {
	case *Match:
		return "[" + strings.Join(known.IDs(), " ") + "]"
	case **Event:
		if *known != nil {
			return (*known).ID
		}
	case *Point:
		return known.Time().Format(time.RFC3339Nano)
	case fmt.Stringer:
		return known.String()
	}
	var shown []string
	i := 0
	parts(v, depth, func(part reflect.Value) {
		if i++; i > mostShown {
			return
		}
		text := showState(part, depth+1)
		if v.Kind() == reflect.Struct {
			text = v.Type().Field(i-1).Name + "=" + text
		}
		shown = append(shown, text)
	})
	switch v.Kind() {
	case reflect.Struct, reflect.Map:
		return "{" + strings.Join(shown, " ") + "}"
	case reflect.Slice, reflect.Array:
		return "[" + strings.Join(shown, " ") + "]"
	case reflect.Pointer, reflect.Interface:
		return strings.Join(shown, "")
	case reflect.String:
		return Quote(v.String())
	}
	return fmt.Sprint(v.Interface())
}

package core

import (
	"cmp"
	"slices"
)

// Match is what a node emits: one or more events, in arrival order. Its events are shared and must not be
// changed.
type Match struct {
	Events     []*Event
	End        Point // the step at which it was emitted: its last event's, or a timer's
	Unobserved bool  // a timer fired it over time that nobody watched

	names   *binding
	pending *Leaf // the leaf whose references to other steps are still to be tested
}

// binding is a step named with as, and the last event of its match.
type binding struct {
	name  string
	event *Event
	next  *binding
}

// MatchOf returns the match that holds just e, which must have been ordered or come from [Build.Derive].
// For those, and for an event from [DecodeEvent], it allocates nothing.
func MatchOf(e *Event) Match {
	if e.self[0] != e {
		return Match{Events: []*Event{e}, End: e.at}
	}
	return Match{Events: e.self[:], End: e.at}
}

// First returns the earliest event.
func (m Match) First() *Event { return m.Events[0] }

// Last returns the latest event.
func (m Match) Last() *Event { return m.Events[len(m.Events)-1] }

// Begin returns the arrival of the earliest event.
func (m Match) Begin() Point { return m.Events[0].at }

// Named returns the last event of the step that was named so with as, or nil.
func (m Match) Named(step string) *Event {
	for b := m.names; b != nil; b = b.next {
		if b.name == step {
			return b.event
		}
	}
	return nil
}

// Refers reports whether m holds only under conditions on other steps, which [Match.Fits] tests.
func (m Match) Refers() bool { return m.pending != nil }

// Fits reports whether m's conditions on other steps hold against the steps named in run.
func (m Match) Fits(run Match) bool { return m.pending == nil || m.fits(run, false) }

// MayFit is Fits, but passes over each condition that refers to a step which run does not name yet.
func (m Match) MayFit(run Match) bool { return m.pending == nil || m.fits(run, true) }

func (m Match) fits(run Match, sparingUnnamed bool) bool {
	s := m.pending.node.subscription
	fits, tracer, cost := true, s.tracer, s.costOfTest(m.Events[0])
	for i := range m.pending.pending {
		if cost > 0 {
			s.spend(cost)
		}
		condition := &m.pending.pending[i]
		if sparingUnnamed && slices.ContainsFunc(condition.refs, func(step string) bool { return run.Named(step) == nil }) {
			continue
		}
		held := condition.against(m.Events[0], run)
		if fits = fits && held; tracer != nil {
			tracer.note(condition, RunTrace{run, held})
		} else if !held {
			break
		}
	}
	return fits
}

// Size returns about how many bytes of memory the match keeps in use.
func (m Match) Size() int {
	size := 0
	for _, e := range m.Events {
		size += 8 + e.Size()
	}
	return size
}

// Compare orders matches by their events' arrival, the one that began first first. Zero means the same events.
func (m Match) Compare(other Match) int {
	return slices.CompareFunc(m.Events, other.Events, compareArrival)
}

// Overlaps reports whether two matches share an event.
func (m Match) Overlaps(other Match) bool {
	for a, b := m.Events, other.Events; len(a) > 0 && len(b) > 0; {
		switch order := compareArrival(a[0], b[0]); {
		case order == 0:
			return true
		case order < 0:
			a = a[1:]
		default:
			b = b[1:]
		}
	}
	return false
}

// compareArrival does not compare pointers, since an event is copied when state is restored. Events that
// operators derive in one step differ in their ids, which grow.
func compareArrival(a, b *Event) int {
	if a.at.Step != b.at.Step {
		return cmp.Compare(a.at.Step, b.at.Step)
	}
	if a.made != b.made {
		if a.made {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
}

func sameEvent(a, b *Event) bool { return compareArrival(a, b) == 0 }

// Join returns one match with the events and named steps of all, each event once. Conditions on other
// steps are taken to have been tested.
func Join(matches ...Match) Match {
	total := 0
	for i := range matches {
		total += len(matches[i].Events)
	}
	joined, sorted := Match{Events: make([]*Event, 0, total)}, true
	for _, m := range matches {
		if len(joined.Events) > 0 && len(m.Events) > 0 && compareArrival(joined.Last(), m.First()) >= 0 {
			sorted = false
		}
		joined.Events = append(joined.Events, m.Events...)
		joined.Unobserved = joined.Unobserved || m.Unobserved
		joined.names = mergeNames(joined.names, m.names)
		if m.End.Step >= joined.End.Step {
			joined.End = m.End
		}
	}
	if !sorted {
		slices.SortFunc(joined.Events, compareArrival)
		joined.Events = slices.CompactFunc(joined.Events, sameEvent)
	}
	return joined
}

// mergeNames lets the later binding of a name win, and drops the earlier so that lists stay short.
func mergeNames(earlier, later *binding) *binding {
	if later == nil {
		return earlier
	}
	merged := later
	for b := earlier; b != nil; b = b.next {
		if (Match{names: later}).Named(b.name) == nil {
			merged = &binding{b.name, b.event, merged}
		}
	}
	return merged
}

// IDs returns the ids of the match's events.
func (m Match) IDs() []string {
	ids := make([]string, len(m.Events))
	for i, e := range m.Events {
		ids[i] = e.ID
	}
	return ids
}

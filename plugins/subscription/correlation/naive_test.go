package correlation_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The naive evaluator shares nothing with the operators. It has the whole trace before it, works out all the
// matches of each child, and follows every run from its start to its end. Times are in seconds.

// moment is a step: that of the timers due at a time, with place 0, or that of an event, numbered from 1.
type moment struct{ time, place int }

func (m moment) compare(o moment) int {
	return cmp.Or(cmp.Compare(m.time, o.time), cmp.Compare(m.place, o.place))
}

func (m moment) after(o moment) bool { return m.compare(o) > 0 }

type event struct {
	shown         string
	at            moment
	maker, serial int // zero unless it is derived
	kind          string
	attributes    map[string]int
}

func compareEvents(a, b *event) int {
	return cmp.Or(a.at.compare(b.at), cmp.Compare(a.maker, b.maker), cmp.Compare(a.serial, b.serial))
}

type match struct {
	events []*event
	end    moment
	above  string // the step whose v its own must exceed, if any
	child  int
	rank   int // among all that its parent is offered, which orders the results that a window derives in one step
}

func (m match) begin() moment { return m.events[0].at }
func (m match) last() *event  { return m.events[len(m.events)-1] }

func (m match) exceeds(other *event) bool {
	v, present := other.attributes["v"]
	return present && m.last().attributes["v"] > v
}

func compareMatches(a, b match) int {
	return cmp.Or(a.end.compare(b.end), slices.CompareFunc(a.events, b.events, compareEvents))
}

func joined(end moment, matches ...match) match {
	var events []*event
	for _, m := range matches {
		events = append(events, m.events...)
	}
	slices.SortFunc(events, compareEvents)
	return match{events: slices.Compact(events), end: end}
}

// tree is a subscription. A step is named after its number.
type tree struct {
	tag                                    string
	number                                 int // children first
	children                               []*tree
	kinds, above                           string
	within, after, min, size, slide, count int
	single, latest, by, counts             bool
}

func (t *tree) name() string { return fmt.Sprint("s", t.number) }

// matches returns all that the tree emits for the events, in order.
func (t *tree) matches(events []*event) (out []match) {
	switch t.tag {
	case "filter":
		for _, e := range events {
			if strings.Contains(t.kinds, e.kind) {
				out = append(out, match{events: []*event{e}, end: e.at, above: t.above})
			}
		}
	case "not":
		out = t.children[0].matches(events)
	case "or":
		out = union(t.children, events)
	case "rule":
		out = t.rule(events)
	default:
		out = t.byKey(events)
	}
	slices.SortStableFunc(out, compareMatches)
	return out
}

func matchesOf(children []*tree, events []*event) (all []match) {
	for i, child := range children {
		for _, m := range child.matches(events) {
			m.child = i
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, compareMatches)
	return all
}

func union(children []*tree, events []*event) []match {
	return slices.CompactFunc(matchesOf(children, events), func(a, b match) bool { return compareMatches(a, b) == 0 && a.above == b.above })
}

func (t *tree) byKey(events []*event) (out []match) {
	offers := map[int][]match{}
	for i, m := range matchesOf(t.children, events) {
		key, present := m.last().attributes["k"]
		if !t.by {
			key, present = 0, true
		}
		if m.rank = i; present {
			offers[key] = append(offers[key], m)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(offers)) {
		switch t.tag {
		case "then":
			out = append(out, t.runs(offers[key], t.followThen)...)
		case "and":
			out = append(out, t.runs(offers[key], t.followAnd)...)
		case "repeat":
			out = append(out, t.repeat(offers[key])...)
		case "window":
			out = append(out, t.windows(key, offers[key])...)
		}
	}
	return out
}

// fate is how a run ends.
type fate struct {
	at      moment
	emitted []*event
	byTimer bool
}

var never = moment{time: 1 << 30}

func (t *tree) deadline(begin moment) moment {
	if t.within == 0 {
		return never
	}
	return moment{time: begin.time + t.within}
}

// runs follows the run that each offer starts, if it starts one.
func (t *tree) runs(offers []match, follow func(offers []match, first int) (fate, bool)) (out []match) {
	previous := fate{at: moment{time: -1}}
	for i, first := range offers {
		completedNow := previous.at == first.end && previous.emitted != nil && !previous.byTimer
		if t.single && (previous.at.after(first.end) || completedNow) || !t.deadline(first.begin()).after(first.end) {
			continue
		}
		f, started := follow(offers, i)
		if !started {
			continue
		}
		if previous = f; f.emitted == nil {
			continue
		}
		if t.latest {
			out = slices.DeleteFunc(out, func(m match) bool { return m.end == f.at })
		}
		out = append(out, match{events: f.emitted, end: f.at})
	}
	return out
}

func (t *tree) followThen(offers []match, first int) (fate, bool) {
	run := offers[first]
	if run.child != 0 {
		return fate{}, false
	}
	deadline, named := t.deadline(run.begin()), map[string]*event{t.children[0].name(): run.last()}
	earliest := func(child, gap int) (match, bool) {
		for _, m := range offers {
			if m.child == child && m.begin().after(run.end) && m.begin().time-run.end.time >= gap && deadline.after(m.end) &&
				(m.above == "" || m.exceeds(named[m.above])) {
				return m, true
			}
		}
		return match{}, false
	}
	forbidden := never
	for child := 1; child < len(t.children); child++ {
		if t.children[child].tag == "not" {
			if m, found := earliest(child, 0); found && forbidden.after(m.end) {
				forbidden = m.end
			}
			continue
		}
		next, found := earliest(child, t.after)
		if !found || next.end.after(forbidden) {
			return fate{at: slices.MinFunc([]moment{forbidden, deadline}, moment.compare)}, true
		}
		run, forbidden, named[t.children[child].name()] = joined(next.end, run, next), never, next.last()
	}
	switch {
	case t.children[len(t.children)-1].tag != "not":
		return fate{at: run.end, emitted: run.events}, true
	case forbidden != never:
		return fate{at: forbidden}, true
	}
	return fate{at: deadline, emitted: run.events, byTimer: true}, true
}

func (t *tree) followAnd(offers []match, first int) (fate, bool) {
	if first > 0 && compareMatches(offers[first-1], offers[first]) == 0 {
		return fate{}, false // a match that fits several children starts one run
	}
	held, run := []match{offers[first]}, offers[first]
	for _, m := range offers[first+1:] {
		if len(held) == len(t.children) || !t.deadline(run.begin()).after(m.end) {
			break
		}
		grown := joined(m.end, run, m)
		if len(grown.events) == len(run.events)+len(m.events) && t.deadline(grown.begin()).after(m.end) &&
			(t.after == 0 || m.begin().time-run.end.time >= t.after) && t.covers(offers, append(held, m), map[int]match{}) {
			held, run = append(held, m), grown
		}
	}
	if len(held) < len(t.children) {
		return fate{at: t.deadline(run.begin())}, true
	}
	return fate{at: run.end, emitted: run.events}, true
}

// covers tries every way of giving each held match a child of its own.
func (t *tree) covers(offers, held []match, given map[int]match) bool {
	if len(held) == 0 {
		for _, m := range given {
			for child, other := range given {
				if m.above == t.children[child].name() && !m.exceeds(other.last()) {
					return false
				}
			}
		}
		return true
	}
	return slices.ContainsFunc(offers, func(m match) bool {
		if _, taken := given[m.child]; taken || compareMatches(m, held[0]) != 0 {
			return false
		}
		given[m.child] = m
		defer delete(given, m.child)
		return t.covers(offers, held[1:], given)
	})
}

func (t *tree) repeat(offers []match) (out []match) {
	for i, newest := range offers {
		recent := slices.DeleteFunc(slices.Clone(offers[:i+1]), func(m match) bool { return t.within > 0 && newest.end.time-m.end.time >= t.within })
		if len(recent) >= t.min {
			out = append(out, joined(newest.end, recent...))
		}
	}
	return out
}

func (t *tree) windows(key int, offers []match) (out []match) {
	emit := func(at moment, serial int, inside []match) {
		e := &event{at: at, maker: t.number, serial: serial, attributes: map[string]int{}}
		words := []string{fmt.Sprint("n=", len(inside))}
		for _, m := range inside {
			if v, present := m.last().attributes["v"]; present {
				e.attributes["v"] += v
			}
		}
		if sum, present := e.attributes["v"]; present {
			words = append(words, fmt.Sprint("v=", sum))
		}
		if t.by {
			e.attributes["k"], words = key, slices.Insert(words, 0, fmt.Sprint("k=", key))
		}
		e.shown = "{" + strings.Join(words, " ") + "}"
		out = append(out, match{events: []*event{e}, end: at})
	}
	if t.count > 0 {
		for inside := range slices.Chunk(offers, t.count) {
			if last := inside[len(inside)-1]; len(inside) == t.count {
				emit(last.end, last.rank, inside)
			}
		}
		return out
	}
	slide := cmp.Or(t.slide, t.size)
	for start := -t.size * slide; start <= offers[len(offers)-1].end.time; start += slide {
		inside := slices.DeleteFunc(slices.Clone(offers), func(m match) bool { return m.end.time < start || m.end.time >= start+t.size })
		if len(inside) > 0 {
			newest := slices.IndexFunc(inside, func(m match) bool { return m.end.time/slide == inside[len(inside)-1].end.time/slide })
			emit(moment{time: start + t.size}, inside[newest].rank, inside)
		}
	}
	return out
}

// rule's children are its beginGuard, its patterns and its endGuard. Each is given only the events of its turn.
func (t *tree) rule(events []*event) (out []match) {
	begin, patterns, end := t.children[0], t.children[1:len(t.children)-1], t.children[len(t.children)-1]
	skipFirst := func(guard *tree) (at moment, found bool) {
		matches := guard.matches(events)
		if len(matches) == 0 {
			return at, false
		}
		events = slices.DeleteFunc(slices.Clone(events), func(e *event) bool { return !e.at.after(matches[0].end) })
		return matches[0].end, true
	}
	for {
		if _, opens := skipFirst(begin); !opens {
			return out
		}
		matched := union(patterns, events)
		closing, closes := skipFirst(end)
		if !closes {
			return out
		}
		matched = slices.DeleteFunc(matched, func(m match) bool { return m.end.after(closing) })
		if t.counts {
			out = append(out, match{events: []*event{{shown: fmt.Sprintf("{count=%d}", len(matched)), at: closing, maker: t.number}}, end: closing})
		} else if len(matched) > 0 {
			out = append(out, joined(closing, matched...))
		}
	}
}

// Package rule is EDEM's <rule>: guards mark off a stretch of events, patterns match inside it, and an action
// runs at its end.
//
// Guards and patterns are ordinary children, which run all the time. The rule ignores those that it is not
// waiting for, and resets them when their turn comes.
package rule

import (
	"fmt"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

// Rule is the operator <rule>. Selecting it selects its guards and <pattern> too.
var Rule = core.Operator{
	Tag:      "rule",
	Doc:      "Counts, records or mails what its patterns match between a <beginGuard> and an <endGuard>.",
	Example:  example,
	Params:   core.Params{actionParam},
	Children: core.OneOrMore,
	Rules:    core.Rules{Brings: []core.Component{beginGuard, endGuard, correlation.Pattern}},
	New:      newRule,
}

// none is the place among the children of a guard that is missing or empty.
const none = -1

type rule struct {
	b          *core.Build
	begin, end int
	patterns   []int
	action     action
	open       *core.Table[opening] // one entry at most
	record     *core.Table[core.Match]
	matched    []core.Match // a buffer, empty between steps
}

// opening is the state of a rule that is open.
type opening struct {
	by      string // the id of the event that opened it, if one did
	matches int64
}

func newRule(b *core.Build) (core.Node, error) {
	r := &rule{b: b, open: core.NewTable[opening](b), record: core.NewTable[core.Match](b)}
	r.open.Describe(r.describe)
	r.record.Describe(func(e *core.Entry[core.Match]) string { return "recorded " + correlation.ListEvents(e.Get()) })
	err := r.sortChildren()
	if err == nil {
		r.action, err = readAction(b)
	}
	return r.step, err
}

func (r *rule) sortChildren() error {
	r.begin, r.end = none, none
	guards := map[string]*int{beginGuard.Tag: &r.begin, endGuard.Tag: &r.end}
	for i, child := range r.b.Children() {
		place, isGuard := guards[child.Tag]
		switch {
		case !isGuard:
			r.patterns = append(r.patterns, i)
			continue
		case place == nil:
			return r.b.Rest()[i].Position.Errorf(core.CodeBadStructure, "<rule> has <%s> more than once", child.Tag)
		case len(child.Rest()) > 0:
			*place = i
		}
		guards[child.Tag] = nil
	}
	if len(r.patterns) == 0 {
		return r.b.Element().Position.Errorf(core.CodeBadStructure, "<rule> needs at least one <pattern>")
	}
	return nil
}

func (r *rule) step(children [][]core.Match) {
	var state opening
	entry := r.open.First("")
	if entry != nil {
		state = entry.Get()
	} else if r.begin != none {
		if opened := children[r.begin]; len(opened) > 0 {
			r.resetInside()
			r.open.Add("", opening{by: slices.MinFunc(opened, core.Match.Compare).Last().ID})
		}
		return
	}
	matches := r.gather(children)
	closes := len(matches) > 0
	if r.end != none {
		closes = len(children[r.end]) > 0
	}
	if len(matches) == 0 && !closes {
		return
	}
	state.matches += int64(len(matches))
	if r.action.records {
		for _, m := range matches {
			r.record.Add("", m)
		}
	}
	clear(matches)
	// The entry is made anew, so that the budget drops all of the record before it forgets that the rule is open.
	if entry != nil {
		entry.Remove()
	}
	if closes {
		r.close(state)
	} else {
		r.open.Add("", state)
	}
}

// gather returns the patterns' matches in this step, the same events only once.
func (r *rule) gather(children [][]core.Match) []core.Match {
	r.matched = r.matched[:0]
	for _, pattern := range r.patterns {
		r.matched = append(r.matched, children[pattern]...)
	}
	slices.SortStableFunc(r.matched, core.Match.Compare)
	return slices.CompactFunc(r.matched, func(a, b core.Match) bool { return a.Compare(b) == 0 })
}

func (r *rule) close(state opening) {
	var record []core.Match
	for e := range r.record.Under("") {
		record = append(record, e.Get())
		e.Remove()
	}
	if r.begin == none {
		r.resetInside()
	} else {
		r.b.Reset(r.begin)
	}
	r.action.run(state.matches, core.Join(record...))
}

// resetInside has the patterns and the end guard forget what came before the rule opened.
func (r *rule) resetInside() {
	for child := range r.b.Children() {
		if child != r.begin {
			r.b.Reset(child)
		}
	}
}

func (r *rule) describe(e *core.Entry[opening]) string {
	state, text, awaited := e.Get(), "open", "a match of a pattern"
	if state.by != "" {
		text = "opened by " + state.by
	}
	if r.end != none {
		awaited = "<endGuard>"
	}
	return fmt.Sprintf("%s, matches so far: %d, waits for %s", text, state.matches, awaited)
}

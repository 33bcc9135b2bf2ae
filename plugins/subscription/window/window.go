// Package window is the operator <window>, which sums up its child's matches over spans of time or over fixed
// numbers of them. It keeps totals, never events.
package window

import (
	"errors"
	"fmt"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

// Window is the operator <window>.
var Window = core.Operator{
	Tag: "window",
	Doc: "Emits one derived event, with aggregates, for each non-empty window over the last events of its child's matches.",
	Example: `<window size="1m" by="symbol"><filter/><count as="trades"/><avg name="price" as="mean"/>` +
		`<having><GT name="mean" value="100"/></having></window>`,
	Params: slices.Concat(core.Params{
		core.Duration("size").Positive().Doc("How long a window lasts. Give this or count."),
		core.Duration("slide").Positive().Doc("Windows start at its multiples since 1970; it is the same as size if left out."),
		core.Int("count").Positive().Doc("How many matches fill a window. Give this or size."),
		correlation.ByParam,
		core.Part("having").Holding(core.Conditions).Doc("Predicates that the derived event must satisfy to be emitted."),
	}, aggregateParams()),
	Children: core.ExactlyOne,
	New:      newWindow,
}

// window is what both kinds of window do with a match and with a full window.
type window struct {
	b      *core.Build
	by     correlation.By
	result result
}

func newWindow(b *core.Build) (core.Node, error) {
	by, err := correlation.ReadBy(b.Args)
	if err != nil {
		return nil, err
	}
	result, err := readResult(b.Args, by)
	if err = errors.Join(checkExtent(b.Args), err); err != nil {
		return nil, err
	}
	w := &window{b, by, result}
	if b.Has("count") {
		return w.node(w.counted(b.Int("count"))), nil
	}
	return w.node(newTimed(w).add), nil
}

// mostOverlap bounds how many results one match can cause.
const mostOverlap = 100_000

func checkExtent(a *core.Args) error {
	switch timed := a.Has("size"); {
	case !timed && !a.Has("count"):
		return a.Element().Position.Errorf(core.CodeMissingParameter, `<window> needs the parameter "size" or "count"`)
	case timed && a.Has("count"):
		return a.Errorf("count", `<window> takes "size" or "count", not both`)
	case !timed && a.Has("slide"):
		return a.Errorf("slide", `"slide" goes with "size", not with "count"`)
	case a.Has("slide") && a.Duration("size")/a.Duration("slide") > mostOverlap:
		return a.Errorf("slide", `"size" may be at most %d times "slide"`, mostOverlap)
	}
	return nil
}

// node returns a node that calls add with the last event of each match that has a key.
func (w *window) node(add func(key []byte, e *core.Event)) core.Node {
	var key []byte
	return func(children [][]core.Match) {
		slices.SortStableFunc(children[0], core.Match.Compare)
		for _, m := range children[0] {
			var hasKey bool
			if key, hasKey = w.by.AppendKey(key[:0], m.Last()); hasKey {
				add(key, m.Last())
			} else {
				w.by.Ignore(w.b, m.Last())
			}
		}
	}
}

// counted returns what adds an event to windows that are full at a number of matches.
func (w *window) counted(full int) func(key []byte, e *core.Event) {
	open := core.NewTable[totals](w.b)
	open.Describe(func(e *core.Entry[totals]) string {
		return w.describe(e.Get(), fmt.Sprintf("%d more", int64(full)-e.Get().matches))
	})
	return func(key []byte, event *core.Event) {
		e := open.First(string(key))
		if e == nil {
			e = open.Add(string(key), w.result.start(event))
		}
		t := e.Get()
		w.result.add(w.b, &t, event)
		if e.Set(t); t.matches == int64(full) {
			e.Remove()
			w.emit(t)
		}
	}
}

func (w *window) emit(t totals) {
	if e := w.result.event(t, w.b.Derive); w.b.Holds(w.result.having, e) {
		w.b.Emit(core.MatchOf(e))
	}
}

// describe shows the result as it would be if the window closed now.
func (w *window) describe(t totals, awaited string) string {
	e := w.result.preview(t)
	text := w.by.Describe(e) + "has " + countMatches(t.matches)
	for i, a := range w.result.aggregates {
		separator, value := " ", "absent"
		if i == 0 {
			separator = ", giving "
		}
		if v := e.Get(a.as); v.Present() {
			value = v.String()
		}
		text += separator + a.as + "=" + value
	}
	return text + ", waits for " + awaited
}

func countMatches(n int64) string {
	if n == 1 {
		return "1 match"
	}
	return fmt.Sprintf("%d matches", n)
}

package window

import (
	"cmp"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// timed runs windows of time. However many of them overlap, a match is added to one pane: the totals of one
// slide's length. A window that closes merges its key's panes, and drops the one that no later window covers.
//
// The timer that counts is that of a key's newest pane, which the budget drops last.
type timed struct {
	*window
	size, slide int64 // nanoseconds
	panes       *core.Table[pane]
}

type pane struct {
	totals
	start   int64 // of the pane, and so of the last window that covers it
	closing int64 // the start of the window that closes next
}

func newTimed(w *window) *timed {
	size := w.b.Duration("size")
	t := &timed{window: w, size: int64(size), slide: int64(cmp.Or(w.b.Duration("slide"), size)), panes: core.NewTable[pane](w.b)}
	t.panes.OnDue(t.close)
	t.panes.Describe(t.describePane)
	return t
}

func (t *timed) add(key []byte, event *core.Event) {
	now := t.b.Now().Nanos
	phase := now % t.slide
	if phase < 0 {
		phase += t.slide
	}
	if phase >= t.size {
		return // between two windows
	}
	start, e := now-phase, t.panes.Last(string(key))
	if e == nil || e.Get().start != start {
		earlierWindows := (t.size - phase - 1) / t.slide
		e = t.panes.Add(string(key), pane{t.result.start(event), start, start - earlierWindows*t.slide})
		t.setTimer(e)
	}
	p := e.Get()
	t.result.add(t.b, &p.totals, event)
	e.Set(p)
}

func (t *timed) setTimer(e *core.Entry[pane]) {
	e.SetDeadline(core.Point{Nanos: e.Get().closing}, time.Duration(t.size))
}

func (t *timed) close(e *core.Entry[pane]) {
	if e != t.panes.Last(e.Key()) {
		return
	}
	newest, whole := e.Get(), t.merged(e.Key())
	if oldest := t.panes.First(e.Key()); oldest.Get().start <= newest.closing {
		oldest.Remove()
	}
	if newest.start > newest.closing {
		newest.closing += t.slide
		e.Set(newest)
		t.setTimer(e)
	}
	t.emit(whole)
}

func (t *timed) merged(key string) totals {
	whole := totals{key: t.panes.First(key).Get().key, numbers: make([]numbers, len(t.result.measured))}
	for e := range t.panes.Under(key) {
		t.b.Spend(1 + numberCost*len(whole.numbers))
		whole.merge(e.Get().totals)
	}
	return whole
}

func (t *timed) describePane(e *core.Entry[pane]) string {
	p := e.Get()
	if e == t.panes.Last(e.Key()) {
		return t.describe(t.merged(e.Key()), "the end of the window that began at "+formatTime(p.closing))
	}
	return t.by.Describe(t.result.preview(p.totals)) +
		"keeps the totals of " + countMatches(p.matches) + " for the windows that begin by " + formatTime(p.start)
}

func formatTime(nanos int64) string { return core.Point{Nanos: nanos}.Time().Format(time.RFC3339Nano) }

package correlation

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

var (
	singleRunParams = core.Params{
		core.Duration("within").Positive().Doc("A run's last time minus its first must be less than this."),
		core.Duration("after").Doc("Each match that a run takes must begin at least this long after the run's last event."),
		core.Choice("emit", "all", "latest").Default("all").
			Doc("Whether to emit all the runs that one event completes, or only the one that started last."),
		ByParam,
	}
	runParams = append(slices.Clip(singleRunParams), core.Choice("mode", "every", "single").Default("every").
			Doc("Whether any number of runs may be open under one key, or one at a time."))
)

// visitCost is what looking at one run or match costs, in the units of [core.Build.Spend].
const visitCost = 5

// runner is what then and and have in common: their parameters, the sorting of a step's matches by key, and
// the emitting of complete runs.
type runner struct {
	b              *core.Build
	within, after  time.Duration // zero for none
	single, latest bool
	by             By

	// Buffers, which hold nothing from one step to the next.
	offers      []offer
	finished    []finishedRun
	keys, shelf []byte
}

// offer is a child's match in the present step.
type offer struct {
	core.Match
	child int
	key   []byte
}

// start orders the runs of one key: by step, then by how early their first matches began.
type start struct {
	step uint64
	rank int
}

type finishedRun struct {
	match   core.Match
	started start
}

func newRunner(b *core.Build, single bool) (runner, error) {
	by, err := ReadBy(b.Args)
	r := runner{b: b, within: b.Duration("within"), after: b.Duration("after"), single: single, latest: b.String("emit") == "latest", by: by}
	return r, err
}

// node returns a node that calls handle for each key of a step, with the matches that began first first.
func (r *runner) node(handle func(key []byte, offers []offer)) core.Node {
	return func(children [][]core.Match) {
		r.gather(children)
		for rest := r.offers; len(rest) > 0; {
			key := rest[0].key
			n := leading(rest, func(o *offer) bool { return bytes.Equal(o.key, key) })
			handle(key, rest[:n])
			r.emitFinished()
			rest = rest[n:]
		}
		clear(r.offers)
	}
}

func (r *runner) gather(children [][]core.Match) {
	r.offers, r.keys = r.offers[:0], r.keys[:0]
	var keyed *core.Event // most matches of a step end on one event
	var key []byte
	var hasKey bool
	for child, matches := range children {
		for _, m := range matches {
			if m.Last() != keyed {
				from := len(r.keys)
				r.keys, hasKey = r.by.AppendKey(r.keys, m.Last())
				keyed, key = m.Last(), r.keys[from:]
			}
			if hasKey {
				r.offers = append(r.offers, offer{m, child, key})
			} else {
				r.by.Ignore(r.b, m.Last())
			}
		}
	}
	if len(r.offers) > 1 {
		slices.SortStableFunc(r.offers, func(a, b offer) int {
			r.b.Spend(visitCost)
			return cmp.Or(bytes.Compare(a.key, b.key), a.Compare(b.Match))
		})
	}
}

// leading counts the offers at the front for which alike holds.
func leading(offers []offer, alike func(*offer) bool) (n int) {
	for n < len(offers) && alike(&offers[n]) {
		n++
	}
	return n
}

func (r *runner) finish(m core.Match, started start) {
	r.finished = append(r.finished, finishedRun{m, started})
}

func (r *runner) emitFinished() {
	runs := r.finished
	if len(runs) > 1 {
		slices.SortFunc(runs, func(a, b finishedRun) int {
			return cmp.Or(cmp.Compare(a.started.step, b.started.step), cmp.Compare(a.started.rank, b.started.rank))
		})
		if r.latest {
			runs = runs[len(runs)-1:]
		}
	}
	for i := range runs {
		r.b.Emit(runs[i].match)
	}
	clear(r.finished)
	r.finished = r.finished[:0]
}

// inTime reports whether a run with this beginning may still be open now.
func (r *runner) inTime(begin core.Point) bool {
	return r.within == 0 || !elapsed(begin, r.b.Now(), r.within)
}

// elapsed reports whether to is at least d after from. It is right even for times that are centuries apart.
func elapsed(from, to core.Point, d time.Duration) bool {
	return to.Nanos >= from.Nanos && uint64(to.Nanos-from.Nanos) >= uint64(d)
}

// shelfOf returns the table key of a by key's runs that wait for the same thing, valid until the next call.
// A single run needs no sorting, so it stays in one place.
func (r *runner) shelfOf(key []byte, awaited uint64) []byte {
	if r.single {
		return key
	}
	r.shelf = append(binary.AppendUvarint(r.shelf[:0], awaited), key...)
	return r.shelf
}

// intern returns a table key as a string, without allocating if an entry is under it already.
func intern[T any](t *core.Table[T], key []byte) string {
	if e := t.First(string(key)); e != nil {
		return e.Key()
	}
	return string(key)
}

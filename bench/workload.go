package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"
)

// us names Espalier's side.
const us = "Espalier"

// workload is one job that Espalier and its peers all do. Its figure is a rate unless it says otherwise.
type workload struct {
	name, unit string
	usesDisk   bool // so its result says how fast the disk syncs
	cost       bool // its figure is not a rate, and less is better
	// parts, if set, cuts each round into so many short ones, so that a noisy spell falls on all sides alike.
	parts int
	// prepare starts what the sides need. Ours comes first, then the peer, then any that are shown beside it.
	prepare func(ctx context.Context, lab *lab) ([]side, error)
}

// side is one party to a workload.
type side struct {
	name  string
	round round
	// pooled, if set, returns the figure and some percentiles of all samples since the warm-up. They stand in place
	// of the median round.
	pooled func() (figure float64, percentiles map[string]float64)
}

func pair(ours round, peer string, theirs round) []side {
	return []side{{name: us, round: ours}, {name: peer, round: theirs}}
}

// round does the job once, at a multiple of its usual size, checks the outcome and returns the figure.
type round func(ctx context.Context, scale float64) (float64, error)

func (w workload) title() string { return w.name }

func (w workload) run(ctx context.Context, lab *lab, out io.Writer) error {
	r, err := w.measure(ctx, lab)
	if err != nil {
		return err
	}
	return lab.show(out, r)
}

func (w workload) measure(ctx context.Context, lab *lab) (result, error) {
	if w.usesDisk && inMemory(lab.dir) {
		return result{}, errors.New("the temporary folder is in memory; set TMPDIR to one on a disk")
	}
	sides, err := w.prepare(ctx, lab)
	if err != nil {
		return result{}, err
	}
	stolenBefore := stolenTime()
	figures, err := takeTurns(ctx, sides, lab.settings, max(w.parts, 1))
	if err != nil {
		return result{}, err
	}
	r := w.resultOf(sides, figures)
	r.StolenMillis = (stolenTime() - stolenBefore).Milliseconds()
	if w.usesDisk {
		syncTime, err := lab.syncTime()
		r.SyncMillis = syncTime.Seconds() * 1000
		return r, err
	}
	return r, nil
}

// takeTurns returns each side's figures. The sides also take turns at going first, so that a drifting machine
// favours none.
func takeTurns(ctx context.Context, sides []side, s settings, parts int) ([][]float64, error) {
	figures := make([][]float64, len(sides))
	for turn := range (1 + s.rounds) * parts {
		for place := range sides {
			i := (turn + place) % len(sides)
			figure, err := sides[i].round.bounded(ctx, s.scale/float64(parts))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", sides[i].name, err)
			}
			if turn >= parts { // those before only warm up
				figures[i] = append(figures[i], figure)
			}
		}
	}
	return figures, nil
}

func (r round) bounded(ctx context.Context, scale float64) (float64, error) {
	const longest = 2 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, longest, fmt.Errorf("a round took over %s; a message may have been lost", longest))
	defer cancel()
	runtime.GC() // so that no side pays for another's garbage
	return r(ctx, scale)
}

func summarize(figures []float64) (median float64, spread [2]float64) {
	sorted, n := slices.Sorted(slices.Values(figures)), len(figures)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2, [2]float64{sorted[0], sorted[n-1]}
}

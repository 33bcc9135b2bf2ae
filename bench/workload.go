package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"
)

// workload is one job that Espalier and a peer both do. Its figure is a rate, so more is better.
type workload struct {
	name, peer, unit string
	usesDisk         bool // so its result says how fast the disk syncs
	cost             bool // its figure is not a rate, and less is better
	// prepare starts the servers that the two sides need.
	prepare func(ctx context.Context, lab *lab) (ours, theirs round, err error)
}

// round does the job once, at a multiple of its usual size, checks the outcome and returns the figure.
type round func(ctx context.Context, scale float64) (float64, error)

// result has the median of each side's rounds. A ratio above 1 means that Espalier is better.
type result struct {
	Workload     string     `json:"workload"`
	Peer         string     `json:"peer"`
	Unit         string     `json:"unit"`
	Ours         float64    `json:"ours"`
	Theirs       float64    `json:"theirs"`
	Ratio        float64    `json:"ratio"`
	OursSpread   [2]float64 `json:"oursSpread"` // the least and the most
	TheirsSpread [2]float64 `json:"theirsSpread"`
	Rounds       int        `json:"rounds"`
	SyncMillis   float64    `json:"syncMillis,omitempty"`
}

// measure lets the sides take turns, and turns at going first, so that a drifting machine favours neither.
func (w workload) measure(ctx context.Context, lab *lab, s settings) (result, error) {
	ours, theirs, err := w.prepare(ctx, lab)
	if err != nil {
		return result{}, err
	}
	sides, names := [2]round{ours, theirs}, [2]string{"Espalier", w.peer}
	var figures [2][]float64
	for turn := range 1 + s.rounds {
		for _, side := range [2]int{turn % 2, 1 - turn%2} {
			figure, err := sides[side].bounded(ctx, s.scale)
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", names[side], err)
			}
			if turn > 0 { // the first only warms up
				figures[side] = append(figures[side], figure)
			}
		}
	}
	r := result{Workload: w.name, Peer: w.peer, Unit: w.unit, Rounds: s.rounds}
	r.Ours, r.OursSpread = summarize(figures[0])
	r.Theirs, r.TheirsSpread = summarize(figures[1])
	if r.Ratio = r.Ours / r.Theirs; w.cost {
		r.Ratio = r.Theirs / r.Ours
	}
	if w.usesDisk {
		syncTime, err := lab.syncTime()
		r.SyncMillis = syncTime.Seconds() * 1000
		return r, err
	}
	return r, nil
}

func (r round) bounded(ctx context.Context, scale float64) (float64, error) {
	const longest = 2 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, longest, fmt.Errorf("a round took over %s; a message may have been lost", longest))
	defer cancel()
	runtime.GC() // so that neither side pays for the other's garbage
	return r(ctx, scale)
}

func summarize(figures []float64) (median float64, spread [2]float64) {
	sorted, n := slices.Sorted(slices.Values(figures)), len(figures)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2, [2]float64{sorted[0], sorted[n-1]}
}

func (r result) print(out io.Writer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(out).Encode(r)
	}
	const side = "  %-22s %10.0f  (%.0f to %.0f)\n"
	_, err := fmt.Fprintf(out, "%s: %s, median of %d rounds\n"+side+side+"  %-22s %10.2f\n", r.Workload, r.Unit, r.Rounds,
		"Espalier", r.Ours, r.OursSpread[0], r.OursSpread[1],
		r.Peer, r.Theirs, r.TheirsSpread[0], r.TheirsSpread[1], "ratio", r.Ratio)
	if err == nil && r.SyncMillis > 0 {
		_, err = fmt.Fprintf(out, "  the disk of the temporary directory syncs in %.3f ms\n", r.SyncMillis)
	}
	return err
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// result has the figure of each side of a workload, and the least and the most of its rounds.
type result struct {
	Workload        string             `json:"workload"`
	Unit            string             `json:"unit"`
	Ours            float64            `json:"ours"`
	OursSpread      [2]float64         `json:"oursSpread"`
	OursPercentiles map[string]float64 `json:"oursPercentiles,omitempty"`
	comparison
	Also       []comparison `json:"also,omitempty"`
	Rounds     int          `json:"rounds"`
	SyncMillis float64      `json:"syncMillis,omitempty"`
	// StolenMillis is how long the host of a virtual machine kept its processors from it, over all the rounds.
	StolenMillis int64 `json:"stolenMillis,omitempty"`
}

// comparison is a peer's part of a result. A ratio above 1 means that Espalier is better.
type comparison struct {
	Peer              string             `json:"peer"`
	Theirs            float64            `json:"theirs"`
	TheirsSpread      [2]float64         `json:"theirsSpread"`
	TheirsPercentiles map[string]float64 `json:"theirsPercentiles,omitempty"`
	Ratio             float64            `json:"ratio"`
}

func (w workload) resultOf(sides []side, figures [][]float64) result {
	all := make([]comparison, len(sides))
	for i, s := range sides {
		c := &all[i]
		c.Peer = s.name
		if c.Theirs, c.TheirsSpread = summarize(figures[i]); s.pooled != nil {
			c.Theirs, c.TheirsPercentiles = s.pooled()
		}
		if c.Ratio = all[0].Theirs / c.Theirs; w.cost {
			c.Ratio = c.Theirs / all[0].Theirs
		}
	}
	return result{
		Workload: w.name, Unit: w.unit, Rounds: len(figures[0]), comparison: all[1], Also: all[2:],
		Ours: all[0].Theirs, OursSpread: all[0].TheirsSpread, OursPercentiles: all[0].TheirsPercentiles,
	}
}

func (r result) peers() []comparison { return append([]comparison{r.comparison}, r.Also...) }

func (r result) String() string {
	var text strings.Builder
	method := "median of"
	if r.OursPercentiles != nil {
		method = "pooled over"
	}
	fmt.Fprintf(&text, "%s: %s, %s %d rounds (the least to the most)\n", r.Workload, r.Unit, method, r.Rounds)
	row := func(name string, figure float64, spread [2]float64, ratio string, percentiles map[string]float64) {
		line := fmt.Sprintf("  %-22s %10.0f  %-24s %-12s", name, figure, fmt.Sprintf("(%.0f to %.0f)", spread[0], spread[1]), ratio)
		for _, name := range slices.Sorted(maps.Keys(percentiles)) {
			line += fmt.Sprintf("  %s %.0f", name, percentiles[name])
		}
		fmt.Fprintln(&text, strings.TrimRight(line, " "))
	}
	row(us, r.Ours, r.OursSpread, "", r.OursPercentiles)
	for _, c := range r.peers() {
		row(c.Peer, c.Theirs, c.TheirsSpread, fmt.Sprintf("ratio %.2f", c.Ratio), c.TheirsPercentiles)
	}
	if r.SyncMillis > 0 {
		fmt.Fprintf(&text, "  the disk syncs in %.3f ms\n", r.SyncMillis)
	}
	if r.StolenMillis > 0 {
		fmt.Fprintf(&text, "  the host took the processors away for %d ms\n", r.StolenMillis)
	}
	return text.String()
}

// show writes a result as a line of JSON, or for a person.
func (s settings) show(out io.Writer, r fmt.Stringer) error {
	if s.asJSON {
		return json.NewEncoder(out).Encode(r)
	}
	_, err := io.WriteString(out, r.String())
	return err
}

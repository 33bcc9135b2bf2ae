package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math"
	"strconv"
	"strings"
)

// The chart has a background of its own, since an image cannot know the colour of the page that shows it. Where the
// browser prefers dark, it follows.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>Espalier beside its peers: %[3]s</title>
<style>@media (prefers-color-scheme: dark) {
  .page { fill: #161b22; stroke: #3d444d } .ink { fill: #e6edf3 } .faint { fill: #a4aeb9 }
  .grid { stroke: #30363d } .level { stroke: #e6edf3 } .ahead { fill: #58a6ff } .behind { fill: #f0a24a }
}</style>
<rect class="page" x="0.5" y="0.5" width="%[4]d" height="%[5]d" rx="6" fill="#fff" stroke="#d1d9e0"/>
`

const (
	chartWidth          = 820
	chartTop, rowHeight = 66, 44
	plotLeft, plotRight = 370, 745

	ink   = `class="ink" fill="#1f2328"`
	faint = `class="faint" fill="#59636e" font-size="12"`
)

// bar is one comparison, in a row of its own.
type bar struct {
	result
	with comparison
}

// drawChart reads lines of results, and passes over those that have no peer.
func drawChart(in io.Reader, out io.Writer) error {
	var bars []bar
	lines := bufio.NewScanner(in)
	for number := 1; lines.Scan(); number++ {
		var r result
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		} else if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return fmt.Errorf("line %d is not one that --json prints: %w", number, err)
		}
		for _, c := range r.peers() {
			if c.Peer == "" {
				continue
			} else if c.Ratio <= 0 {
				return fmt.Errorf("line %d has no ratio above zero for %q", number, c.Peer)
			}
			bars = append(bars, bar{r, c})
		}
	}
	if err := lines.Err(); err != nil {
		return err
	} else if len(bars) == 0 {
		return errors.New("the input has no results with a peer; give it the lines that --json prints")
	}
	_, err := io.WriteString(out, chartOf(bars))
	return err
}

// chartOf draws each ratio from 1 on a scale of doublings, so that half as good looks as far off as twice.
func chartOf(bars []bar) string {
	least, most := -1.0, 1.0
	var summary []string
	for _, b := range bars {
		least, most = min(least, math.Floor(math.Log2(b.with.Ratio))), max(most, math.Ceil(math.Log2(b.with.Ratio)))
		summary = append(summary, fmt.Sprintf("%s %.2f times %s", b.Workload, b.with.Ratio, b.with.Peer))
	}
	place := func(doublings float64) float64 { return plotLeft + (doublings-least)/(most-least)*(plotRight-plotLeft) }
	bottom := chartTop + len(bars)*rowHeight
	var svg strings.Builder
	write := func(x float64, y int, style, words string) {
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d" %s>%s</text>`+"\n", x, y, style, html.EscapeString(words))
	}
	rule := func(doublings float64, style string) {
		fmt.Fprintf(&svg, `<path d="M%.1f %dV%d" %s/>`+"\n", place(doublings), chartTop, bottom, style)
	}
	fmt.Fprintf(&svg, chartHead, chartWidth, bottom+34, html.EscapeString(strings.Join(summary, "; ")), chartWidth-1, bottom+33)
	write(18, 28, ink+` font-size="16" font-weight="600"`, "Espalier beside its peers")
	write(18, 48, faint, "Ratios within one run, on a logarithmic scale. To the right of 1× Espalier is better.")
	for doublings := least; doublings <= most; doublings++ {
		rule(doublings, `class="grid" stroke="#e1e6eb"`)
		write(place(doublings), bottom+18, faint+` text-anchor="middle"`, strconv.FormatFloat(math.Exp2(doublings), 'f', -1, 64)+"×")
	}
	for i, b := range bars {
		y, level, end := chartTop+i*rowHeight, place(0), place(math.Log2(b.with.Ratio))
		paint := `class="ahead" fill="#0969da"`
		if b.with.Ratio < 1 {
			paint = `class="behind" fill="#bc5a00"`
		}
		write(18, y+19, ink+` font-weight="600"`, b.Workload+", against "+b.with.Peer)
		write(18, y+35, faint, fmt.Sprintf("%s against %s %s", rounded(b.Ours), rounded(b.with.Theirs), shortUnit(b.Unit)))
		fmt.Fprintf(&svg, `<rect x="%.1f" y="%d" width="%.1f" height="20" %s/>`+"\n", min(level, end), y+12, math.Abs(end-level), paint)
		write(max(level, end)+6, y+27, ink+` font-weight="600"`, fmt.Sprintf("%.2f×", b.with.Ratio))
	}
	rule(0, `class="level" stroke="#1f2328"`)
	return svg.String() + "</svg>\n"
}

// rounded keeps three digits, and groups thousands.
func rounded(figure float64) string {
	kept, _ := strconv.ParseFloat(strconv.FormatFloat(figure, 'g', 3, 64), 64)
	digits := strconv.FormatFloat(kept, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func shortUnit(unit string) string {
	switch first, _, _ := strings.Cut(unit, " "); {
	case unit == latency.unit:
		return "µs at the 99th percentile"
	case strings.Contains(unit, " a second"):
		return first + " a second"
	default:
		return first
	}
}

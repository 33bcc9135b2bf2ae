package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// progress is a line on a terminal that shows how far a reading has come. A nil one shows nothing.
type progress struct {
	out            io.Writer
	label          string
	columns        int
	total          int64 // bytes; zero if a pipe is among the inputs
	started, drawn time.Time
	shown          int // the length of what stands on the line
}

func (a *app) newProgress(inputs []input, label string) *progress {
	columns, ok := terminalWidth(a.Err)
	if !ok {
		return nil
	}
	p := &progress{out: a.Err, label: label, columns: columns, started: time.Now()}
	sized := true
	for _, in := range inputs {
		if _, typed := terminalWidth(a.In); typed && in.Name == stdinName {
			return nil
		}
		p.total, sized = p.total+in.size, sized && in.regular
	}
	if !sized {
		p.total = 0
	}
	return p
}

func (p *progress) update(bytes int64, events int) {
	p.show(func(elapsed time.Duration) string { return progressLine(bytes, p.total, events, elapsed) })
}

func (p *progress) show(text func(elapsed time.Duration) string) {
	const interval = 100 * time.Millisecond
	if p == nil || time.Since(p.drawn) < interval {
		return
	}
	p.drawn = time.Now()
	line := []rune(strings.TrimSpace(p.label + " " + text(p.drawn.Sub(p.started))))
	line = line[:min(len(line), p.columns-1)]
	fmt.Fprintf(p.out, "\r%-*s", p.shown, string(line))
	p.shown = max(p.shown, len(line))
}

// erase frees the line for other output.
func (p *progress) erase() {
	if p != nil && p.shown > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.shown, "")
		p.shown = 0
	}
}

func progressLine(bytes, total int64, events int, elapsed time.Duration) string {
	const barCells = 24
	line := counted(events, "event")
	if elapsed >= time.Second {
		line += fmt.Sprintf(", %.0f/s", float64(events)/elapsed.Seconds())
	}
	if total == 0 {
		return line
	}
	done := min(float64(bytes)/float64(total), 1)
	if elapsed >= time.Second && done > 0 {
		line += fmt.Sprintf(", %s left", time.Duration(float64(elapsed)*(1-done)/done).Round(time.Second))
	}
	filled := int(done * barCells)
	return fmt.Sprintf("%s%s %3.0f%%  %s", strings.Repeat("█", filled), strings.Repeat("░", barCells-filled), done*100, line)
}

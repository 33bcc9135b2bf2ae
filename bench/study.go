package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// study measures Espalier alone as one thing grows. Its costs are in processor time and for one unit of work, so
// they should stay level.
type study struct {
	name, over string
	sizes      []int
	measure    func(ctx context.Context, t *trial) error
}

// trial is a study at one size.
type trial struct {
	lab     *lab
	pid     int                // of the process whose time counts
	Size    int                `json:"size"`
	Figures map[string]float64 `json:"figures"`
	names   []string           // of the figures, in order
}

// growth is the result of a study.
type growth struct {
	Workload string   `json:"workload"`
	Over     string   `json:"over"`
	Trials   []*trial `json:"trials"`
}

func (s study) title() string { return s.name }

func (s study) run(ctx context.Context, lab *lab, out io.Writer) error {
	g := growth{Workload: s.name, Over: s.over}
	for _, size := range s.sizes {
		t := &trial{lab: lab, Size: lab.populated(size), Figures: map[string]float64{}}
		if err := s.try(ctx, t); err != nil {
			return fmt.Errorf("with %d %s: %w", t.Size, s.over, err)
		}
		g.Trials = append(g.Trials, t)
	}
	return lab.show(out, g)
}

func (s study) try(ctx context.Context, t *trial) error {
	const longest = 10 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, longest, fmt.Errorf("it took over %s; a message may have been lost", longest))
	defer cancel()
	defer t.lab.stopServers()
	return s.measure(ctx, t)
}

func (g growth) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n  %-42s", g.Workload, g.Over)
	for _, t := range g.Trials {
		fmt.Fprintf(&text, " %11d", t.Size)
	}
	text.WriteString("  last/first\n")
	first, last := g.Trials[0], g.Trials[len(g.Trials)-1]
	for _, name := range first.names {
		fmt.Fprintf(&text, "  %-42s", name)
		for _, t := range g.Trials {
			fmt.Fprintf(&text, " %11.2f", t.Figures[name])
		}
		if first.Figures[name] > 0 {
			fmt.Fprintf(&text, "  %10.2f", last.Figures[name]/first.Figures[name])
		}
		text.WriteString("\n")
	}
	return text.String()
}

func (t *trial) note(name string, figure float64) {
	t.names, t.Figures[name] = append(t.names, name), figure
}

// turns is how often to do something that is usually done so often.
func (t *trial) turns(usual int) int { return max(1, int(float64(usual)*t.lab.scale)) }

// serve starts the server whose time counts.
func (t *trial) serve(ctx context.Context) (url string, err error) {
	if url, err = t.lab.start(ctx, espalierServer); err == nil {
		t.pid = t.lab.latestPid()
	}
	return url, err
}

// charge notes the microseconds of processor time for each of the units that some work does.
func (t *trial) charge(what string, units int, work func() error) error {
	before, err := processorTime(t.pid)
	if err != nil {
		return err
	}
	if err := work(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	after, err := processorTime(t.pid)
	t.note("µs "+what, float64(after-before)/float64(time.Microsecond)/float64(units))
	return err
}

// chargeEach is charge for work whose units several workers share.
func (t *trial) chargeEach(ctx context.Context, what string, units int, do func(i int) error) error {
	return t.charge(what, units, func() error { return inParallel(ctx, units, do) })
}

// inParallel calls do with each number below count, until one call fails.
func inParallel(ctx context.Context, count int, do func(i int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next atomic.Int64
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					fail(err)
				}
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

const workers = 16

// steps runs each until one fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// soak keeps a server under a steady mixed load, and fails unless what it holds stays level.
type soak struct{}

const soakSamples = 120

// gauge is something that the soak watches. Slack is a rise that is too small to mean anything.
type gauge struct {
	name, metric string
	unit, slack  float64
}

const mebibyte = 1 << 20

// soakGauges ends with the disk, which is measured from outside.
var soakGauges = []gauge{
	{"resident MiB", "process_resident_memory_bytes", mebibyte, 2},
	{"heap goal MiB", "go_memstats_next_gc_bytes", mebibyte, 1}, // follows the live heap, without the teeth of its garbage
	{"goroutines", "go_goroutines", 1, 10},
	{"open files", "process_open_fds", 1, 10},
	{"disk MiB", "", mebibyte, 2},
}

// course is how one gauge went.
type course struct {
	Name    string     `json:"name"`
	Peaks   [3]float64 `json:"peaks"` // of each third of the time
	Flat    bool       `json:"flat"`
	Samples []float64  `json:"samples"`
}

// judge compares peaks, as collections and compactions make teeth. The first third is for caches to fill.
func (g gauge) judge(samples []float64) course {
	c := course{Name: g.name, Samples: samples}
	for third := range c.Peaks {
		c.Peaks[third] = slices.Max(samples[third*len(samples)/3 : (third+1)*len(samples)/3])
	}
	c.Flat = c.Peaks[2] <= 1.05*c.Peaks[1]+g.slack
	return c
}

type soakResult struct {
	Workload string            `json:"workload"`
	Seconds  float64           `json:"seconds"`
	Done     map[string]uint64 `json:"done"` // by strand
	Flat     bool              `json:"flat"`
	Courses  []course          `json:"courses"`
}

func (r soakResult) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: the peak in each third of %.0f seconds\n", r.Workload, r.Seconds)
	for _, c := range r.Courses {
		verdict := "flat"
		if !c.Flat {
			verdict = "GROWING"
		}
		fmt.Fprintf(&text, "  %-16s %9.1f %9.1f %9.1f  %s\n", c.Name, c.Peaks[0], c.Peaks[1], c.Peaks[2], verdict)
	}
	for _, s := range strands {
		fmt.Fprintf(&text, "  %d %s\n", r.Done[s.name], s.name)
	}
	return text.String()
}

func (soak) title() string { return "soak" }

func (s soak) run(ctx context.Context, lab *lab, out io.Writer) error {
	r, err := s.measure(ctx, lab)
	if err == nil {
		err = lab.show(out, r)
	}
	if err == nil && !r.Flat {
		err = errors.New("something was still growing in the last third")
	}
	return err
}

func (s soak) measure(ctx context.Context, lab *lab) (soakResult, error) {
	url, err := lab.start(ctx, espalierServer)
	if err != nil {
		return soakResult{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, lab.soakTime+2*time.Minute, errors.New("it is two minutes late; a message may have been lost"))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := soakResult{Workload: s.title(), Seconds: lab.soakTime.Seconds(), Done: map[string]uint64{}, Flat: true}
	var running sync.WaitGroup
	for _, s := range strands {
		b := beat{period: time.Second / s.rate, fail: func(err error) { fail(fmt.Errorf("%s: %w", s.name, err)) }}
		b.total = uint64(lab.soakTime / b.period)
		r.Done[s.name] = b.total
		running.Go(func() {
			if err := s.play(ctx, url, b); err != nil {
				b.fail(err)
			}
		})
	}
	samples := make([][]float64, len(soakGauges))
	if _, err := pace(ctx, lab.soakTime/soakSamples, soakSamples, func(uint64) error { return sampleGauges(ctx, url, lab.dataDir(), samples) }); err != nil {
		fail(err)
	}
	if running.Wait(); ctx.Err() != nil {
		return r, context.Cause(ctx)
	}
	for i, g := range soakGauges {
		c := g.judge(samples[i])
		r.Courses, r.Flat = append(r.Courses, c), r.Flat && c.Flat
	}
	return r, nil
}

func sampleGauges(ctx context.Context, url, data string, samples [][]float64) error {
	var metrics []string
	for _, g := range soakGauges[:len(soakGauges)-1] {
		metrics = append(metrics, g.metric)
	}
	values, err := scrape(ctx, url, metrics...)
	if err != nil {
		return err
	}
	disk, err := folderSize(data)
	for i, value := range append(values, disk) {
		samples[i] = append(samples[i], value/soakGauges[i].unit)
	}
	return err
}

func folderSize(dir string) (bytes float64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil { // else a compaction has just removed it
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes, err
}

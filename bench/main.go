// Bench measures Espalier beside its peers, in one run on one machine. Each server is a process of its own on
// loopback, driven through its makers' Go client. Start it with bench/run; docs/benchmarks.md has the methods.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// job is something that can be measured by name.
type job interface {
	title() string
	run(ctx context.Context, lab *lab, out io.Writer) error
}

// groups name several jobs at once. The first runs when nothing is named.
var groups = []struct {
	name string
	jobs []job
}{
	{"peers", []job{fanout, latency, durable, match100k, xmlDecode, httpPosts}},
	{"more", []job{fanoutKept, httpBare, natsDispatcher, natsDispatcherSingle, knNotify, knNotifyPersistent, knTunnels}},
	{"scaling", []job{manySubscriptions, manySubscribers, coresFanout, coresDurable, coresHTTP, idleConnections, manyQueues, manyTopics, churn}},
	{"kinds", kindStudies()},
	{"long", []job{soak{}}},
}

// settings say how much to measure and how to show it.
type settings struct {
	rounds     int
	scale      float64 // of each round's usual size
	population float64 // of the usual number of subscriptions, queues and the like; below 1 only in tests
	soakTime   time.Duration
	asJSON     bool
	profiles   string // the folder for them, if any
}

func (s settings) populated(usual int) int { return max(1, int(float64(usual)*s.population)) }

func main() {
	serveSideIfAsked()
	s := settings{scale: 1, population: 1}
	quick := flag.Bool("quick", false, "make each round a quarter of its usual size")
	flag.IntVar(&s.rounds, "rounds", 5, "how often to measure each side")
	flag.BoolVar(&s.asJSON, "json", false, "print a line of JSON for each workload")
	flag.StringVar(&s.profiles, "profiles", "", "write a CPU profile of each side of match-100k and xml-decode to this `folder`")
	flag.DurationVar(&s.soakTime, "duration", 20*time.Minute, "how long the soak lasts")
	chart := flag.Bool("chart", false, "measure nothing, but draw the lines of --json on the standard input as SVG")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: bench/run [options] [workload or group...]\n\n%s\n\nOptions:\n", catalogue())
		flag.PrintDefaults()
	}
	var names []string
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) { // options may follow names
		names = append(names, flag.Arg(0))
	}
	if *chart {
		exitOn(drawChart(os.Stdin, os.Stdout), 1)
		return
	}
	if *quick {
		s.scale = 0.25
	}
	chosen, err := choose(names)
	if err == nil && s.rounds < 1 {
		err = fmt.Errorf("--rounds must be at least 1, not %d", s.rounds)
	}
	if err == nil && s.soakTime < time.Second {
		err = fmt.Errorf("--duration must be at least 1s, not %s", s.soakTime)
	}
	exitOn(err, 2)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, chosen, s, os.Stdout)
	stop()
	exitOn(err, 1)
}

func exitOn(err error, code int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(code)
	}
}

func catalogue() string {
	text := "Groups and their workloads; the first runs if none is named:"
	for _, group := range groups {
		var names []string
		for _, j := range group.jobs {
			names = append(names, j.title())
		}
		text += fmt.Sprintf("\n  %-8s %s", group.name, strings.Join(names, ", "))
	}
	return text
}

func choose(names []string) (chosen []job, err error) {
	if len(names) == 0 {
		return groups[0].jobs, nil
	}
	for _, name := range names {
		before := len(chosen)
		for _, group := range groups {
			chosen = append(chosen, slices.DeleteFunc(slices.Clone(group.jobs), func(j job) bool { return name != group.name && name != j.title() })...)
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("unknown workload %q\n%s", name, catalogue())
		}
	}
	return chosen, nil
}

// run goes on after a job has failed, so that one failure does not cost the others' figures.
func run(ctx context.Context, chosen []job, s settings, out io.Writer) (failures error) {
	lab, err := newLab(s)
	if err != nil {
		return err
	}
	defer lab.close()
	for _, j := range chosen {
		if err := j.run(ctx, lab, out); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", j.title(), err))
		}
		if lab.stopServers(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return failures
}

// Bench measures Espalier beside its peers, in one run on one machine. Each server is a process of its own on
// loopback, driven through its makers' Go client. Start it with bench/run.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

var workloads = []workload{fanout, natsDispatcher, natsDispatcherSingle, durable, durableSynced, knNotify, knNotifyPersistent, knTunnels}

// settings say how much to measure and how to show it.
type settings struct {
	rounds int
	scale  float64 // of each round's usual size
	asJSON bool
}

func main() {
	var s settings
	quick := flag.Bool("quick", false, "make each round a quarter of its usual size")
	flag.IntVar(&s.rounds, "rounds", 5, "how often to measure each side")
	flag.BoolVar(&s.asJSON, "json", false, "print a line of JSON for each workload")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: bench/run [options] [workload...]\n\nWorkloads: %s\n\nOptions:\n", workloadNames())
		flag.PrintDefaults()
	}
	flag.Parse()
	if s.scale = 1; *quick {
		s.scale = 0.25
	}
	chosen, err := choose(flag.Args())
	if err == nil && s.rounds < 1 {
		err = fmt.Errorf("--rounds must be at least 1, not %d", s.rounds)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, chosen, s, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func workloadNames() string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return strings.Join(names, ", ")
}

func choose(names []string) (chosen []workload, err error) {
	if len(names) == 0 {
		return workloads, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown workload %q; there are: %s", name, workloadNames())
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

func run(ctx context.Context, chosen []workload, s settings, out io.Writer) error {
	lab, err := newLab()
	if err != nil {
		return err
	}
	defer lab.close()
	for _, w := range chosen {
		result, err := w.measure(ctx, lab, s)
		if err == nil {
			err = result.print(out, s.asJSON)
		}
		if lab.stopServers(); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

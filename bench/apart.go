package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"
)

// A library is measured in a copy of this program, so that it collects its own garbage and has only its own heap
// to mark.
const sideVariable = "ESPALIER_BENCH_SIDE"

// library is a side that needs no server. Load returns its round.
type library struct {
	name string
	load func(ctx context.Context, s settings) (round, error)
}

// libraries are ours and the peer, by workload.
var libraries = map[string][2]library{
	"match-100k": {{us, loadEspalierMatcher}, {"Quamina", loadQuamina}},
	"xml-decode": {{us, loadEspalierDecoder}, {"etree", loadEtree}},
}

// sideOrder tells a copy what to be.
type sideOrder struct {
	Workload   string
	Side       int
	Population float64
	Profile    string // the file for that of its latest round, if any
}

func libraryWorkload(name, unit string) workload {
	return workload{name: name, unit: unit, prepare: func(ctx context.Context, lab *lab) (sides []side, err error) {
		for i, l := range libraries[name] {
			order := sideOrder{Workload: name, Side: i, Population: lab.population}
			if lab.profiles != "" {
				order.Profile = filepath.Join(lab.profiles, name+"-"+l.name+".pprof")
			}
			round, err := lab.startSide(ctx, order)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", l.name, err)
			}
			sides = append(sides, side{name: l.name, round: round})
		}
		return sides, nil
	}}
}

// startSide returns once the copy has loaded. Each round sends it a scale, and gets a figure.
func (l *lab) startSide(ctx context.Context, order sideOrder) (round, error) {
	self, selfErr := os.Executable()
	text, orderErr := json.Marshal(order)
	process := exec.CommandContext(ctx, self)
	process.Env, process.Stderr = append(os.Environ(), sideVariable+"="+string(text)), os.Stderr
	scales, inErr := process.StdinPipe()
	figures, outErr := process.StdoutPipe()
	if err := errors.Join(selfErr, orderErr, inErr, outErr); err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	l.servers = append(l.servers, process)
	hear := func() (figure float64, err error) {
		if _, err := fmt.Fscanln(figures, &figure); err != nil {
			return 0, fmt.Errorf("its process has ended: %w", err)
		}
		return figure, nil
	}
	_, err := hear()
	return func(ctx context.Context, scale float64) (float64, error) {
		defer context.AfterFunc(ctx, func() { _ = process.Process.Kill() })()
		if _, err := fmt.Fprintln(scales, scale); err != nil {
			return 0, err
		}
		figure, err := hear()
		return figure, cmp.Or(context.Cause(ctx), err)
	}, err
}

// serveSideIfAsked does not return in a copy.
func serveSideIfAsked() {
	if text := os.Getenv(sideVariable); text != "" {
		var order sideOrder
		exitOn(json.Unmarshal([]byte(text), &order), 2)
		exitOn(order.serve(context.Background()), 1)
		os.Exit(0)
	}
}

func (o sideOrder) serve(ctx context.Context) error {
	round, err := libraries[o.Workload][o.Side].load(ctx, settings{population: o.Population})
	for figure := 0.0; err == nil; {
		runtime.GC() // so that no collection runs on into the other side's round
		fmt.Println(figure)
		var scale float64
		if _, err = fmt.Scanln(&scale); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			figure, err = o.profiled(ctx, round, scale)
		}
	}
	return err
}

func (o sideOrder) profiled(ctx context.Context, r round, scale float64) (float64, error) {
	if o.Profile != "" {
		file, err := os.Create(o.Profile)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return 0, err
		}
		defer pprof.StopCPUProfile()
	}
	return r(ctx, scale)
}

// repeated returns a round that does one thing many times, and gives the rate.
func repeated(usual int, do func(turn int) error) round {
	return func(_ context.Context, scale float64) (float64, error) {
		count, began := int(float64(usual)*scale), time.Now()
		for turn := range count {
			if err := do(turn); err != nil {
				return 0, err
			}
		}
		return float64(count) / time.Since(began).Seconds(), nil
	}
}

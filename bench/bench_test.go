package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestEveryWorkloadRunsAgainstRealServers(t *testing.T) {
	var out bytes.Buffer
	if err := run(t.Context(), workloads, settings{rounds: 1, scale: 0.03, asJSON: true}, &out); err != nil {
		t.Fatal(err)
	}
	lines := json.NewDecoder(&out)
	for _, w := range workloads {
		var line struct {
			Workload, Peer      string
			Ours, Theirs, Ratio float64
		}
		if err := lines.Decode(&line); err != nil {
			t.Fatal(err)
		}
		if w.cost {
			line.Ours, line.Theirs = line.Theirs, line.Ours
		}
		if line.Workload != w.name || line.Peer != w.peer || line.Ours <= 0 || line.Theirs <= 0 || line.Ratio != line.Ours/line.Theirs {
			t.Errorf("%s gave %+v", w.name, line)
		}
	}
}

// faultyBroker hands messages straight on, but what its fault makes of the hundredth.
type faultyBroker struct {
	fault     func(payload []byte) [][]byte
	receivers []func([]byte)
}

func (b *faultyBroker) subscribe(_ context.Context, receive func([]byte), _ func(error)) (func(), error) {
	b.receivers = append(b.receivers, receive)
	return func() {}, nil
}

func (b *faultyBroker) publisher(context.Context) (func([]byte) error, func(), error) {
	return func(payload []byte) error {
		for i, receive := range b.receivers {
			if i != 2 || binary.LittleEndian.Uint64(payload) != 100 {
				receive(payload)
				continue
			}
			for _, faulty := range b.fault(payload) {
				receive(faulty)
			}
		}
		return nil
	}, func() {}, nil
}

func TestFanoutFailsUnlessEachMessageArrivesOnceAndWhole(t *testing.T) {
	for name, fault := range map[string]func([]byte) [][]byte{
		"lost":     func([]byte) [][]byte { return nil },
		"repeated": func(p []byte) [][]byte { return [][]byte{p, p} },
		"cut":      func(p []byte) [][]byte { return [][]byte{p[:20]} },
	} {
		if _, err := fanoutRound(&faultyBroker{fault: fault})(t.Context(), 0.001); err == nil || !strings.Contains(err.Error(), "subscriber 2") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSidesTakeTurnsAndTheWarmUpIsLeftOut(t *testing.T) {
	var order string
	side := func(name string, figures ...float64) round {
		return func(context.Context, float64) (figure float64, _ error) {
			order, figure, figures = order+name, figures[0], figures[1:]
			return figure, nil
		}
	}
	w := workload{prepare: func(context.Context, *lab) (ours, theirs round, err error) {
		return side("o", 1000, 9, 3, 6), side("t", 1000, 2, 4, 1), nil
	}}
	r, err := w.measure(t.Context(), nil, settings{rounds: 3})
	if err != nil || order != "ottootto" || r.Ratio != 3 || !slices.Equal(r.OursSpread[:], []float64{3, 9}) {
		t.Errorf("order %s, result %+v, error %v", order, r, err)
	}
}

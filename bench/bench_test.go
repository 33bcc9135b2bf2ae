package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

func TestMain(m *testing.M) {
	serveSideIfAsked()
	m.Run()
}

func TestEveryWorkloadRunsAgainstRealServers(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	jobs, _ := choose([]string{"peers", "more", "scaling", "kinds"})
	if err := run(t.Context(), jobs, settings{rounds: 1, scale: 0.004, population: 0.005, asJSON: true}, &out); err != nil {
		t.Fatal(err)
	}
	lines := json.NewDecoder(&out)
	for _, j := range jobs {
		var line map[string]any
		if err := lines.Decode(&line); err != nil {
			t.Fatal(err)
		}
		if s, ok := j.(study); ok {
			if trials, _ := line["trials"].([]any); line["workload"] != s.name || len(trials) != len(s.sizes) || len(trials[0].(map[string]any)["figures"].(map[string]any)) < 2 {
				t.Errorf("%s gave %v", s.name, line)
			}
			continue
		}
		more, less := line["ours"].(float64), line["theirs"].(float64)
		if j.(workload).cost {
			more, less = less, more
		}
		if line["workload"] != j.title() || line["peer"] == "" || more <= 0 || less <= 0 || line["ratio"] != more/less {
			t.Errorf("%s gave %v", j.title(), line)
		}
	}
}

func TestJobsAreChosenByNameOrGroup(t *testing.T) {
	for names, want := range map[string]string{
		"":           "fanout latency durable match-100k xml-decode http",
		"http peers": "http fanout latency durable match-100k xml-decode http",
		"fanout fan": "",
	} {
		jobs, err := choose(strings.Fields(names))
		var got []string
		for _, j := range jobs {
			got = append(got, j.title())
		}
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %v, %v", names, got, err)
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
		if _, err := fanoutRound(&faultyBroker{fault: fault}, fanoutSubscribers, fanoutMessages)(t.Context(), 0.001); err == nil || !strings.Contains(err.Error(), "subscriber 2") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSidesTakeTurnsAndTheWarmUpIsLeftOut(t *testing.T) {
	var order string
	giving := func(name string, figures ...float64) side {
		return side{name: name, round: func(context.Context, float64) (figure float64, _ error) {
			order, figure, figures = order+name, figures[0], figures[1:]
			return figure, nil
		}}
	}
	w := workload{prepare: func(context.Context, *lab) ([]side, error) {
		return []side{giving("a", 1000, 9, 3, 6), giving("b", 1000, 2, 4, 1), giving("c", 1000, 12, 12, 12)}, nil
	}}
	r, err := w.measure(t.Context(), &lab{settings: settings{rounds: 3}})
	if err != nil || order != "abcbcacababc" || r.Ratio != 3 || r.Also[0].Ratio != 0.5 || r.OursSpread != [2]float64{3, 9} {
		t.Errorf("order %s, result %+v, error %v", order, r, err)
	}
}

func TestLatencyChargesAStallToAllThatItHoldsUp(t *testing.T) {
	const stall = 400 * latencyPeriod
	delays, err := timeDeliveries(t.Context(), &faultyBroker{fault: func(p []byte) [][]byte {
		time.Sleep(stall) // the fault itself
		return [][]byte{p}
	}}, 300)
	if err != nil || len(delays) != 900 || slices.Min(delays) < 0 {
		t.Fatal(delays, err)
	}
	if last := delays[299]; last < stall-200*latencyPeriod {
		t.Errorf("a message that was due during the stall was charged only %v", last)
	}
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	var delays []time.Duration
	for i := range time.Duration(200) {
		delays = append(delays, (200-i)*time.Microsecond)
	}
	if got := [3]float64{percentile(delays, 50), percentile(delays, 99), percentile(delays, 99.9)}; got != [3]float64{100, 198, 200} {
		t.Error(got)
	}
}

func TestPostsMustArriveInTheOrderOfTheirConnection(t *testing.T) {
	if len(postedQuote) != 600 {
		t.Errorf("the event has %d bytes", len(postedQuote))
	}
	for _, c := range []struct {
		numbers []int
		good    bool
	}{{[]int{1, 0, 17, 2, 16}, true}, {[]int{1, 16, 0}, false}, {[]int{0, 1, 0}, false}} {
		var failure error
		receive := postReceiver(newAudience(1, 32, func(err error) { failure = err }).counter(0))
		for _, n := range c.numbers {
			receive(&core.Event{ID: strconv.Itoa(firstPost + n), Fields: make([]core.Field, quoteAttributes)})
		}
		if (failure == nil) != c.good {
			t.Errorf("%v: %v", c.numbers, failure)
		}
	}
}

func TestMatchFailsOnAMissingOrAFurtherMatch(t *testing.T) {
	_, samples := makePatterns(1000)
	byCount := map[int]int{}
	for _, s := range samples {
		byCount[len(s.matches)]++
	}
	if byCount[0] < 100 || byCount[1] < 500 || byCount[2] < 100 {
		t.Errorf("the events by their number of matches: %v", byCount)
	}
	for _, wrong := range [][]int{{3}, {3, 5, 5}, {3, 4}} {
		round := matchRound([]sample{{matches: []int{3, 5}}}, func([]byte) ([]int, error) { return wrong, nil })
		if _, err := round(t.Context(), 0.001); err == nil {
			t.Errorf("%v passed", wrong)
		}
	}
}

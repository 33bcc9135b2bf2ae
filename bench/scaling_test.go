package main

import (
	"bytes"
	"encoding/xml"
	"math"
	"strings"
	"testing"
	"time"
)

func TestTheSoakDeliversEveryStrandAndSamplesEveryGauge(t *testing.T) {
	t.Parallel()
	lab, err := newLab(settings{soakTime: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	defer lab.close()
	r, err := soak{}.measure(t.Context(), lab)
	if err != nil || len(r.Courses) != len(soakGauges) {
		t.Fatal(r, err)
	}
	for _, c := range r.Courses {
		if len(c.Samples) != soakSamples || c.Peaks[2] <= 0 {
			t.Errorf("%+v", c)
		}
	}
}

func TestTheSoakTellsALeakFromTeethAndAWarmUp(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(i float64) float64
		flat bool
	}{
		"teeth":              {func(i float64) float64 { return 10 + 5*math.Mod(i, 17) }, true},
		"a cache that fills": {func(i float64) float64 { return 3 * min(i, 50) }, true},
		"a leak":             {func(i float64) float64 { return 100 + i/3 }, false},
		"a leak under teeth": {func(i float64) float64 { return i + 5*math.Mod(i, 17) }, false},
	} {
		samples := make([]float64, soakSamples)
		for i := range samples {
			samples[i] = c.at(float64(i))
		}
		if got := soakGauges[0].judge(samples); got.Flat != c.flat {
			t.Errorf("%s: peaks of %v", name, got.Peaks)
		}
	}
}

func TestTheChartDrawsEachRatioFromOne(t *testing.T) {
	const lines = `{"workload":"a<b","peer":"P&Q","unit":"events a second","ours":1234567,"theirs":308642,"ratio":4,"also":[{"peer":"R","ratio":0.5}]}

{"workload":"queues","trials":[]}`
	var svg bytes.Buffer
	if err := drawChart(strings.NewReader(lines), &svg); err != nil {
		t.Fatal(err)
	}
	var chart struct {
		Texts []string `xml:"text"`
		Rects []struct {
			X     float64 `xml:"x,attr"`
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(svg.Bytes(), &chart); err != nil || len(chart.Rects) != 3 {
		t.Fatal(&svg, err)
	}
	if ahead, behind := chart.Rects[1], chart.Rects[2]; behind.X+behind.Width != ahead.X || ahead.Width != 2*behind.Width {
		t.Errorf("the bars are %+v and %+v", ahead, behind)
	}
	if texts := strings.Join(chart.Texts, "|"); !strings.Contains(texts, "a<b, against P&Q|1,230,000 against 309,000 events a second|4.00×") {
		t.Error(texts)
	}
	for input, want := range map[string]string{"": "no results", lines + "\nfanout:": "line 4", `{"peer":"P"}`: "line 1"} {
		if err := drawChart(strings.NewReader(input), &svg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", input, err)
		}
	}
}

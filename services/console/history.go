package console

import (
	"context"
	"math"
	"runtime/metrics"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

const sampleInterval = time.Second

// history keeps the recent readings of every metric, so that a chart is full when its page opens.
type history struct {
	length int // samples

	mu     sync.Mutex
	latest time.Time
	tracks map[metricName]*track
}

type metricName struct{ component, metric string }

type track struct {
	reading float64   // the latest
	points  []float64 // a gauge's readings or a counter's rates, oldest first
}

func newHistory(reach time.Duration) *history { return &history{length: int(reach / sampleInterval)} }

// follow goes by the system's clock, because the charts are for someone who watches in real time.
func (h *history) follow(ctx context.Context, read func() []core.Metric) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		readings := read() // it may wait for the broker, so the time is taken after it
		h.record(time.Now(), readings)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (h *history) record(now time.Time, readings []core.Metric) {
	sums := map[metricName]core.Metric{}
	for _, m := range readings {
		name := metricName{m.Component, m.Name}
		if m.Value += sums[name].Value; !math.IsNaN(m.Value) && !math.IsInf(m.Value, 0) {
			sums[name] = m
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	elapsed := now.Sub(h.latest)
	if elapsed < sampleInterval/2 { // a late sample's successor, whose rate would be noise
		return
	}
	tracks := make(map[metricName]*track, len(sums))
	for name, m := range sums {
		t, known := h.tracks[name]
		if !known {
			t = new(track)
		}
		switch {
		case m.Gauge:
			t.points = append(t.points, m.Value)
		case known && m.Value >= t.reading:
			t.points = append(t.points, (m.Value-t.reading)/elapsed.Seconds())
		case known: // its component has started afresh
			t.points = append(t.points, m.Value/elapsed.Seconds())
		}
		t.reading, t.points = m.Value, t.points[max(0, len(t.points)-h.length):]
		tracks[name] = t
	}
	h.latest, h.tracks = now, tracks
}

func (h *history) chart(c panel.Chart) object {
	h.mu.Lock()
	defer h.mu.Unlock()
	series := []object{}
	for _, s := range c.Series {
		points := []float64{}
		if t := h.tracks[metricName{s.Component, s.Metric}]; t != nil {
			points = append(points, t.points...)
		}
		series = append(series, object{"label": s.Label, "points": points, "bytes": strings.HasSuffix(strings.TrimSuffix(s.Metric, "_total"), "_bytes")})
	}
	return object{"kind": "chart", "title": c.Title, "series": series, "seconds": h.length}
}

func heapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

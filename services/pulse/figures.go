package pulse

import (
	"math"
	"runtime/metrics"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Pulse is one line of the stream.
type Pulse struct {
	Number int64     `json:"pulse"` // from 1; a jump shows that the reader has missed some
	Time   time.Time `json:"time"`
	Every  float64   `json:"every"`  // seconds until the next
	Uptime float64   `json:"uptime"` // seconds since the first
	Node   string    `json:"node"`   // changes when the service restarts
	Name   string    `json:"name,omitempty"`
	Role   string    `json:"role,omitempty"`
	Rate   Rate      `json:"rate"`
	Memory Memory    `json:"memory"`
	// Broker has the broker's own metrics, and Components those of each component that has any. A second use of
	// a component is "name#2".
	Broker     map[string]float64            `json:"broker"`
	Components map[string]map[string]float64 `json:"components"`
}

// Rate is in events published a second.
type Rate struct {
	Now  float64 `json:"now"`  // since the pulse before
	Peak float64 `json:"peak"` // the highest Now
	Mean float64 `json:"mean"` // since the first pulse
}

// Memory is in bytes.
type Memory struct {
	Heap  uint64 `json:"heap"`  // taken by objects, garbage included
	Total uint64 `json:"total"` // held by the Go runtime
}

// named is the discovery service, which is not imported so that pulses link no mDNS.
type named interface{ Identity() (name, role string) }

// read returns the figures of the moment; [history.add] fills in the rest.
func read(broker *core.Broker, every time.Duration) Pulse {
	p := Pulse{
		Every: every.Seconds(), Node: broker.Node(), Memory: readMemory(),
		Broker: map[string]float64{}, Components: map[string]map[string]float64{},
	}
	if service, ok := core.Find[named](broker); ok {
		p.Name, p.Role = service.Identity()
	}
	for _, m := range broker.Metrics() {
		if !math.IsNaN(m.Value) && !math.IsInf(m.Value, 0) { // JSON has neither
			p.figuresOf(m)[m.Name] = m.Value
		}
	}
	p.Time = broker.Clock().Now()
	return p
}

func (p *Pulse) figuresOf(m core.Metric) map[string]float64 {
	owner := m.Component
	if owner == "" {
		return p.Broker
	}
	if m.Instance > 0 {
		owner += "#" + strconv.Itoa(m.Instance+1)
	}
	if p.Components[owner] == nil {
		p.Components[owner] = map[string]float64{}
	}
	return p.Components[owner]
}

func readMemory() Memory {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	return Memory{Heap: samples[0].Value.Uint64(), Total: samples[1].Value.Uint64() - samples[2].Value.Uint64()}
}

// history is what a pulse needs to know of the earlier ones.
type history struct {
	pulses      int64
	first, last mark
	rate        Rate
}

// mark is how many events had been published by a time.
type mark struct {
	at     time.Time
	events float64
}

func (m mark) rateSince(earlier mark) float64 {
	return rounded((m.events - earlier.events) / m.at.Sub(earlier.at).Seconds())
}

func rounded(x float64) float64 { return math.Round(x*1000) / 1000 }

// add numbers a pulse, and works out its uptime and rates.
func (h *history) add(p *Pulse) {
	now := mark{p.Time, p.Broker["events_total"]}
	if h.pulses++; h.pulses == 1 {
		h.first, h.last = now, now
	}
	// The pulse that follows a reconfiguration may come at once, and one event in no time is no peak.
	if now.at.Sub(h.last.at).Seconds() >= p.Every/2 {
		current := now.rateSince(h.last)
		h.rate, h.last = Rate{Now: current, Peak: max(current, h.rate.Peak), Mean: now.rateSince(h.first)}, now
	}
	p.Number, p.Uptime, p.Rate, p.Time = h.pulses, rounded(now.at.Sub(h.first.at).Seconds()), h.rate, p.Time.UTC()
}

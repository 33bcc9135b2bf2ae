package core

import (
	"slices"
	"sync/atomic"
)

// Metric is one reading of a counter or a gauge.
type Metric struct {
	Name, Help string
	Gauge      bool
	Value      float64
	Component  string // empty for the broker's own
	Instance   int    // tells apart uses of one component that report the same name, from 0
}

// Counter is a number that only grows. It is safe for concurrent use.
type Counter struct{ value atomic.Uint64 }

// Add adds n.
func (c *Counter) Add(n int) { c.value.Add(uint64(n)) }

type meterReading struct {
	Metric
	read func() float64
}

// Counter declares a counter. Its name is written as for Prometheus, such as "events_in_total".
func (s *Setup) Counter(name, help string) *Counter {
	c := new(Counter)
	s.instance.meters = append(s.instance.meters, meterReading{Metric{Name: name, Help: help}, func() float64 { return float64(c.value.Load()) }})
	return c
}

// Gauge declares a number that may go up and down. Read is called one at a time with components' other code.
// A component's gauges and counters are read in the order of their declaration.
func (s *Setup) Gauge(name, help string, read func() float64) {
	s.instance.meters = append(s.instance.meters, meterReading{Metric{Name: name, Help: help, Gauge: true}, read})
}

// counts is guarded by the engine's lock.
type counts struct {
	ordered, refused, notifications, dropped, evicted, failed, commits, failedCommits, failedEffects uint64
}

// Metrics reads the broker's counters and gauges, and those of its components.
func (b *Broker) Metrics() []Metric {
	b.mu.Lock()
	defer b.mu.Unlock()
	counter := func(name, help string, n uint64) Metric { return Metric{Name: name, Help: help, Value: float64(n)} }
	gauge := func(name, help string, n int) Metric {
		return Metric{Name: name, Help: help, Gauge: true, Value: float64(n)}
	}
	metrics := []Metric{
		counter("events_total", "Events that were given a place in the order.", b.counts.ordered),
		counter("events_refused_total", "Events that a limit, the authorizer or an input filter refused.", b.counts.refused),
		counter("notifications_total", "Notifications that passed the output filters.", b.counts.notifications),
		counter("notifications_dropped_total", "Notifications that a full outbox dropped.", b.counts.dropped),
		counter("state_dropped_total", "Partial matches dropped to keep to a memory budget.", b.counts.evicted),
		counter("subscriptions_failed_total", "Subscriptions that an error ended.", b.counts.failed),
		counter("commits_total", "Groups of transactions committed.", b.counts.commits),
		counter("commits_failed_total", "Commits that failed.", b.counts.failedCommits),
		counter("effects_failed_total", "Effects that failed or found their queue full.", b.counts.failedEffects),
		gauge("subscriptions", "Subscriptions in force.", len(b.subscriptions)),
		gauge("outbox_bytes", "Bytes that wait for subscribers.", b.outboxes.bytes()),
		gauge("timers", "Timers that are set.", b.timers.Len()),
		gauge("generation", "Configurations that have been in force.", int(b.gen.number)),
	}
	for _, in := range b.gen.instances {
		for _, reading := range in.meters {
			m := reading.Metric
			m.Component = in.Name
			for slices.ContainsFunc(metrics, func(o Metric) bool { return o.Name == m.Name && o.Component == m.Component && o.Instance == m.Instance }) {
				m.Instance++
			}
			b.callBack(func() { m.Value = reading.read() })
			metrics = append(metrics, m)
		}
	}
	return metrics
}

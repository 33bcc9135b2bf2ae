// Package performance has the filters that count what passes them, for the broker's metrics.
package performance

import (
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

var params = core.Params{core.Duration("window").Default("10s").Positive().Doc("The time over which rates are averaged.")}

// Input measures the events that reach its place among the input filters, also those refused after it.
var Input = core.InputFilter{
	Name:    "performance",
	Doc:     "Counts the events that reach it and their size, and measures their rate.",
	Example: `<filter use="performance" window="10s"/>`,
	Params:  params,
	New: func(s *core.Setup) (core.Admit, error) {
		events := newFlow(s, "input_events", "Events that reached the input filter")
		bytes := newFlow(s, "input_bytes", "Bytes that those events take in memory")
		return func(tx *core.Tx, e *core.Event) (*core.Event, error) {
			now := tx.Now()
			events.add(now, 1)
			bytes.add(now, e.Size())
			return e, nil
		}, nil
	},
}

// Output measures the notifications that reach its place among the output filters.
var Output = core.OutputFilter{
	Name:    "performance",
	Doc:     "Counts the notifications that reach it, their events and their size, and measures their rate.",
	Example: `<filter use="performance" window="10s"/>`,
	Params:  params,
	New: func(s *core.Setup) (core.Release, error) {
		notifications := newFlow(s, "output_notifications", "Notifications that reached the output filter")
		events := newFlow(s, "output_events", "Events in those notifications")
		bytes := newFlow(s, "output_bytes", "Bytes that the events of those notifications take in memory")
		return func(_ *core.Subscription, released []*core.Event) ([]*core.Event, error) {
			now := s.Broker().Clock().Now()
			notifications.add(now, 1)
			events.add(now, len(released))
			for _, e := range released {
				bytes.add(now, e.Size())
			}
			return released, nil
		}, nil
	},
}

// slotsInWindow is how many steps a rate's window moves on by in its own length.
const slotsInWindow = 10

// flow is a total, and its growth in each of the latest slots of time.
type flow struct {
	total *core.Counter
	width time.Duration
	slots [slotsInWindow + 1]slot // one more is being filled
}

type slot struct {
	number uint64
	amount int
}

func newFlow(s *core.Setup, name, help string) *flow {
	f := &flow{total: s.Counter(name+"_total", help+"."), width: max(s.Duration("window")/slotsInWindow, 1)}
	s.Gauge(name+"_per_second", help+", each second.", func() float64 { return f.rate(s.Broker().Clock().Now()) })
	return f
}

func (f *flow) slotNumber(now time.Time) uint64 { return uint64(now.UnixNano() / int64(f.width)) }

func (f *flow) add(now time.Time, amount int) {
	f.total.Add(amount)
	number := f.slotNumber(now)
	s := &f.slots[number%uint64(len(f.slots))]
	if s.number != number {
		*s = slot{number: number}
	}
	s.amount += amount
}

// rate leaves out the slot that is being filled, which would pull it down.
func (f *flow) rate(now time.Time) float64 {
	sum := 0
	for _, s := range f.slots {
		if age := f.slotNumber(now) - s.number; age >= 1 && age <= slotsInWindow {
			sum += s.amount
		}
	}
	return float64(sum) / (f.width * slotsInWindow).Seconds()
}

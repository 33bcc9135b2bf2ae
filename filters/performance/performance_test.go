package performance_test

import (
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/filters/performance"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

func start(t *testing.T) *ct.Rig {
	return ct.Start(t, `<subscription><plugin use="then"/></subscription>
	  <inputFilters><filter use="performance"/></inputFilters> <outputFilters><filter use="performance"/></outputFilters>`,
		performance.Input, performance.Output, correlation.Then)
}

func TestTotals(t *testing.T) {
	r := start(t)
	all := r.Subscribe(`<filter/>`)
	r.Subscribe(`<then><filter/><filter/></then>`)
	r.Publish(`{"@id":"a","n":1} {"@id":"b","text":"longer"}`)
	events := ct.Received(t, all)
	size := float64(events[0].Size() + events[1].Size())
	ct.Equal(t, r.Metric("input_events_total"), 2)
	ct.Equal(t, r.Metric("input_bytes_total"), size)
	ct.Equal(t, r.Metric("output_notifications_total"), 3)
	ct.Equal(t, r.Metric("output_events_total"), 4)
	ct.Equal(t, r.Metric("output_bytes_total"), 2*size)
}

func TestARateFollowsItsWindow(t *testing.T) {
	r := start(t)
	r.Subscribe(`<filter/>`)
	for range 25 {
		r.Publish(strings.Repeat(`{"n":1}`, 4))
		r.Clock.Advance(time.Second)
	}
	for _, want := range []float64{4, 2, 0} {
		ct.Equal(t, r.Metric("input_events_per_second"), want)
		ct.Equal(t, r.Metric("output_notifications_per_second"), want)
		r.Clock.Advance(5 * time.Second)
	}
	ct.Equal(t, r.Metric("input_events_total"), 100)
}

package console

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

func TestCountersArePlottedAsRatesAndGaugesAsTheyAre(t *testing.T) {
	h, now := newHistory(4*time.Second), time.Unix(1000, 0)
	sample := func(after time.Duration, count, level float64) {
		now = now.Add(after)
		h.record(now, []core.Metric{
			{Component: "c", Name: "n_total", Value: count}, {Component: "c", Name: "n_total", Instance: 1, Value: count},
			{Name: "level", Gauge: true, Value: level},
		})
	}
	plotted := func() string {
		series := h.chart(panel.Chart{Series: []panel.Series{{Component: "c", Metric: "n_total"}, {Metric: "level"}}})["series"].([]object)
		return fmt.Sprint(series[0]["points"], series[1]["points"])
	}
	sample(0, 100, 1)
	sample(2*time.Second, 110, 2)
	sample(time.Millisecond, 111, 99)
	sample(999*time.Millisecond, 112, 3)
	ct.Equal(t, plotted(), "[10 4] [1 2 3]")
	sample(time.Second, 3, 4) // the component started afresh
	sample(time.Second, 3, 5)
	sample(time.Second, 4, 6)
	ct.Equal(t, plotted(), "[4 6 0 2] [3 4 5 6]")
	sample(time.Second, 4, math.Inf(1))
	ct.Equal(t, plotted(), "[6 0 2 0] []")
}

package console

import (
	"time"

	"github.com/espalier-pubsub/espalier/services/console/panel"
)

func (c *console) statusPanel() panel.Panel {
	return panel.Panel{Name: panel.Status, Title: "Status", Doc: "What the service is doing now.", View: c.status}
}

func (c *console) status(*panel.Request) ([]panel.Section, error) {
	counts := map[string]int64{}
	for _, m := range c.broker.Metrics() {
		if m.Component == "" {
			counts[m.Name] = int64(m.Value)
		}
	}
	return []panel.Section{
		panel.Figures{Items: []panel.Figure{
			{Label: "Running for", Value: c.broker.Clock().Now().Sub(c.started).Truncate(time.Second)},
			{Label: "Subscriptions", Value: counts["subscriptions"]},
			{Label: "Events", Value: counts["events_total"]},
			{Label: "Refused", Value: counts["events_refused_total"]},
			{Label: "Notifications", Value: counts["notifications_total"]},
			{Label: "Dropped", Value: counts["notifications_dropped_total"]},
		}},
		panel.Chart{Title: "Traffic, each second", Series: []panel.Series{
			{Label: "Events", Metric: "events_total"}, {Label: "Notifications", Metric: "notifications_total"},
		}},
		panel.Chart{Title: "Memory", Series: []panel.Series{
			{Label: "Heap", Component: "console", Metric: "heap_bytes"}, {Label: "Outboxes", Metric: "outbox_bytes"},
		}},
	}, nil
}

// logPanel is a part of the status page that comes after every other service's, because it is long.
func (c *console) logPanel() panel.Panel {
	return panel.Panel{Name: panel.Status, View: func(*panel.Request) ([]panel.Section, error) {
		return []panel.Section{c.log.table()}, nil
	}}
}

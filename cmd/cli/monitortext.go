package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/pulse"
)

func (m *monitor) printAlert(silence time.Duration, reason string) error {
	return m.printChange("alert", silence, text("reason", reason),
		fmt.Sprintf("ALERT no pulse from %s for %s: %s", m.target, roughly(silence), reason))
}

func (m *monitor) printRecovery(silence time.Duration, restarted bool) error {
	sentence := fmt.Sprintf("RECOVERED the pulses of %s are back after %s", m.target, roughly(silence))
	if restarted {
		sentence += "; it has restarted or been replaced"
	}
	return m.printChange("recovered", silence, boolean("restarted", restarted), sentence)
}

func (m *monitor) printChange(kind string, silence time.Duration, detail field, sentence string) error {
	now := m.clock.Now()
	return m.result(kind, now.Format(time.TimeOnly)+" "+sentence,
		text(kind, m.target.String()), text("time", now.UTC().Format(time.RFC3339Nano)),
		field{name: "silence", value: decimal(silence.Round(time.Millisecond).Seconds())}, detail)
}

func (m *monitor) printPulse(p, before pulse.Pulse) error {
	out := m.newPrinter()
	switch out.format {
	case formatJSON:
		line, err := json.Marshal(p)
		if err != nil {
			return err
		}
		out.line(line)
	case formatXML:
		out.line(parser.AppendElement(nil, pulseElement(p)))
	default:
		out.line([]byte(parser.Printable(m.heardAt.Format(time.TimeOnly) + " " + pulseHeadline(p))))
		for _, line := range changedFigures(p, before) {
			out.line(append(append(out.buffer, "         "...), parser.Printable(line)...))
		}
	}
	return out.flush()
}

// headlined are the broker's metrics that every line of text shows.
var headlined = []string{"events_total", "notifications_total", "subscriptions"}

func pulseHeadline(p pulse.Pulse) string {
	who := ""
	if p.Name != "" {
		who = p.Name + " (" + p.Role + ")  "
	}
	return fmt.Sprintf("%sup %s  published %.0f at %.1f/s (peak %.1f, mean %.1f)  notified %.0f  subscriptions %.0f  memory %d MiB",
		who, time.Duration(p.Uptime)*time.Second, p.Broker[headlined[0]], p.Rate.Now, p.Rate.Peak, p.Rate.Mean,
		p.Broker[headlined[1]], p.Broker[headlined[2]], p.Memory.Total>>20)
}

// changedFigures returns a line for each owner of metrics that differ from those of the pulse before, or from 0.
func changedFigures(p, before pulse.Pulse) (lines []string) {
	add := func(owner string, figures, earlier map[string]float64, shownAlready []string) {
		var changed []string
		for _, name := range slices.Sorted(maps.Keys(figures)) {
			if figures[name] != earlier[name] && !slices.Contains(shownAlready, name) {
				changed = append(changed, name+"="+decimal(figures[name]))
			}
		}
		if len(changed) > 0 {
			lines = append(lines, owner+": "+strings.Join(changed, " "))
		}
	}
	add("broker", p.Broker, before.Broker, headlined)
	for _, owner := range slices.Sorted(maps.Keys(p.Components)) {
		add(owner, p.Components[owner], before.Components[owner], []string{"heap_bytes"}) // it never rests, and memory is shown
	}
	return lines
}

func pulseElement(p pulse.Pulse) *core.Element {
	e := core.NewElement("pulse", "number", fmt.Sprint(p.Number), "time", p.Time.Format(time.RFC3339Nano),
		"every", decimal(p.Every), "uptime", decimal(p.Uptime), "node", p.Node, "name", p.Name, "role", p.Role)
	e.Add(core.NewElement("rate", "now", decimal(p.Rate.Now), "peak", decimal(p.Rate.Peak), "mean", decimal(p.Rate.Mean)),
		core.NewElement("memory", "heap", fmt.Sprint(p.Memory.Heap), "total", fmt.Sprint(p.Memory.Total)))
	add := func(owner *core.Element, figures map[string]float64) {
		for _, name := range slices.Sorted(maps.Keys(figures)) {
			owner.Add(core.NewElement("metric", "name", name, "value", decimal(figures[name])))
		}
		e.Add(owner)
	}
	add(core.NewElement("broker"), p.Broker)
	for _, name := range slices.Sorted(maps.Keys(p.Components)) {
		add(core.NewElement("component", "name", name), p.Components[name])
	}
	return e
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func roughly(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

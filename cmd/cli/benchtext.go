package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/load"
	"github.com/espalier-pubsub/espalier/parser"
)

func fraction(name string, value float64, places int) field {
	return field{name: name, value: strconv.FormatFloat(value, 'f', places, 64)}
}

func (a *app) printOutcome(o *load.Outcome, subscribers int) error {
	seconds := max(o.Took, 1).Seconds()
	rate := float64(o.Accepted) / seconds
	fields := []field{
		number("events", o.Accepted), number("duplicates", o.Duplicates), number("dropped", o.Dropped),
		fraction("seconds", seconds, 3), fraction("rate", rate, 1), number("subscribers", subscribers),
		number("matches", o.Matches), number("gaps", o.Gaps), number("lost", o.Lost), number("timed", o.Delays.Count),
	}
	events := fmt.Sprintf("events   %d in %.2f s, %.0f a second", o.Accepted, seconds, rate)
	if o.Duplicates+o.Dropped > 0 {
		events += fmt.Sprintf("; %d seen before, %d dropped by a filter", o.Duplicates, o.Dropped)
	}
	gaps := "gaps     none"
	if o.Gaps > 0 {
		gaps, fields = fmt.Sprintf("gaps     %d, which lost at least %d: %s", o.Gaps, o.Lost, o.Reason), append(fields, text("reason", o.Reason))
	}
	latency := "latency  unknown, as no match ended with a published event"
	if o.Delays.Count > 0 {
		var parts []string
		for _, p := range []struct {
			label, name string
			percent     float64
		}{{"p50", "p50", 50}, {"p90", "p90", 90}, {"p99", "p99", 99}, {"p99.9", "p999", 99.9}, {"max", "max", 100}} {
			micros := float64(o.Delays.Percentile(p.percent)) / float64(time.Microsecond)
			fields, parts = append(fields, fraction(p.name+"Micros", micros, 1)), append(parts, fmt.Sprintf("%s %.3f ms", p.label, micros/1000))
		}
		latency = "latency  " + strings.Join(parts, ", ")
	}
	if a.outputFormat() != formatText {
		return a.result("bench", "", fields...)
	}
	p := a.newPrinter()
	for _, line := range []string{events, fmt.Sprintf("matches  %d, for %s", o.Matches, counted(subscribers, "subscriber")), gaps, latency} {
		p.line(append(p.buffer, parser.Printable(line)...))
	}
	return p.flush()
}

package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/sample"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/explain"
)

// The styles of a terminal.
const (
	bold  = "1"
	faint = "2"
)

var subscriptionStyles = []string{"1;36", "1;31", "1;33", "1;32"}

// painter styles text if it is true.
type painter bool

func (color painter) paint(style, text string) string {
	if !color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (color painter) name(subscription int) string {
	return color.paint(subscriptionStyles[subscription%len(subscriptionStyles)], fmt.Sprintf("%-10s", sample.Subscriptions[subscription].Name))
}

func indented(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

func (d *demo) introduce(url string) {
	color := painter(colorful(d.Err))
	var text strings.Builder
	fmt.Fprintf(&text, "Espalier is serving on %s, with a feed of made-up quotes, logins and orders.\n", color.paint(bold, url))
	text.WriteString("These subscriptions watch it. Every tag in them is a plug-in, and you can add your own.\n\n")
	for i, s := range sample.Subscriptions {
		fmt.Fprintf(&text, "%s  %s\n%s\n", color.name(i), s.Purpose, color.paint(faint, indented(s.XML)))
	}
	text.WriteString("\nJoin in from another terminal:\n")
	for _, try := range [][2]string{
		{"publish", `curl ` + url + `/v1/events -d '{"@topic":"/quotes","symbol":"MINE","price":250}'`},
		{"subscribe", `curl -N '` + url + `/v1/subscribe?where=price>102'`},
		{"ask why", `curl -N '` + url + `/v1/subscriptions/unpaid/trace?format=text'`},
		{"browse", url + "/console"},
	} {
		fmt.Fprintf(&text, "  %-9s  %s\n", try[0], try[1])
	}
	text.WriteString("\nNotifications follow as they come. Ctrl-C stops the demo.\n\n")
	fmt.Fprint(d.messages, text.String())
}

// show writes a notification. For a person it leaves out the ids and dates, which say nothing here.
func (d *demo) show(n core.Notification, subscription int) {
	if d.out.format != formatText || n.Gap != 0 {
		d.out.notification(n)
		return
	}
	color := painter(colorful(d.Out))
	now := d.clock.Now()
	lead := color.paint(faint, now.Format(time.TimeOnly)) + "  " + color.name(subscription)
	for _, e := range n.Events {
		line := lead + "  " + parser.EventText(&core.Event{Fields: e.Fields})
		if age := now.Sub(e.Arrival().Time()).Round(100 * time.Millisecond); age > 0 {
			line += color.paint(faint, fmt.Sprintf("  (%.1f s ago)", age.Seconds()))
		}
		d.out.line(append(d.out.buffer, line...))
		lead = strings.Repeat(" ", len(time.TimeOnly)+12)
	}
}

func (d *demo) showNearMiss(question string, step explain.Step) {
	color := colorful(d.Out)
	d.out.line(fmt.Appendf(d.out.buffer, "\n%s\n%s\n'espalier explain' draws this for any subscription and any file of events.\n",
		painter(color).paint(bold, question), indented(string(step.AppendText(nil, color)))))
}

package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/explain"
)

func (a *app) explainCommand() *cobra.Command {
	var flags replayFlags
	lines := lineRange{1, math.MaxInt}
	cmd := &cobra.Command{
		Use:   "explain SUBSCRIPTION EVENTS...",
		Short: "Show why each event did or did not fire a subscription",
		Long: `Explain replays events as match does, and draws the evaluation tree after each:

  ✓  held, or emitted a match      ↑  what an operator emitted
  ✗  failed, on the value shown    …  what it holds, such as a run and what that waits for
  ·  emitted nothing               ?  refers to another step, and no run got so far`,
		Example: `  espalier explain examples/replay/break-in.xml examples/replay/logins.jsonl
  espalier explain --lines 7-9 examples/replay/break-in.xml examples/replay/logins.jsonl`,
		Args: needs(2, "a subscription and at least one file of events"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.newReplay(cmd.Context(), &flags, args)
			if err != nil {
				return err
			}
			x := &explanation{replay: r, lines: lines, color: colorful(a.Out)}
			r.notify, r.publish = x.hold, x.publish
			return r.run(cmd.Context())
		},
	}
	flags.addTo(cmd)
	cmd.Flags().Var(&parsedFlag[lineRange]{&lines, parseLineRange, "N[-M]", ""}, "lines", "explain only the events that begin on these lines; all are still replayed")
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

type lineRange struct{ first, last int }

func parseLineRange(text string) (lines lineRange, err error) {
	first, last, isRange := strings.Cut(text, "-")
	lines.first, err = strconv.Atoi(first)
	switch {
	case !isRange:
		lines.last = lines.first
	case last == "":
		lines.last = math.MaxInt
	default:
		lines.last, _ = strconv.Atoi(last)
	}
	if err != nil || lines.first < 1 || lines.last < lines.first {
		return lines, errors.New("give a line or a range, such as 120, 120-130 or 120-")
	}
	return lines, nil
}

// explanation prints each step of a replay, and after it the notifications of that step.
type explanation struct {
	*replay
	lines       lineRange
	color       bool
	stopTracing func() // nil while the events are outside the lines
	held        []core.Notification
	steps       int
}

// publish leaves tracing on, so that the timers between two explained events and after the last are shown.
func (x *explanation) publish(e *core.Event) (core.Result, error) {
	switch wanted := x.lines.first <= x.at.Line && x.at.Line <= x.lines.last; {
	case wanted && x.stopTracing == nil:
		x.stopTracing = x.subscription.Trace(x.print)
	case !wanted && x.stopTracing != nil:
		x.stopTracing()
		x.stopTracing = nil
	}
	result, err := x.engine.Publish(e)
	if x.stopTracing != nil && result.Dropped+result.Duplicates > 0 {
		x.interject(x.at, "an input filter dropped this event, so the subscription never saw it")
	}
	return result, err
}

// hold keeps a notification back, because the broker delivers it before it traces the step.
func (x *explanation) hold(n core.Notification) {
	switch {
	case n.Gap != 0:
		x.out.notification(n)
	case x.stopTracing != nil:
		x.held = append(x.held, n)
	}
}

func (x *explanation) print(trace core.Trace) {
	step := explain.Step{Trace: trace, Subscription: x.subscription.ID()}
	if trace.Event != nil {
		step.From = x.at
	}
	switch out := x.out; out.format {
	case formatJSON:
		out.line(step.AppendJSON(out.buffer))
	case formatXML:
		out.line(step.AppendXML(out.buffer))
	default:
		if x.steps++; x.steps > 1 {
			out.line(out.buffer)
		}
		out.line(step.AppendText(out.buffer, x.color))
	}
	for _, n := range x.held {
		if x.out.format == formatText {
			x.out.line(parser.AppendNotificationText(append(x.out.buffer, "notifies "...), n))
		} else {
			x.out.notification(n)
		}
	}
	x.held = nil
}

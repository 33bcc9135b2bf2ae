package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/core"
)

// timeFlags say how the times of a recorded trace are read and ordered.
type timeFlags struct {
	from, format, zone string
	slack              time.Duration
	memory             int
	late               string
}

func (f *timeFlags) addTo(cmd *cobra.Command) {
	f.memory, f.late = 256<<20, "error"
	flags := cmd.Flags()
	flags.StringVar(&f.from, "time-from", "", "take each event's time from the attribute `ATTR`")
	flags.StringVar(&f.format, "time-format", "",
		"how that is written: rfc3339, s, ms, us, ns, spreadsheet, or a `LAYOUT` such as '%d/%m/%Y %H:%M' (default: rfc3339 or ms)")
	flags.StringVar(&f.zone, "time-zone", "", "the `ZONE` of such times that name none, as Europe/Oslo or +02:00 (default UTC)")
	flags.Var(&parsedFlag[time.Duration]{&f.slack, core.ParseDuration, "DURATION", ""}, "slack", "sort events that are this far out of order")
	flags.Var(&parsedFlag[int]{&f.memory, core.ParseSize, "SIZE", core.FormatSize(f.memory)}, "slack-memory", "the most that sorting may hold")
	choiceFlag(cmd, &f.late, "late", "what to do with an event that is further out of order", "error", "skip")
}

// options returns how to read events in the order of their times.
func (f *timeFlags) options() (options timeline.Options, err error) {
	options.Order = &timeline.Order{Slack: f.slack, SkipLate: f.late == "skip", Memory: f.memory}
	switch {
	case f.from != "":
		if options.Times, err = timeline.NewTimes(f.from, f.format, f.zone); err != nil {
			return options, usageError{err}
		}
	case f.format != "" || f.zone != "":
		return options, usagef("--time-format and --time-zone say how to read the attribute of --time-from, which is not given")
	}
	return options, nil
}

func (a *app) warnOfLate(late timeline.Late) {
	if late.Count > 0 {
		a.warn(core.Position{}, "skipped "+counted(late.Count, "late event")+"; --slack "+late.Behind.String()+" would keep all")
	}
}

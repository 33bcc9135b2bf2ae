package cli

import "github.com/spf13/cobra"

func (a *app) matchCommand() *cobra.Command {
	var flags replayFlags
	cmd := &cobra.Command{
		Use:   "match SUBSCRIPTION EVENTS...",
		Short: "Replay files of events through a subscription",
		Long: `Match prints the notifications that a subscription would have got, with no service.
It runs on the events' own times, and merges several files by time. A file may be XML,
JSON, CSV or TSV, of any length; - is the standard input.`,
		Example: `  espalier match examples/replay/break-in.xml examples/replay/logins.jsonl
  espalier match --time-from at --time-format '%d/%m/%Y %H:%M' --time-zone Europe/Oslo \
      examples/replay/hourly-mean.xml examples/replay/greenhouse.csv
  tail -f app.jsonl | espalier match --slack 5s --late skip alarm.xml -`,
		Args: needs(2, "a subscription and at least one file of events"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.newReplay(cmd.Context(), &flags, args)
			if err != nil {
				return err
			}
			return r.run(cmd.Context())
		},
	}
	flags.addTo(cmd)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

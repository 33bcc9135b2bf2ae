package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// adminVerb is a subcommand that gives one of InteBroker's commands.
type adminVerb struct {
	use     string // its arguments are named as the command's parameters are
	command string
	short   string
	flags   []adminFlag
}

// adminFlag passes its text on as a parameter, which the service checks.
type adminFlag struct{ name, param, usage string }

var retentionFlags = []adminFlag{
	{"max-count", "maxCount", "hold at most `N` notifications; past a limit the oldest are dropped, with a gap notice"},
	{"max-bytes", "maxBytes", "hold at most this `SIZE`"},
	{"max-age", "maxAge", "hold a notification for at most this `DURATION`"},
}

var adminVerbs = []adminVerb{
	{"status", "status", "Sum up the service", nil},
	{"queues", "queues", "List the queues, with their counts", nil},
	{"topics", "topics", "List the topics of the queues", nil},
	{"publishers", "publishers", "List the named publishers", nil},
	{"auditors", "auditors", "List the auditors", nil},
	{"declare QUEUE", "declare", "Make a queue, or replace its limits", append(slices.Clip(retentionFlags),
		adminFlag{"max-deliveries", "maxDeliveries", "move a notification that has failed `N` times to the dead-letter queue"},
		adminFlag{"dead-letter", "deadLetter", "the dead-letter `QUEUE`"})},
	{"subscribe QUEUE TOPIC", "subscribe", "Subscribe a queue to a topic, making the queue if need be", nil},
	{"remove-topic QUEUE TOPIC", "removeTopic", "Take one topic from a queue", nil},
	{"unsubscribe QUEUE", "unsubscribe", "Take all topics from a queue", nil},
	{"flush QUEUE", "flush", "Drop all that waits in a queue", nil},
	{"disconnect QUEUE", "disconnect", "End the connection of a queue's reader", nil},
	{"remove QUEUE", "remove", "Delete a queue with its topics and all that it holds", nil},
	{"remove-auditor AUDITOR", "removeAuditor", "Delete an auditor with all that waits for it", nil},
	{"pause", "pause", "Hold back all publishers", []adminFlag{
		{"wait", "wait", "refuse a publish once it has waited this `DURATION`; 0 refuses at once (default: the service's pauseWait)"}}},
	{"resume", "resume", "Let publishers go on", nil},
	{"shutdown", "shutdown", "Stop the service in good order", nil},
}

func (a *app) adminCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "admin COMMAND",
		Short: "Administer queues, topics and publishers",
		Long: `Admin gives the commands of the InteBroker pack. From another machine most of them need
credentials, or an address that the service lists in <allow admin>.`,
		Example: `  espalier admin subscribe billing orders
  espalier admin queues
  espalier admin pause --wait 10s
  espalier admin audit AUDITOR --dir audit-log`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var verbs []string
			for _, verb := range cmd.Commands() {
				verbs = append(verbs, verb.Name())
			}
			if len(args) == 0 {
				return usagef("admin needs a command, such as status, queues or pause")
			}
			return usagef("admin has no command %s%s", core.Quote(args[0]), core.Suggest(args[0], verbs))
		},
	}
	for _, verb := range adminVerbs {
		cmd.AddCommand(a.adminVerbCommand(verb, &url))
	}
	cmd.AddCommand(a.auditCommand(&url), a.standbyCommand(&url), a.promoteCommand(&url))
	urlFlag(cmd, &url)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { cmd.PersistentFlags().AddFlag(flag) })
	return cmd
}

func (a *app) adminVerbCommand(verb adminVerb, url *string) *cobra.Command {
	names := strings.Fields(verb.use)[1:]
	cmd := &cobra.Command{Use: verb.use, Short: verb.short, Args: exactly(names), ValidArgsFunction: cobra.NoFileCompletions}
	flagged := addAdminFlags(cmd, verb.flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params := flagged()
		for i, name := range names {
			params = append(params, strings.ToLower(name), args[i])
		}
		return a.admin(cmd.Context(), *url, verb.command, params)
	}
	return cmd
}

// addAdminFlags returns a function that gives the flags that were set, as name, value, name, value.
func addAdminFlags(cmd *cobra.Command, flags []adminFlag) func() []string {
	for _, f := range flags {
		cmd.Flags().String(f.name, "", f.usage)
	}
	return func() (params []string) {
		for _, f := range flags {
			if given := cmd.Flags().Lookup(f.name); given.Changed {
				params = append(params, f.param, given.Value.String())
			}
		}
		return params
	}
}

func exactly(names []string) cobra.PositionalArgs {
	if len(names) == 0 {
		return noArguments
	}
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return usagef("%s takes %s, and was given %s", cmd.Name(), strings.Join(names, " "), counted(len(args), "argument"))
		}
		return nil
	}
}

func (a *app) admin(ctx context.Context, url, command string, params []string) error {
	client, err := a.dial(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close()
	answer, err := control.New(client).Do(ctx, command, params...)
	if err != nil {
		return err
	}
	return a.printAnswer(command, answer)
}

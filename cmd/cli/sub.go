package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

type subFlags struct {
	url, topic, queue, config string
	count                     int
}

func (a *app) subCommand() *cobra.Command {
	var flags subFlags
	cmd := &cobra.Command{
		Use:   "sub [FILE | CONDITION...]",
		Short: "Subscribe, and print the notifications",
		Long: `Sub subscribes with the XML in a file, or to the events that meet all the conditions, or
else to everything. It reconnects by itself, and prints a gap where it may have missed something.

A condition is a name, a sign and a value. The signs are = != < <= > >= ^= (begins with)
$= (ends with) *= (contains) ~ (matches a regular expression). A bare name must be present,
and !name absent. Quote conditions that have < or > from the shell.

With --queue, notifications wait at the service until sub has printed them, so it loses nothing
while it is away. A topic, conditions or a file go on feeding the queue after sub has ended.

With --config, sub runs a client's configuration, whose dispatcher says where the service is and
where the subscription runs: there, here, or split with only its leaves there.`,
		Example: `  espalier sub 'price>100' symbol=ACME
  espalier sub --topic '/orders/**' --count 1
  espalier sub examples/replay/break-in.xml
  espalier sub --queue billing --topic /orders
  espalier sub --config examples/placement/client.xml examples/replay/break-in.xml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkConfigFlag(cmd, flags.config); err != nil {
				return err
			}
			if !cmd.Flags().Changed("queue") {
				return a.sub(cmd.Context(), flags, args)
			}
			if flags.queue == "" {
				return usagef("--queue needs a name")
			}
			return a.subQueue(cmd.Context(), flags, args)
		},
	}
	urlFlag(cmd, &flags.url)
	cmd.Flags().StringVarP(&flags.topic, "topic", "t", "", "only events whose topic matches `PATTERN`, where * is one segment and a final ** any rest")
	cmd.Flags().StringVar(&flags.queue, "queue", "", "read and acknowledge the queue or named subscription `NAME`; without either, a queue is made")
	cmd.Flags().StringVar(&flags.config, "config", "", "run the client's configuration in `FILE`, which has the dispatcher remote or another link")
	countFlag(cmd, &flags.count, "count", "stop after this many notifications")
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

func (a *app) sub(ctx context.Context, flags subFlags, args []string) error {
	file, document, err := a.subDocument(ctx, flags.topic, args)
	if err != nil {
		return err
	}
	client, leave, err := a.subClient(ctx, flags)
	if err != nil {
		return err
	}
	defer leave()
	subscription, err := client.Subscribe(ctx, string(document))
	if err != nil {
		return placedIn(file, err)
	}
	if err := a.sayReady(subscription.ID()); err != nil {
		return err
	}
	err = a.printNotifications(ctx, subscription, flags.count, func(core.Cursor) {})
	if ctx.Err() != nil && flags.count == 0 {
		return nil // an interrupt is the only way to end it
	}
	return placedIn(file, err)
}

func (a *app) sayReady(id string) error {
	if a.outputFormat() != formatText {
		return a.result("subscribed", "", text("ready", id))
	}
	a.say("espalier: subscribed as %s", id)
	return nil
}

// subDocument returns the subscription that the arguments give, and the name of its file if it has one.
func (a *app) subDocument(ctx context.Context, topic string, args []string) (file string, document []byte, err error) {
	switch {
	case !slices.ContainsFunc(args, namesSubscriptionFile):
		if document, err = parser.Shorthand(topic, args); err != nil {
			err = usageError{err}
		}
		return "", document, err
	case len(args) > 1 || topic != "":
		return "", nil, usagef("give one file, or else conditions and --topic; a file says all that it selects")
	}
	return a.document(ctx, args[0])
}

// namesSubscriptionFile keeps a mistyped path from passing for the name of an attribute, which would never come.
func namesSubscriptionFile(argument string) bool {
	looksLikePath := strings.HasSuffix(strings.ToLower(argument), ".xml") || strings.ContainsAny(argument, `/\`)
	return exists(argument) || looksLikePath && !strings.ContainsAny(argument, `=<>~!"'`)
}

// placedIn names the file in the problems that a service found in a document. Without a file the document
// was made from conditions, and a place in it would mean nothing.
func placedIn(file string, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	var placed []error
	for _, problem := range core.Problems(err) {
		if problem.Line > 0 {
			if problem.File = file; file == "" {
				problem.Position = core.Position{}
			}
		}
		placed = append(placed, problem)
	}
	return errors.Join(placed...)
}

// printNotifications stops after count of them, or never if that is zero. Gap notices do not count. It calls
// written with the last cursor of each batch that has gone out.
func (a *app) printNotifications(ctx context.Context, from *espalier.Subscription, count int, written func(core.Cursor)) error {
	const mostAtOnce = 256
	out, room, printed := a.newPrinter(), make([]core.Notification, 0, mostAtOnce), 0
	for {
		received, err := from.Receive(ctx, room)
		if err != nil {
			return err
		}
		var last core.Cursor
		for _, n := range received {
			if out.notification(n); n.Gap == 0 {
				printed++
			}
			if last = n.Cursor; count > 0 && printed == count {
				break
			}
		}
		if err := out.flush(); err != nil {
			return err
		}
		if written(last); count > 0 && printed == count {
			return nil
		}
	}
}

package cli

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

type pubFlags struct {
	url, config, contentType    string
	topic, recipient, publisher string
	pace, sorted                bool
	retry, retryGiven           bool
	speed                       float64
	batch                       int
	times                       timeFlags
}

func (a *app) pubCommand() *cobra.Command {
	flags := pubFlags{speed: 1, batch: math.MaxInt}
	cmd := &cobra.Command{
		Use:   "pub FILE... | NAME=VALUE...",
		Short: "Publish events",
		Long: `Pub publishes the events in files, or one event made of name=value pairs. A file may be
XML, JSON, CSV, TSV or a log, of any length; - is the standard input. Files are read to their
end first, so a fault in one publishes nothing. A pipe is published as it comes, and while
it is open, pub waits for a service that has gone away.`,
		Example: `  espalier pub symbol=ACME price=101.5
  espalier pub --topic /logins examples/replay/logins.jsonl
  espalier pub --pace --speed 10 examples/replay/logins.jsonl
  tail -f app.jsonl | espalier pub -
  tail -F /var/log/auth.log | espalier pub --input-format lines -`,
		Args: needs(1, "files of events, or pairs such as price=101.5"),
		RunE: func(cmd *cobra.Command, args []string) error {
			given := cmd.Flags().Changed
			flags.retryGiven = given("retry")
			flags.pace = flags.pace || given("speed")
			flags.sorted = flags.pace || given("slack") || given("late")
			return a.pub(cmd.Context(), flags, args)
		},
	}
	urlFlag(cmd, &flags.url)
	cmd.Flags().StringVarP(&flags.topic, "topic", "t", "", "give every event the topic `T`")
	cmd.Flags().StringVar(&flags.recipient, "to", "", "send the events to the queue `NAME` alone, if the service has queues")
	cmd.Flags().StringVar(&flags.publisher, "publisher", "", "give every event the publisher `NAME`")
	cmd.Flags().BoolVar(&flags.pace, "pace", false, "merge the files by time, and keep the recorded intervals")
	cmd.Flags().Var(&parsedFlag[float64]{&flags.speed, parseSpeed, "FACTOR", ""}, "speed", "pace this many times as fast as recorded")
	cmd.Flags().BoolVar(&flags.retry, "retry", false, "wait for a service that is away, at the start and for files too; =false never does")
	countFlag(cmd, &flags.batch, "batch", "send at most this many events at once")
	configFlag(cmd, &flags.config, "read events with the limits and codecs of the configuration in `FILE`")
	inputFormatFlag(cmd, &flags.contentType)
	flags.times.addTo(cmd)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

func parseSpeed(text string) (float64, error) {
	if speed, err := strconv.ParseFloat(text, 64); err == nil && speed > 0 && !math.IsInf(speed, 0) {
		return speed, nil
	}
	return 0, errors.New("give a number above zero, such as 10 or 0.5")
}

func (a *app) pub(ctx context.Context, flags pubFlags, args []string) error {
	send, err := a.prepareToPublish(ctx, flags, args)
	if err != nil {
		return err
	}
	p := &publisher{app: a, flags: flags, retrying: flags.retry}
	err = p.persist(ctx, func() (err error) {
		p.client, err = a.dial(ctx, flags.url)
		return err
	})
	if err != nil {
		return err
	}
	defer p.client.Close()
	if err := send(p); err != nil {
		a.report(err)
		a.say("espalier: %s", p.account())
		return errReported
	}
	return a.printTotal(p.total)
}

// prepareToPublish finds every fault that can be found before anything is sent.
func (a *app) prepareToPublish(ctx context.Context, flags pubFlags, args []string) (send func(*publisher) error, err error) {
	options, err := flags.times.options()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(args, isPair); i >= 0 {
		if j := slices.IndexFunc(args, func(argument string) bool { return !isPair(argument) }); j >= 0 {
			return nil, usagef("give files or name=value pairs, not both: %s is a pair, and %s is not", core.Quote(args[i]), core.Quote(args[j]))
		}
		if flags.contentType != "" {
			return nil, usagef("--input-format is for files, and %s is a pair", core.Quote(args[i]))
		}
		if flags.sorted || options.Times != nil {
			return nil, usagef("--pace and the time options are for files; a pair such as @time=2026-01-05T09:30:00Z sets the time")
		}
		e, err := parser.Pairs(args)
		return func(p *publisher) error { return p.publishOne(ctx, e) }, err
	}
	if err := oneStandardInput(flags.config, args); err != nil {
		return nil, err
	}
	engine, err := a.idleBroker(ctx, flags.config)
	if err != nil {
		return nil, err
	}
	options.ContentType = flags.contentType
	if options.Limits, options.Formats = engine.Broker().Limits(), engine.Broker().Formats(); !flags.sorted {
		options.Order = nil
	}
	inputs, err := a.inputs(args)
	if err == nil {
		err = a.proofread(ctx, inputs, options)
	}
	if core.CodeOf(err) == core.CodeTooLarge && flags.config == "" {
		err = errors.Join(err, errors.New("if the service has higher limits, name its configuration with --config"))
	}
	return func(p *publisher) error { return p.publishAll(ctx, inputs, options) }, err
}

// isPair keeps a mistyped path such as logs/day=5/a.csv from being published as an event.
func isPair(argument string) bool {
	name, _, hasValue := strings.Cut(argument, "=")
	return hasValue && !strings.ContainsAny(name, `/\`) && !exists(argument)
}

// proofread reads to their end the inputs that can be read twice. Their warnings wait for the second reading.
func (a *app) proofread(ctx context.Context, inputs []input, options timeline.Options) error {
	files := slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return !in.regular })
	bar := a.newProgress(files, "checking")
	defer bar.erase()
	return readAll(ctx, files, options, bar, func(timeline.Item) error { return nil })
}

func (a *app) printTotal(total core.Result) error {
	sentence, fields := "published "+counted(total.Accepted, "event"), []field{number("accepted", total.Accepted)}
	if total.Duplicates > 0 {
		sentence, fields = sentence+", "+strconv.Itoa(total.Duplicates)+" seen before", append(fields, number("duplicates", total.Duplicates))
	}
	if total.Dropped > 0 {
		sentence, fields = sentence+", "+strconv.Itoa(total.Dropped)+" dropped by a filter", append(fields, number("dropped", total.Dropped))
	}
	return a.result("published", sentence, fields...)
}

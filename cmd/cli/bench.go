package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/pprof"
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/load"
	"github.com/espalier-pubsub/espalier/cmd/cli/internal/sample"
	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/core"
)

type benchFlags struct {
	load.Options
	url, config, profile string
	contentType          string
	subscribers          int
}

const benchSubscription = `<filter><GT name="price" value="100"/></filter>`

func (a *app) benchCommand() *cobra.Command {
	flags := benchFlags{subscribers: 1, Options: load.Options{Count: math.MaxInt, Duration: 5 * time.Second, Batch: 1, Linger: time.Second}}
	cmd := &cobra.Command{
		Use:   "bench [SUBSCRIPTION [EVENTS...]]",
		Short: "Measure the rate and latency of a configuration and a subscription",
		Long: `Bench publishes the events over and over, each with a new id and time, and measures what its
subscribers get. Without events it takes the demo's, and without a subscription 'price>100'.

It runs the configuration in this process, with an empty store of its own. With --url it
loads a running service instead, whose other subscribers get the events too.

At full speed, latency is mostly time spent in queues: measure it with --rate.`,
		Example: `  espalier bench
  espalier bench --count 1000 --rate 5000 examples/replay/break-in.xml examples/replay/logins.jsonl
  espalier bench --config service.xml --cpu-profile cpu.pprof alarm.xml events.jsonl
  espalier bench --url http://127.0.0.1:8000 --subscribers 3 --duration 30s`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if given := cmd.Flags().Changed; given("count") && !given("duration") {
				flags.Duration = math.MaxInt64
			}
			return a.bench(cmd.Context(), flags, args)
		},
	}
	configFlag(cmd, &flags.config, "run the configuration in `FILE` (default: the standard pack); with --url, only read events as it does")
	cmd.Flags().StringVar(&flags.url, "url", "", "measure the service at this `URL` or name://NAME (default: one in this process)")
	countFlag(cmd, &flags.Count, "count", "stop after this many events")
	cmd.Flags().Var(&parsedFlag[time.Duration]{&flags.Duration, parseSpan, "DURATION", ""}, "duration", "stop after so long (default: 5s, unless --count is given)")
	countFlag(cmd, &flags.Rate, "rate", "publish this many events a second (default: as many as are taken)")
	countFlag(cmd, &flags.Batch, "batch", "put this many events in each publish (default: 1)")
	countFlag(cmd, &flags.subscribers, "subscribers", "make the subscription this many times, each on a connection of its own (default: 1)")
	cmd.Flags().Var(&parsedFlag[time.Duration]{&flags.Linger, parseSpan, "DURATION", "1s"}, "linger", "at the end, wait until no notification has come for so long")
	cmd.Flags().StringVar(&flags.profile, "cpu-profile", "", "write a profile of this process to `FILE`, for go tool pprof")
	inputFormatFlag(cmd, &flags.contentType)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

func parseSpan(text string) (time.Duration, error) {
	if span, err := core.ParseDuration(text); err == nil && span > 0 {
		return span, nil
	}
	return 0, errors.New("give a time above zero, such as 500ms or 10s")
}

func (a *app) bench(ctx context.Context, flags benchFlags, args []string) (err error) {
	const largestBatch = 100_000
	if flags.Batch > largestBatch {
		return usagef("--batch may be %d at most", largestBatch)
	}
	if err := oneStandardInput(flags.config, args); err != nil {
		return err
	}
	target, err := a.benchTarget(ctx, flags)
	if err != nil {
		return err
	}
	defer target.close()
	source := core.Source{Text: []byte(benchSubscription)}
	var file string
	if len(args) > 0 {
		if source, err = a.subscription(ctx, args[0], target.reading.Limits); err != nil {
			return err
		}
		file, args = source.Root.Position.File, args[1:]
	}
	target.reading.ContentType = flags.contentType
	events, places, err := a.benchEvents(ctx, args, target.reading)
	if err != nil {
		return err
	}
	run := load.New(flags.Options)
	for range flags.subscribers {
		subscription, err := target.subscribe(ctx, string(source.Text))
		if err != nil {
			return placedIn(file, err)
		}
		run.Read(subscription)
	}
	publisher, err := target.connect(ctx)
	if err != nil {
		return err
	}
	err = profiled(flags.profile, func() error { return run.Publish(ctx, publisher, events) })
	if refused, ok := errors.AsType[*core.EventError](err); ok {
		return places[refused.Index].Locate(refused.Err)
	} else if err != nil {
		return err
	}
	target.finish()
	outcome, err := run.Outcome()
	if err != nil {
		return placedIn(file, err)
	}
	if policy := source.Policy; policy != nil && !policy.Is("push") && outcome.Matches == 0 {
		a.warn(policy.Position, "bench counts only what is pushed to its subscribers, and <"+policy.Name+"> may deliver elsewhere")
	}
	return a.printOutcome(outcome, flags.subscribers)
}

// benchEvents reads all the events before the run, so that their decoding is not part of it.
func (a *app) benchEvents(ctx context.Context, paths []string, options timeline.Options) (events []*core.Event, places []core.Position, err error) {
	const sampled, room = 600, 512 << 20
	if len(paths) == 0 {
		for beat := range sample.Feed() {
			if events = append(events, beat.Event); len(events) == sampled {
				break
			}
		}
		return events, make([]core.Position, len(events)), nil
	}
	inputs, err := a.inputs(paths)
	if err != nil {
		return nil, nil, err
	}
	bar, size := a.newProgress(inputs, "reading"), 0
	defer bar.erase()
	err = readAll(ctx, inputs, options, bar, func(item timeline.Item) error {
		if item.Warning != "" {
			a.warn(item.At, item.Warning)
		}
		if item.Event == nil {
			return nil
		}
		if size += item.Event.Size(); size > room {
			return item.At.Errorf(core.CodeTooLarge, "bench keeps its events in memory, and those up to here take over %s; give fewer, as it repeats them", core.FormatSize(room))
		}
		events, places = append(events, item.Event), append(places, item.At)
		return nil
	})
	if err == nil && len(events) == 0 {
		err = core.Position{File: inputs[0].Name}.Errorf(core.CodeBadStructure, "there are no events to publish")
	}
	return events, places, err
}

func profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("cannot write the profile: %w", err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/core"
)

// replayFlags are those that match and explain share.
type replayFlags struct {
	config, contentType, until string
	times                      timeFlags
}

func (f *replayFlags) addTo(cmd *cobra.Command) {
	f.until = "done"
	configFlag(cmd, &f.config, "use the plug-ins, filters and limits of the configuration in `FILE`")
	inputFormatFlag(cmd, &f.contentType)
	f.times.addTo(cmd)
	choiceFlag(cmd, &f.until, "until", "stop the clock when every timer is done, or at the last event", "done", "last")
}

// replay runs files of events through one subscription, on their own times.
type replay struct {
	*app
	engine       *core.Replay
	subscription *core.Subscription
	inputs       []input
	options      timeline.Options
	runOn        bool
	doubts       *doubts
	out          *printer
	progress     *progress

	notify  func(n core.Notification)
	publish func(e *core.Event) (core.Result, error)

	at           core.Position // of the event that is being published
	events       int
	notified     bool
	gap, skipped timeline.Late // since the last event, and in all
}

// newReplay takes the arguments SUBSCRIPTION EVENTS….
func (a *app) newReplay(ctx context.Context, flags *replayFlags, args []string) (r *replay, err error) {
	r = &replay{app: a, runOn: flags.until != "last", out: a.newPrinter()}
	r.notify = r.out.notification
	if r.options, err = flags.times.options(); err != nil {
		return nil, err
	}
	if err := oneStandardInput(flags.config, args); err != nil {
		return nil, err
	}
	if r.engine, err = a.idleBroker(ctx, flags.config); err != nil {
		return nil, err
	}
	r.publish = r.engine.Publish
	broker := r.engine.Broker()
	r.options.Limits, r.options.Formats, r.options.ContentType = broker.Limits(), broker.Formats(), flags.contentType
	source, err := a.subscription(ctx, args[0], broker.Limits())
	if err != nil {
		return nil, err
	}
	if r.subscription, err = r.engine.Subscribe(source, func(n core.Notification) {
		r.notified = true
		r.notify(n)
	}); err != nil {
		return nil, err
	}
	r.doubts = newDoubts(source.Root, broker.Components())
	if r.inputs, err = a.inputs(args[1:]); err != nil {
		return nil, err
	}
	r.progress = a.newProgress(r.inputs, "")
	if _, shared := terminalWidth(a.Out); shared {
		r.out.beforeWrite = r.progress.erase
	}
	return r, nil
}

func (r *replay) run(ctx context.Context) error {
	feed := readEvents(ctx, r.inputs, r.options)
	defer feed.Close()
	err := r.follow(feed)
	if r.noticeGap(); err == nil {
		err = r.engine.Finish(r.runOn)
	}
	if written := r.out.flush(); err == nil {
		err = written
	}
	r.progress.erase()
	if r.warnOfLate(r.skipped); err == nil && !r.notified {
		for _, warning := range r.doubts.whyNothing() {
			r.warn(core.Position{}, warning)
		}
	}
	return err
}

func (r *replay) follow(feed *timeline.Feed) error {
	for {
		if !feed.Await(0) || r.out.err != nil {
			if r.noticeGap(); r.out.flush() != nil {
				return r.out.err
			}
		}
		batch, err := feed.Next()
		for i := range batch {
			if err := r.take(&batch[i]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r.progress.update(feed.BytesRead(), r.events)
	}
}

func (r *replay) take(item *timeline.Item) error {
	switch {
	case item.Late != nil:
		r.gap.Add(*item.Late)
		return nil
	case item.Event == nil:
		r.interject(item.At, item.Warning)
		return nil
	}
	if warning := r.doubts.about(item.Event); warning != "" {
		r.interject(item.At, warning)
	}
	r.noticeGap()
	r.at = item.At
	r.events++
	if _, err := r.publish(item.Event); err != nil {
		return item.At.Locate(err)
	}
	return nil
}

// interject writes a warning in its place among the results.
func (r *replay) interject(at core.Position, warning string) {
	_ = r.out.flush() // kept for the next flush
	r.progress.erase()
	r.warn(at, warning)
}

func (r *replay) noticeGap() {
	if r.gap.Count > 0 {
		r.out.notification(core.Notification{Subscription: r.subscription.ID(), Gap: r.gap.Count, Reason: r.gap.Reason()})
		r.skipped.Add(r.gap)
		r.gap = timeline.Late{}
	}
}

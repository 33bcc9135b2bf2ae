package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/sample"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/explain"
)

func (a *app) demoCommand() *cobra.Command {
	var listen string
	var count int
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it work: a service, a sample feed and a few subscriptions",
		Long: `Demo runs a real service on this machine, publishes made-up quotes, logins and orders to it,
and prints what four subscriptions make of them, until it is interrupted. It writes no file.`,
		Example: "  espalier demo\n  espalier demo --count 5 --format json",
		Args:    noArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context(), listen, count) },
	}
	cmd.Flags().StringVar(&listen, "listen", "", "listen on `HOST:PORT` (default: "+defaultAddress+", or a free port if that is taken)")
	countFlag(cmd, &count, "count", "stop after this many notifications")
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

// demo feeds a broker and prints its notifications in one goroutine, so that they keep their order.
type demo struct {
	*app
	session       *core.Session
	subscriptions []*core.Subscription
	ready         chan struct{}
	out           *printer
	left          int // notifications to print; below zero for no end
}

func (a *app) demo(ctx context.Context, listen string, count int) (err error) {
	running, err := a.start(ctx, "", "", overrides{listen: cmp.Or(listen, defaultAddress), inMemory: true}, slog.LevelWarn)
	if listen == "" && err != nil { // another service may have the usual port
		running, err = a.start(ctx, "", "", overrides{listen: "127.0.0.1:0", inMemory: true}, slog.LevelWarn)
	}
	if err != nil {
		return err
	}
	broker := running.Broker()
	defer func() { err = errors.Join(err, drain(ctx, broker)) }()
	d := &demo{app: a, session: broker.Session(core.Client{}), ready: make(chan struct{}, 1), out: a.newPrinter(), left: cmp.Or(count, -1)}
	for _, s := range sample.Subscriptions {
		if err := d.subscribe(ctx, s); err != nil {
			return err
		}
	}
	d.introduce(urlsOf(broker)[0])
	if err := d.play(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *demo) subscribe(ctx context.Context, s sample.Subscription) error {
	source, err := parser.Subscription(s.Name, []byte(s.XML), core.Limits{})
	if err != nil {
		return err
	}
	source.Name = s.Name
	subscription, err := d.session.Subscribe(ctx, source)
	if err != nil {
		return err
	}
	subscription.OnReady(func() {
		select {
		case d.ready <- struct{}{}:
		default:
		}
	})
	d.subscriptions = append(d.subscriptions, subscription)
	return nil
}

func (d *demo) play(ctx context.Context) error {
	start := d.clock.Now()
	for beat := range sample.Feed() {
		if err := d.printUntil(ctx, start.Add(beat.At)); err != nil || d.left == 0 {
			return err
		}
		if err := d.publish(ctx, beat); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) printUntil(ctx context.Context, due time.Time) error {
	if err := d.printWaiting(); err != nil {
		return err
	}
	rung, stop := core.Alarm(d.clock, due.Sub(d.clock.Now()))
	defer stop()
	for d.left != 0 {
		select {
		case <-rung:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-d.ready:
			if err := d.printWaiting(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *demo) printWaiting() error {
	for i, subscription := range d.subscriptions {
		for d.left != 0 {
			taken, err := subscription.Take(make([]core.Notification, 0, 1))
			if err != nil {
				return fmt.Errorf("the subscription %s has ended: %w", subscription.ID(), err)
			} else if len(taken) == 0 {
				break
			}
			if d.show(taken[0], i); taken[0].Gap == 0 {
				d.left--
			}
		}
	}
	return d.out.flush()
}

// publish also explains a near miss, to a person.
func (d *demo) publish(ctx context.Context, beat sample.Beat) error {
	if beat.NearMiss == "" || d.out.format != formatText {
		_, err := d.session.Publish(ctx, beat.Event)
		return err
	}
	var step explain.Step
	stop := d.session.Broker().Subscription(beat.NearMiss).Trace(func(trace core.Trace) {
		if trace.Event != nil && trace.Event.Identical(beat.Event) {
			step.Trace = trace
		}
	})
	_, err := d.session.Publish(ctx, beat.Event)
	if stop(); step.Event != nil {
		d.showNearMiss(beat.Question, step)
	}
	return err
}

package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/cluster"
)

// benchTarget is what bench measures: a broker in this process, or a service.
type benchTarget struct {
	reading timeline.Options
	broker  *core.Broker // nil for a service
	data    string       // the broker's temporary folder
	dial    func(ctx context.Context) (*espalier.Client, error)
	clients []*espalier.Client
}

func (a *app) benchTarget(ctx context.Context, flags benchFlags) (*benchTarget, error) {
	if flags.url != "" {
		engine, err := a.idleBroker(ctx, flags.config)
		if err != nil {
			return nil, err
		}
		dial := func(ctx context.Context) (*espalier.Client, error) { return a.dial(ctx, flags.url) }
		return &benchTarget{reading: readingOf(engine.Broker()), dial: dial}, nil
	}
	name, text, err := a.configuration(ctx, flags.config)
	if err != nil {
		return nil, err
	}
	if namesService(text, cluster.Cluster.Name) {
		return nil, errors.New("bench does not join a cluster; start its nodes with 'espalier serve', and name one with --url")
	}
	data, err := os.MkdirTemp("", "espalier-bench-")
	if err != nil {
		return nil, err
	}
	options := a.runOptions("", overrides{}, slog.LevelWarn)
	options.Override = func(architecture *core.Element) { a.isolate(architecture, data) }
	running, err := config.Start(ctx, name, text, a.registry, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(data))
	}
	broker := running.Broker()
	attach := func(context.Context) (*espalier.Client, error) { return espalier.Attach(broker), nil }
	return &benchTarget{reading: readingOf(broker), broker: broker, data: data, dial: attach}, nil
}

func readingOf(broker *core.Broker) timeline.Options {
	return timeline.Options{Limits: broker.Limits(), Formats: broker.Formats()}
}

// isolate keeps a configuration away from the port and the data of the service that it was written for. A store that
// it puts in memory stays there.
func (a *app) isolate(architecture *core.Element, data string) {
	o := overrides{listen: "127.0.0.1:0", inMemory: true, known: a.registry}
	o.apply(architecture)
	for _, store := range o.spellOut(architecture, storeService) {
		dir, _ := store.Attr("dir")
		if child := store.Child("dir"); child != nil {
			dir = child.Text
		}
		if dir != "" || !hasParameter(store, "dir") && !hasParameter(store, "memory") {
			setParameter(store, "dir", data)
		}
	}
}

func (t *benchTarget) connect(ctx context.Context) (*espalier.Client, error) {
	client, err := t.dial(ctx)
	if err == nil {
		t.clients = append(t.clients, client)
	}
	return client, err
}

func (t *benchTarget) subscribe(ctx context.Context, document string) (*espalier.Subscription, error) {
	client, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	return client.Subscribe(ctx, document)
}

// finish ends the subscriptions. Those of a broker in this process can still be read to their end.
func (t *benchTarget) finish() {
	if t.broker != nil {
		_ = drain(context.Background(), t.broker) // its faults are logged, and its data is thrown away
		return
	}
	for _, client := range t.clients {
		_ = client.Close()
	}
}

func (t *benchTarget) close() {
	if t.finish(); t.data != "" {
		_ = os.RemoveAll(t.data)
	}
}

package main

import (
	"context"
	"log/slog"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// embedded is a session with a broker of the standard configuration, in this process.
type embedded struct{ *core.Session }

func startEmbedded(ctx context.Context) (embedded, error) {
	registry, err := standard.Registry()
	if err != nil {
		return embedded{}, err
	}
	running, err := config.Start(ctx, "", []byte(standard.Configuration), registry, config.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return embedded{}, err
	}
	return embedded{running.Broker().Session(core.Client{})}, nil
}

// subscribe gives the notifications to the sink, or to the subscription's outbox if that is nil.
func (e embedded) subscribe(ctx context.Context, document string, sink func(*core.Tx, core.Notification)) (*core.Subscription, error) {
	source, err := parser.Subscription("", []byte(document), core.Limits{})
	if err != nil {
		return nil, err
	}
	source.Sink = sink
	return e.Subscribe(ctx, source)
}

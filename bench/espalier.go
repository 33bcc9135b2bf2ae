package main

import (
	"context"
	"fmt"
	"iter"
	"regexp"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
)

// espalierServer is the command as users run it, with the standard configuration.
var espalierServer = server{
	name: "espalier", module: "..", command: "./cmd/espalier",
	args:    []string{"serve", "--listen", "127.0.0.1:0"},
	serving: regexp.MustCompile(`serving on (http://\S+)`),
}

// espalierBroker is the service at a URL. It selects by content: each event has two attributes beside its payload.
type espalierBroker string

const quoteFilter = `<filter><EQ name="symbol" value="ACME"/><GT name="price" value="100"/></filter>`

func (url espalierBroker) subscribe(ctx context.Context, receive func([]byte), fail func(error)) (func(), error) {
	return url.listen(ctx, quoteFilter, func(e *core.Event) { receive(e.Body) }, fail)
}

// listen subscribes on a connection of its own.
func (url espalierBroker) listen(ctx context.Context, document string, receive func(*core.Event), fail func(error)) (stop func(), err error) {
	return url.listenWith(ctx, (*espalier.Subscription).Borrow, document, receive, fail)
}

// keepingBroker has subscribers that may keep their events, as those of NATS may.
type keepingBroker struct{ espalierBroker }

func (b keepingBroker) subscribe(ctx context.Context, receive func([]byte), fail func(error)) (func(), error) {
	return b.listenWith(ctx, (*espalier.Subscription).All, quoteFilter, func(e *core.Event) { receive(e.Body) }, fail)
}

type notifications = iter.Seq2[core.Notification, error]

func (url espalierBroker) listenWith(ctx context.Context, read func(*espalier.Subscription, context.Context) notifications,
	document string, receive func(*core.Event), fail func(error),
) (stop func(), err error) {
	client, err := espalier.Dial(ctx, string(url))
	if err != nil {
		return nil, err
	}
	stop = func() { _ = client.Close() }
	subscription, err := client.Subscribe(ctx, document)
	if err != nil {
		stop()
		return nil, err
	}
	go readEvents(read(subscription, ctx), receive, fail)
	return stop, nil
}

// readEvents passes on the last event of each notification, until the subscription is closed. A gap is a failure.
func readEvents(all notifications, receive func(*core.Event), fail func(error)) {
	for n, err := range all {
		switch {
		case err != nil:
			fail(err)
		case n.Gap != 0:
			fail(fmt.Errorf("a gap of %d: %s", n.Gap, n.Reason))
		default:
			receive(n.Events[len(n.Events)-1])
		}
	}
}

func (url espalierBroker) publisher(ctx context.Context) (func([]byte) error, func(), error) {
	client, err := espalier.Dial(ctx, string(url))
	if err != nil {
		return nil, nil, err
	}
	quote := []*core.Event{{Fields: []core.Field{
		{Name: "symbol", Value: core.StringValue("ACME")},
		{Name: "price", Value: core.FloatValue(101.5)},
	}}}
	send := func(payload []byte) error {
		quote[0].Body = payload
		return client.Submit(ctx, quote...)
	}
	return send, func() { _ = client.Close() }, nil
}

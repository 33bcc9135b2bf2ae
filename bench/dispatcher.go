package main

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/nats"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

// Both have one native publisher send JSON quotes through one nats-server. The peer's subscribers take them by
// subject, each on a connection of its own, and do not read them. Ours share one embedded broker on the NATS
// dispatcher, which reads each quote and tests it against their content filters and a thousand others.
var (
	natsDispatcher       = quotesWorkload("nats-dispatcher", fanoutSubscribers)
	natsDispatcherSingle = quotesWorkload("nats-dispatcher-single", 1)
)

func quotesWorkload(name string, subscribers int) workload {
	return workload{
		name: name, unit: "messages published a second",
		prepare: func(ctx context.Context, lab *lab) ([]side, error) {
			address, err := lab.start(ctx, natsServer)
			return pair(quotesRound(address, subscribers, overDispatcher), natsPeer, quotesRound(address, subscribers, bySubject)), err
		},
	}
}

const (
	otherFilters = 1000
	firstQuote   = 1_000_000_000 // so that all their numbers are as long
	quoteStart   = `{"n":1000000000,"symbol":"ACME","price":101.5,"venue":"XNYS","note":"`
	numberFrom   = len(`{"n":`)
	numberTo     = len(`{"n":1000000000`)
)

// quoteReaders subscribes a number of readers, which tell the audience of each quote until ctx ends.
type quoteReaders func(ctx context.Context, address string, count int, a *audience) error

func bySubject(ctx context.Context, address string, count int, a *audience) error {
	for i := range count {
		receive := a.counter(i)
		stop, err := natsBroker(address).subscribe(ctx, func(payload []byte) {
			var number uint64
			for _, digit := range payload[numberFrom:numberTo] {
				number = 10*number + uint64(digit-'0')
			}
			receive(number-firstQuote, len(payload) == payloadSize)
		}, a.fail)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, stop)
	}
	return nil
}

func overDispatcher(ctx context.Context, address string, count int, a *audience) error {
	plan := core.Select(filter.Filter, push.Push).Configure(nats.Dispatcher, "url", "nats://"+address)
	broker, err := core.Start(ctx, plan, core.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = broker.Close(context.Background()) })
	client := espalier.Attach(broker)
	for i := range otherFilters {
		if _, err := client.Subscribe(ctx, strings.Replace(quoteFilter, "ACME", fmt.Sprint("S", i), 1)); err != nil {
			return err
		}
	}
	for i := range count {
		subscription, err := client.Subscribe(ctx, quoteFilter)
		if err != nil {
			return err
		}
		go readEvents(subscription.All(ctx), quoteReceiver(a.counter(i)), a.fail)
	}
	return nil
}

func quoteReceiver(count func(number uint64, whole bool)) func(*core.Event) {
	return func(e *core.Event) {
		number, _ := e.Fields[0].Value.Int()
		note, _ := e.Fields[len(e.Fields)-1].Value.Text()
		count(uint64(number-firstQuote), len(note) == len(quoteNote))
	}
}

var quoteNote = strings.Repeat("x", payloadSize-len(quoteStart)-len(`"}`))

func quotesRound(address string, subscribers int, subscribe quoteReaders) round {
	return func(ctx context.Context, scale float64) (float64, error) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		a := newAudience(subscribers, fanoutMessages*scale, fail)
		if err := subscribe(ctx, address, subscribers, a); err != nil {
			return 0, err
		}
		send, stop, err := natsBroker(address).publisher(ctx)
		if err != nil {
			return 0, err
		}
		defer stop()
		quote := []byte(quoteStart + quoteNote + `"}`)
		return a.play(ctx, func(number uint64) error {
			strconv.AppendUint(quote[:numberFrom], firstQuote+number, 10)
			return send(quote)
		})
	}
}

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// espalierQueues is the InteBroker pack of the service at a URL.
type espalierQueues string

const ordersTopic = "orders"

func queueOf(subscriber int) string { return fmt.Sprint("SUB", subscriber) }

func (url espalierQueues) makeQueues(ctx context.Context) (func() error, error) {
	c, err := espalier.Dial(ctx, string(url))
	if err != nil {
		return nil, err
	}
	forEach := func(do func(queue string) error) (err error) {
		for i := range fanoutSubscribers {
			err = errors.Join(err, do(queueOf(i)))
		}
		return err
	}
	if err := forEach(func(queue string) error { return control.New(c).Subscribe(ctx, queue, ordersTopic) }); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return func() error {
		return errors.Join(forEach(func(queue string) error { return control.New(c).Remove(ctx, queue) }), c.Close())
	}, nil
}

func (url espalierQueues) consume(ctx context.Context, subscriber int, messages uint64, ready func(), receive func([]byte)) error {
	c, err := espalier.Dial(ctx, string(url))
	if err != nil {
		return err
	}
	defer c.Close()
	consumer, err := c.Queue(queueOf(subscriber)).Consume(ctx)
	if err != nil {
		return err
	}
	ready()
	var got uint64
	for n, err := range consumer.Borrow(ctx) {
		if err != nil {
			return err
		} else if n.Gap != 0 {
			return fmt.Errorf("a gap of %d: %s", n.Gap, n.Reason)
		}
		receive(n.Events[0].Body)
		if got++; got == messages {
			consumer.Ack(n.Cursor)
			return consumer.Flush(ctx)
		} else if got%stride == 0 {
			consumer.Ack(n.Cursor)
		}
	}
	return fmt.Errorf("subscriber %d was closed after %d messages", subscriber, got)
}

// publisher uses the connection beneath the root package's client, because that reports each answer.
func (url espalierQueues) publisher(ctx context.Context, answered func(error)) (func([]byte) error, func(), error) {
	conn, err := client.Dial(ctx, string(url), client.Options{})
	if err != nil {
		return nil, nil, err
	}
	order := []*core.Event{{Topic: ordersTopic, Publisher: "PUB1"}}
	report := func(_ int, _ core.Result, err error) { answered(err) }
	send := func(payload []byte) error {
		order[0].Body = payload
		return conn.Submit(ctx, order, report)
	}
	return send, func() { conn.Close() }, nil
}

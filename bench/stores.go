package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// manyQueues each have a topic of their own. Every queue gets as many messages whatever their number, so that the
// commits are alike.
var manyQueues = study{name: "queues", over: "queues", sizes: []int{1000, 10_000}, measure: func(ctx context.Context, t *trial) error {
	url, err := t.serve(ctx)
	if err != nil {
		return err
	}
	client, err := espalier.Dial(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close()
	const depth = 5
	queues, payload := control.New(client), make([]byte, payloadSize)
	topicOf := func(i int) string { return fmt.Sprint(ordersTopic, i) }
	return steps(
		t.weighing(ctx, url, "queue", func() error {
			return t.chargeEach(ctx, "to make a queue", t.Size, func(i int) error { return queues.Subscribe(ctx, queueOf(i), topicOf(i)) })
		}),
		func() error {
			return t.charge("to publish a message", depth*t.Size, func() (err error) {
				for n := 0; n < depth*t.Size && err == nil; n++ {
					err = client.Submit(ctx, &core.Event{ID: strconv.Itoa(n), Topic: topicOf(n % t.Size), Body: payload})
				}
				_, flushErr := client.Flush(ctx)
				return cmp.Or(err, flushErr)
			})
		},
		func() error { return t.chargeScrapes(ctx, url, "espalier_queue_waiting", depth*t.Size) },
		func() error {
			return t.chargeEach(ctx, "to open, drain and close a queue", t.Size, func(i int) error { return drainQueue(ctx, client, i, t.Size, depth) })
		},
		func() error {
			return t.chargeEach(ctx, "to remove a queue", t.Size, func(i int) error { return queues.Remove(ctx, queueOf(i)) })
		},
	)
}}

// drainQueue wants the messages whose numbers are the queue's own, and each multiple of count beyond that.
func drainQueue(ctx context.Context, client *espalier.Client, queue, count, depth int) error {
	consumer, err := client.Queue(queueOf(queue)).Consume(ctx)
	if err != nil {
		return err
	}
	for turn := range depth {
		n, err := consumer.Next(ctx)
		if err != nil {
			return err
		}
		if want := strconv.Itoa(queue + turn*count); n.Gap != 0 || n.Events[0].ID != want {
			return fmt.Errorf("%s did not get message %s in its turn", queueOf(queue), want)
		}
		consumer.Ack(n.Cursor)
	}
	return consumer.Close()
}

// manyTopics are KnowNow's. Each has a route to the one journal, whose tunnel must get every event.
var manyTopics = study{name: "kn-topics", over: "topics", sizes: []int{1000, 10_000}, measure: func(ctx context.Context, t *trial) error {
	url, err := t.serve(ctx)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}}
	defer client.CloseIdleConnections()
	journal, tunnel, err := openJournal(ctx, client, url+"/kn", "topics")
	if err != nil {
		return err
	}
	defer tunnel.Close()
	events, read := t.turns(40_000), make(chan error, 1)
	go func() { read <- readTunnel(tunnel, events) }()
	each := func(what string, count int, form func(topic string) string) func() error {
		return func() error {
			return t.chargeEach(ctx, what, count, func(i int) error { return command(ctx, client, url+"/kn", form(fmt.Sprint("/rooms/", i%t.Size))) })
		}
	}
	return steps(
		t.weighing(ctx, url, "topic", each("to make a topic and its route", t.Size, func(topic string) string {
			return "do_method=route&kn_from=" + topic + "&kn_to=" + journal
		})),
		each("for a notify", events, notifyForm),
		func() error { return <-read },
		func() error { return t.chargeScrapes(ctx, url, "espalier_knownow_topics", t.Size) },
		each("to delete a topic", t.Size, func(topic string) string { return "do_method=delete_topic&kn_to=" + topic }),
	)
}}

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"
)

var fanout = workload{
	name: "fanout", peer: "NATS core", unit: "messages published a second",
	prepare: func(ctx context.Context, lab *lab) (ours, theirs round, err error) {
		espalierURL, err := lab.start(ctx, espalierServer)
		if err != nil {
			return nil, nil, err
		}
		natsAddress, err := lab.start(ctx, natsServer)
		return fanoutRound(espalierBroker(espalierURL)), fanoutRound(natsBroker(natsAddress)), err
	},
}

const (
	fanoutMessages    = 1_000_000
	fanoutSubscribers = 3
	payloadSize       = 500
	// window is how far the publisher may be ahead of the slowest subscriber. Without one, a broker that sheds
	// slow subscribers would be measured on the messages that it did not deliver.
	window = 16384
	stride = 512 // messages between looks at the window
)

// broker is a server's client library. Each publisher and subscriber has a connection of its own.
type broker interface {
	// subscribe returns once the subscription is in force. It calls fail if the client knows of a loss.
	subscribe(ctx context.Context, receive func(payload []byte), fail func(error)) (stop func(), err error)
	// publisher returns a function that sends one message without waiting for the server.
	publisher(ctx context.Context) (send func(payload []byte) error, stop func(), err error)
}

func fanoutRound(b broker) round {
	return func(ctx context.Context, scale float64) (float64, error) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		a := &audience{total: uint64(fanoutMessages * scale), advanced: make(chan struct{}, 1), fail: fail}
		for i := range fanoutSubscribers {
			stop, err := b.subscribe(ctx, a.receiver(i), fail)
			if err != nil {
				return 0, err
			}
			defer stop()
		}
		send, stop, err := b.publisher(ctx)
		if err != nil {
			return 0, err
		}
		defer stop()

		payload := make([]byte, payloadSize)
		return a.play(ctx, func(number uint64) error {
			binary.LittleEndian.PutUint64(payload, number)
			return send(payload)
		})
	}
}

// play sends all the messages, keeping to the window, and returns the rate at which they arrived.
func (a *audience) play(ctx context.Context, send func(number uint64) error) (rate float64, err error) {
	began := time.Now()
	for sent := uint64(0); sent < a.total && err == nil; sent++ {
		if err = send(sent); err == nil && sent%stride == 0 && sent > window {
			err = a.await(ctx, sent-window)
		}
	}
	if err == nil {
		err = a.await(ctx, a.total)
	}
	return float64(a.total) / time.Since(began).Seconds(), err
}

// audience checks that every subscriber gets every message, whole and in order.
type audience struct {
	total    uint64
	received [fanoutSubscribers]atomic.Uint64
	advanced chan struct{}
	fail     func(error)
}

func (a *audience) receiver(subscriber int) func(payload []byte) {
	count := a.counter(subscriber)
	return func(payload []byte) {
		if len(payload) != payloadSize {
			count(0, false)
			return
		}
		count(binary.LittleEndian.Uint64(payload), true)
	}
}

func (a *audience) counter(subscriber int) func(number uint64, whole bool) {
	var next uint64
	return func(number uint64, whole bool) {
		if !whole || number != next {
			a.fail(fmt.Errorf("subscriber %d did not get message %d whole and in its turn", subscriber, next))
			return
		}
		if next++; next%stride == 0 || next == a.total {
			a.received[subscriber].Store(next)
			select {
			case a.advanced <- struct{}{}:
			default:
			}
		}
	}
}

// await returns once every subscriber has received a number of messages.
func (a *audience) await(ctx context.Context, count uint64) error {
	for i := range a.received {
		for a.received[i].Load() < count && ctx.Err() == nil {
			select {
			case <-a.advanced:
			case <-ctx.Done():
			}
		}
	}
	return context.Cause(ctx)
}

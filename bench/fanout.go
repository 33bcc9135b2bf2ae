package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

var fanout = workload{
	name: "fanout", unit: "messages published a second", parts: fanoutParts,
	prepare: func(ctx context.Context, lab *lab) ([]side, error) {
		espalierURL, natsAddress, err := lab.startBoth(ctx, espalierServer, natsServer)
		if err != nil {
			return nil, err
		}
		sides := []side{
			{name: us, round: fanoutRound(espalierBroker(espalierURL), fanoutSubscribers, fanoutMessages)},
			{name: natsPeer, round: fanoutRound(natsBroker(natsAddress), fanoutSubscribers, fanoutMessages)},
		}
		address, err := startMosquitto(ctx, lab)
		if errors.Is(err, exec.ErrNotFound) {
			fmt.Fprintln(os.Stderr, "bench: fanout leaves Mosquitto out, as it is not installed")
			return sides, nil
		}
		return append(sides, side{name: "Mosquitto", round: fanoutRound(mqttBroker(address), fanoutSubscribers, fanoutMessages/5)}), err
	},
}

// fanoutKept is fanout through Subscription.All, which allocates each event, instead of Subscription.Borrow.
var fanoutKept = workload{name: "fanout-kept", unit: fanout.unit, parts: fanoutParts, prepare: func(ctx context.Context, lab *lab) ([]side, error) {
	espalierURL, natsAddress, err := lab.startBoth(ctx, espalierServer, natsServer)
	return pair(fanoutRound(keepingBroker{espalierBroker(espalierURL)}, fanoutSubscribers, fanoutMessages),
		natsPeer, fanoutRound(natsBroker(natsAddress), fanoutSubscribers, fanoutMessages)), err
}}

const (
	fanoutMessages    = 1_000_000
	fanoutParts       = 3
	fanoutSubscribers = 3
	payloadSize       = 500
	// window is how far the publisher may be ahead of the slowest subscriber. Without one, a broker that sheds
	// slow subscribers would be measured on the messages that it did not deliver.
	window = 16384
	stride = 512 // messages between looks at the window; a power of two
	// clientBuffer is how many bytes a peer's client may gather for one write.
	clientBuffer = 256 << 10
)

// broker is a server's client library. Each publisher and subscriber has a connection of its own.
type broker interface {
	// subscribe returns once the subscription is in force. It calls fail if the client knows of a loss.
	subscribe(ctx context.Context, receive func(payload []byte), fail func(error)) (stop func(), err error)
	// publisher returns a function that sends one message without waiting for the server.
	publisher(ctx context.Context) (send func(payload []byte) error, stop func(), err error)
}

func fanoutRound(b broker, subscribers, messages int) round {
	return func(ctx context.Context, scale float64) (float64, error) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		a := newAudience(subscribers, float64(messages)*scale, fail)
		send, stop, err := a.connect(ctx, b, a.receiver)
		if err != nil {
			return 0, err
		}
		defer stop()
		return a.play(ctx, send)
	}
}

// connect makes the subscribers and then the publisher, whose messages begin with their numbers.
func (a *audience) connect(ctx context.Context, b broker, receiver func(subscriber int) func([]byte)) (send func(number uint64) error, stop func(), err error) {
	var stops []func()
	stopAll := func() {
		for _, stop := range stops {
			stop()
		}
	}
	for i := range a.received {
		stop, err := b.subscribe(ctx, receiver(i), a.fail)
		if err != nil {
			stopAll()
			return nil, nil, err
		}
		stops = append(stops, stop)
	}
	publish, stop, err := b.publisher(ctx)
	if err != nil {
		stopAll()
		return nil, nil, err
	}
	stops = append(stops, stop)
	payload := make([]byte, payloadSize)
	return func(number uint64) error {
		binary.LittleEndian.PutUint64(payload, number)
		return publish(payload)
	}, stopAll, nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// startJetStream starts NATS with its file store in the lab. An empty interval leaves syncing at its default.
func startJetStream(ctx context.Context, lab *lab, syncInterval string) (address string, err error) {
	name := "jetstream" + syncInterval
	settings := fmt.Sprintf("store_dir: %q", name)
	if syncInterval != "" {
		settings += ", sync_interval: " + syncInterval
	}
	file := filepath.Join(lab.dir, name+".conf")
	if err := os.WriteFile(file, []byte("jetstream { "+settings+" }\n"), 0o600); err != nil {
		return "", err
	}
	s := natsServer
	s.args = append([]string{"--config", file}, s.args...)
	return lab.start(ctx, s)
}

// jetStream is one stream with a durable consumer for each subscriber, set up for speed: acknowledgements are
// cumulative and unlimited, and the stream keeps what is acknowledged instead of working out what to delete.
type jetStream string

const ordersStream = "ORDERS"

func (address jetStream) connect(options ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	conn, err := nats.Connect(string(address), nats.WriteBufferSize(clientBuffer))
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, options...)
}

func (address jetStream) makeQueues(ctx context.Context) (func() error, error) {
	js, err := address.connect()
	if err != nil {
		return nil, err
	}
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: ordersStream, Subjects: []string{ordersTopic}, Storage: jetstream.FileStorage})
	for i := 0; i < fanoutSubscribers && err == nil; i++ {
		_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: queueOf(i), AckPolicy: jetstream.AckAllPolicy, MaxAckPending: -1})
	}
	if err != nil {
		js.Conn().Close()
		return nil, err
	}
	return func() error {
		defer js.Conn().Close()
		return js.DeleteStream(ctx, ordersStream)
	}, nil
}

func (address jetStream) consume(ctx context.Context, subscriber int, messages uint64, ready func(), receive func([]byte)) error {
	js, err := address.connect()
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	consumer, err := js.Consumer(ctx, ordersStream, queueOf(subscriber))
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	finished, got := errors.New("finished"), uint64(0)
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		receive(m.Data())
		if got++; got == messages {
			end(cmp.Or(m.DoubleAck(ctx), finished))
		} else if got%stride == 0 {
			if err := m.Ack(); err != nil {
				end(err)
			}
		}
	}, jetstream.PullMaxMessages(4*inFlight))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	ready()
	if <-ctx.Done(); errors.Is(context.Cause(ctx), finished) {
		return nil
	}
	return fmt.Errorf("subscriber %d: %w", subscriber, context.Cause(ctx))
}

func (address jetStream) publisher(_ context.Context, answered func(error)) (func([]byte) error, func(), error) {
	js, err := address.connect(
		jetstream.WithPublishAsyncMaxPending(2*inFlight), // so that the round's own window is the one that counts
		jetstream.WithPublishAsyncAckHandler(func(jetstream.JetStream, *nats.Msg, *jetstream.PubAck) { answered(nil) }),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { answered(err) }),
	)
	if err != nil {
		return nil, nil, err
	}
	return func(payload []byte) error {
		_, err := js.PublishAsync(ordersTopic, payload) // it keeps the payload only to retry, which a running stream never needs
		return err
	}, js.Conn().Close, nil
}

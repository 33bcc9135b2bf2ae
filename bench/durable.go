package main

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"time"
)

// durable is InteBroker's own benchmark: one publisher, three subscribers with a queue each, 500 bytes. Espalier
// syncs before it answers a publish or an acknowledgement. JetStream by default syncs every two minutes.
var durable = workload{
	name: "durable", unit: "messages published, delivered and acknowledged a second", usesDisk: true,
	prepare: func(ctx context.Context, lab *lab) ([]side, error) {
		espalierURL, err := lab.start(ctx, espalierServer)
		if err != nil {
			return nil, err
		}
		unsynced, err := startJetStream(ctx, lab, "")
		if err != nil {
			return nil, err
		}
		synced, err := startJetStream(ctx, lab, "always")
		return []side{
			{name: us, round: durableRound(espalierQueues(espalierURL), durableMessages)},
			{name: "JetStream", round: durableRound(jetStream(unsynced), durableMessages)},
			{name: "JetStream, sync always", round: durableRound(jetStream(synced), durableMessages/25)},
		}, err
	},
}

const durableMessages = 200_000

// inFlight is how many publishes may be waiting for the server's answer.
const inFlight = 1024

// queueBroker is a server's client library. Each publisher and subscriber has a connection of its own.
type queueBroker interface {
	// makeQueues makes an empty queue for each subscriber. Remove deletes them with all that they hold.
	makeQueues(ctx context.Context) (remove func() error, err error)
	// consume reads a queue, and acknowledges cumulatively. It returns once the server has confirmed the
	// acknowledgement of the last of so many messages.
	consume(ctx context.Context, subscriber int, messages uint64, ready func(), receive func(payload []byte)) error
	// publisher returns one that sends each message as a publish of its own, and calls answered for each.
	publisher(ctx context.Context, answered func(error)) (send func(payload []byte) error, stop func(), err error)
}

func durableRound(b queueBroker, messages int) round {
	return func(ctx context.Context, scale float64) (rate float64, err error) {
		remove, err := b.makeQueues(ctx)
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, remove()) }()
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		a := newAudience(fanoutSubscribers, float64(messages)*scale, fail)
		var ready, finished sync.WaitGroup
		for i := range fanoutSubscribers {
			ready.Add(1)
			finished.Go(func() {
				isReady := sync.OnceFunc(ready.Done)
				defer isReady()
				if err := b.consume(ctx, i, a.total, isReady, a.receiver(i)); err != nil {
					fail(err)
				}
			})
		}
		ready.Wait()
		began, err := publishAll(ctx, b, a.total, fail)
		if err != nil {
			fail(err)
		}
		finished.Wait()
		return float64(a.total) / time.Since(began).Seconds(), context.Cause(ctx)
	}
}

// publishAll returns when it began, once every publish has been answered.
func publishAll(ctx context.Context, b queueBroker, total uint64, fail func(error)) (began time.Time, err error) {
	unanswered := make(chan struct{}, inFlight)
	send, stop, err := b.publisher(ctx, func(err error) {
		if err != nil {
			fail(err)
		}
		<-unanswered
	})
	if err != nil {
		return began, err
	}
	defer stop()
	payload, began := make([]byte, payloadSize), time.Now()
	for sent := uint64(0); sent < total+inFlight && err == nil; sent++ { // the last turns only wait for answers
		select {
		case unanswered <- struct{}{}:
		case <-ctx.Done():
			return began, context.Cause(ctx)
		}
		if sent < total {
			binary.LittleEndian.PutUint64(payload, sent)
			err = send(payload)
		}
	}
	return began, err
}

// syncTime returns the median time that the lab's disk takes to append a message and sync it.
func (l *lab) syncTime() (time.Duration, error) {
	file, err := os.CreateTemp(l.dir, "sync-")
	if err != nil {
		return 0, err
	}
	times := make([]float64, 101)
	for i := 0; i < len(times) && err == nil; i++ {
		began := time.Now()
		if _, err = file.Write(make([]byte, payloadSize)); err == nil {
			err = file.Sync()
		}
		times[i] = float64(time.Since(began))
	}
	median, _ := summarize(times)
	return time.Duration(median), errors.Join(err, file.Close())
}

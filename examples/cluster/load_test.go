//go:build unix

package main

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

const publishers, queues, batchSize, mostEvents = 3, 2, 10, 100_000

// load is a publisher on each node, whose events go to two queues that are being read and acknowledged.
type load struct {
	t       testing.TB
	quiet   chan struct{}
	senders sync.WaitGroup

	mu       sync.Mutex
	accepted [publishers]int64         // how many events each has had acknowledged
	received [queues][publishers]int64 // how many of them each queue has delivered
	order    [queues][]string          // the ids, as first delivered
	cursors  [queues]map[string]core.Cursor
	repeats  int
}

func startLoad(e *example) *load {
	l := &load{t: e.t, quiet: make(chan struct{})}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	var readers sync.WaitGroup
	for q := range queues {
		client, name := e.dial(q), fmt.Sprint("q", q)
		ct.Must(e.t, control.New(client).Subscribe(ctx, name, "load"))
		consumer, err := client.Queue(name).Consume(ctx)
		ct.Must(e.t, err)
		l.cursors[q] = map[string]core.Cursor{}
		readers.Go(func() { l.consume(ctx, q, consumer) })
	}
	for p := range publishers {
		client := e.dial(p)
		l.senders.Go(func() { l.publish(ctx, p, client) })
	}
	e.t.Cleanup(func() { cancel(); l.senders.Wait(); readers.Wait() })
	return l
}

// publish repeats a batch whose fate it was not told, under the same ids.
func (l *load) publish(ctx context.Context, p int, client *espalier.Client) {
	for sent, pace := int64(0), time.Tick(10*time.Millisecond); sent < mostEvents && ctx.Err() == nil; <-pace {
		batch := make([]*core.Event, batchSize)
		for i := range batch {
			e := servetest.Numbered(int(sent)+i, 3000).With("p", core.IntValue(int64(p)))
			e.Topic, e.Publisher, e.ID = "load", fmt.Sprint("p", p), fmt.Sprint(p, "-", sent+int64(i))
			batch[i] = e
		}
		if _, err := client.Publish(ctx, batch...); err != nil {
			continue
		}
		l.mu.Lock()
		sent += batchSize
		l.accepted[p] = sent
		l.mu.Unlock()
		select {
		case <-l.quiet:
			return
		default:
		}
	}
}

func (l *load) consume(ctx context.Context, q int, consumer *espalier.Consumer) {
	for {
		n, err := consumer.Next(ctx)
		if err == nil {
			err = l.record(q, n)
		}
		if err != nil {
			if ctx.Err() == nil {
				l.t.Errorf("queue %d: %v", q, err)
			}
			return
		}
		consumer.Ack(n.Cursor)
	}
}

func (l *load) record(q int, n core.Notification) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n.Gap != 0 {
		return fmt.Errorf("a gap of %d: %s", n.Gap, n.Reason)
	}
	e := n.Events[0]
	if earlier, seen := l.cursors[q][e.ID]; seen {
		if l.repeats++; earlier != n.Cursor {
			return fmt.Errorf("%s was stored twice, at %v and %v", e.ID, earlier, n.Cursor)
		}
		return nil
	}
	var p int
	var number int64
	if _, err := fmt.Sscanf(e.ID, "%d-%d", &p, &number); err != nil || number != l.received[q][p] {
		return fmt.Errorf("%s came in the place of %d-%d", e.ID, p, l.received[q][p])
	}
	l.received[q][p]++
	l.order[q], l.cursors[q][e.ID] = append(l.order[q], e.ID), n.Cursor
	return nil
}

// flows returns once every queue has delivered, from every publisher, events that were not yet sent at the call.
func (l *load) flows() { l.runsFor(2 * batchSize) }

func (l *load) runsFor(events int64) {
	l.t.Helper()
	l.mu.Lock()
	before := l.accepted
	l.mu.Unlock()
	l.awaitDelivery(func(p int) int64 { return before[p] + events })
}

func (l *load) awaitDelivery(count func(p int) int64) {
	l.t.Helper()
	servetest.Await(l.t, "delivery", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for i := range queues * publishers {
			if l.received[i%queues][i/queues] < count(i/queues) {
				return l.t.Failed()
			}
		}
		return true
	})
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// finish checks that both queues got every acknowledged event, in one order.
func (l *load) finish() {
	close(l.quiet)
	l.senders.Wait()
	l.awaitDelivery(func(p int) int64 { return l.accepted[p] })
	l.mu.Lock()
	defer l.mu.Unlock()
	ct.Equal(l.t, l.received, [queues][publishers]int64{l.accepted, l.accepted})
	for i, id := range l.order[0] {
		ct.Equal(l.t, l.order[1][i], id)
	}
	l.t.Logf("%d events in each queue, %d deliveries repeated", len(l.order[0]), l.repeats)
}

package intebroker_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

// bystander returns a function that publishes an event that no queue wants to one live subscriber, who takes it.
func bystander(t testing.TB, components ...core.Component) func() {
	ctx := context.Background()
	broker, err := core.Start(ctx, servetest.Plan().With(store.Memory).With(components...), core.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, broker.Close(ctx)) })
	session := broker.Session(core.Client{})
	source, err := parser.Subscription("", []byte("<topic>quotes</topic>"), core.Limits{})
	must(t, err)
	subscription, err := session.Subscribe(ctx, source)
	must(t, err)
	room := make([]core.Notification, 0, 1)
	return func() {
		receipt := session.Submit(ctx, &core.Event{Topic: "quotes"})
		if taken, _ := subscription.Take(room); len(taken) != 1 || !receipt.Settled() {
			t.Fatal("the event was not delivered at once")
		}
	}
}

func TestTrafficThatUsesNoQueueAllocatesNothingMoreAndWaitsForNoCommit(t *testing.T) {
	equal(t, testing.AllocsPerRun(1000, bystander(t, kit)), testing.AllocsPerRun(1000, bystander(t, mailbox.Mailbox)))
}

// BenchmarkBystanders reports the time of such a publish with the pack, over that without it.
func BenchmarkBystanders(b *testing.B) {
	const stretch = 100
	var times [2][]time.Duration
	sides := [2]func(){bystander(b, kit), bystander(b, mailbox.Mailbox)}
	for b.Loop() {
		for _, side := range [...]int{0, 1, 1, 0} {
			began := time.Now()
			for range stretch {
				sides[side]()
			}
			times[side] = append(times[side], time.Since(began))
		}
	}
	median := func(side int) float64 {
		return float64(slices.Sorted(slices.Values(times[side]))[len(times[side])/2]) / stretch
	}
	b.ReportMetric(median(0)/median(1), "cost-ratio")
	b.ReportMetric(median(0)-median(1), "extra-ns/event")
}

package correlation_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// bystanders is a replay in which many keys have an open run, and a few others get all the events.
type bystanders struct {
	replay   *core.Replay
	now      time.Time
	notified int
	spent    time.Duration
}

const busyKeys = 100

func newBystanders(b *testing.B, subscription string, keys int) *bystanders {
	c := given(subscription, "")
	c.Plan.Limits.Memory = 1 << 30
	replay, err := core.NewReplay(c.Plan)
	if err != nil {
		b.Fatal(err)
	}
	w := &bystanders{replay: replay, now: time.Unix(1, 0)}
	_, err = replay.Subscribe(c.Source(b), func(n core.Notification) {
		if w.notified++; n.Gap != 0 {
			b.Fatalf("a gap: %s", n.Reason)
		}
	})
	if err != nil {
		b.Fatal(err)
	}
	for key := range keys {
		w.publish(b, "A", busyKeys+key)
	}
	return w
}

func (w *bystanders) publish(b *testing.B, kind string, key int) {
	w.now = w.now.Add(time.Microsecond)
	fields := []core.Field{{Name: "kind", Value: core.StringValue(kind)}, {Name: "k", Value: core.IntValue(int64(key))}}
	if _, err := w.replay.Publish(&core.Event{Time: w.now, Fields: fields}); err != nil {
		b.Fatal(err)
	}
}

// complete gives each of the keys the events of some kinds, and checks that each is notified once.
func (w *bystanders) complete(b *testing.B, from, to int, kinds ...string) {
	before := w.notified
	for _, kind := range kinds {
		for key := from; key < to; key++ {
			w.publish(b, kind, key)
		}
	}
	if w.notified-before != to-from {
		b.Fatalf("%d keys gave %d notifications", to-from, w.notified-before)
	}
}

// BenchmarkOpenRunsUnderOtherKeys gives the same events in turn to a subscription with 1,000 open runs under
// other keys and to one with 100,000, and reports the ratio of their costs. The two share one heap, so the
// collector's work falls on both alike.
func BenchmarkOpenRunsUnderOtherKeys(b *testing.B) {
	for _, c := range []struct{ name, subscription string }{
		{"then", `<then by="k" within="1h">[A][B][C]</then>`},
		{"and", `<and by="k" within="1h" mode="single">[A][B][C]</and>`},
		{"window", `<window by="k" count="3">[ABC]<count as="n"/></window>`},
	} {
		b.Run(c.name, func(b *testing.B) {
			sizes := []int{1000, 100_000}
			sides := []*bystanders{newBystanders(b, c.subscription, sizes[0]), newBystanders(b, c.subscription, sizes[1])}
			runtime.GC()
			for b.Loop() {
				for _, side := range sides {
					began := time.Now()
					side.complete(b, 0, busyKeys, "A", "B", "C")
					side.spent += time.Since(began)
				}
			}
			for i, side := range sides {
				side.complete(b, busyKeys, busyKeys+sizes[i], "B", "C") // so they were open all along
				b.ReportMetric(float64(side.spent)/float64(b.N*3*busyKeys), fmt.Sprintf("ns/event@%d", sizes[i]))
			}
			b.ReportMetric(float64(sides[1].spent)/float64(sides[0].spent), "cost-ratio")
		})
	}
}

package content_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/leaftest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
)

// loaded is a broker with a workload's subscriptions, and events for them in no order.
type loaded struct {
	session       *core.Session
	subscriptions []*core.Subscription
	events        []*core.Event
	targets       []int
	next          int
}

func (w workload) load(t testing.TB, d core.Dispatcher, subscriptions, events int) *loaded {
	l, random := &loaded{session: leaftest.Start(t, leaftest.Plan(d, topic.Topic))}, rand.New(rand.NewPCG(1, 2))
	for i := range subscriptions {
		l.subscriptions = append(l.subscriptions, leaftest.Subscribe(t, l.session, w.subscription(i)))
	}
	for range events {
		target := random.IntN(subscriptions)
		l.events, l.targets = append(l.events, configtest.Events(t, w.event(target))...), append(l.targets, target)
	}
	return l
}

// publish sends the next events one by one, and returns how long that took until each was in its outbox.
func (l *loaded) publish(t testing.TB, count int) time.Duration {
	ctx, batch := t.Context(), make([]*core.Event, count)
	for i := range batch {
		batch[i] = l.events[(l.next+i)%len(l.events)].Derive()
	}
	start := time.Now()
	for i := range batch {
		if _, err := l.session.Publish(ctx, batch[i:i+1]...); err != nil {
			t.Fatal(err)
		}
	}
	took, taken := time.Since(start), make([]core.Notification, 0, 1)
	for range batch {
		if got, err := l.subscriptions[l.targets[l.next]].Take(taken); len(got) != 1 {
			t.Fatalf("an event did not reach its subscriber: %v", err)
		}
		l.next = (l.next + 1) % len(l.events)
	}
	return took
}

func TestCandidatesFollowTheMatches(t *testing.T) {
	if testing.Short() {
		t.Skip("makes 40,000 subscriptions")
	}
	const subscriptions, events = 5000, 500
	for _, w := range workloads {
		d, candidates := content.Dispatcher, 0
		d.New = func(s *core.Setup) (core.Index, error) {
			index, err := content.Dispatcher.New(s)
			return counting{index, &candidates}, err
		}
		if w.load(t, d, subscriptions, events).publish(t, events); candidates > events*3/2 {
			t.Errorf("%s: %d candidates for %d matches", w.name, candidates, events)
		}
	}
}

// fanOut returns a function that publishes one event to all of some subscribers, and has each read it.
func fanOut(t testing.TB, dispatchers []core.Component, subscribers int) func() {
	session, all := leaftest.Start(t, leaftest.Plan(topic.Topic).With(dispatchers...)), make([]*core.Subscription, subscribers)
	for i := range all {
		all[i] = leaftest.Subscribe(t, session, `<filter><topic>/quotes/*</topic><EQ name="symbol" value="ACME"/><GT name="price" value="100"/></filter>`)
	}
	e, taken := configtest.Events(t, `{"@topic":"/quotes/x","symbol":"ACME","price":101.5}`)[0], make([]core.Notification, 0, 1)
	return func() {
		if _, err := session.Publish(t.Context(), e.Derive()); err != nil {
			t.Fatal(err)
		}
		for _, s := range all {
			if got, err := s.Take(taken); len(got) != 1 {
				t.Fatalf("a subscriber missed the event: %v", err)
			}
		}
	}
}

func TestFanOutAllocatesNothingForEachSubscriber(t *testing.T) {
	for name, dispatchers := range leaftest.Dispatchers {
		one, many := testing.AllocsPerRun(50, fanOut(t, dispatchers, 1)), testing.AllocsPerRun(50, fanOut(t, dispatchers, 1000))
		if many > one {
			t.Errorf("on %s, an event takes %v allocations for one subscriber and %v for a thousand", name, one, many)
		}
	}
}

func BenchmarkFanOut(b *testing.B) {
	for _, name := range []string{"content", "topic"} {
		for _, subscribers := range []int{1, 10, 1000} {
			b.Run(fmt.Sprint(name, "/", subscribers), func(b *testing.B) {
				publish := fanOut(b, leaftest.Dispatchers[name], subscribers)
				publish()
				b.ReportAllocs()
				for b.Loop() {
					publish()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*subscribers), "ns/subscriber")
			})
		}
	}
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

// BenchmarkScaling takes turns between two brokers, and reports the median cost of publishing an event in each.
// The events are spread over all the subscriptions, so the larger broker seldom finds its data in a cache.
func BenchmarkScaling(b *testing.B) {
	const events, turn = 100_000, 10_000
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			small, large := w.load(b, content.Dispatcher, 1000, events), w.load(b, content.Dispatcher, 100_000, events)
			small.publish(b, events) // makes the outboxes
			large.publish(b, events)
			var few, many []float64
			for b.Loop() {
				few = append(few, float64(small.publish(b, turn).Nanoseconds())/turn)
				many = append(many, float64(large.publish(b, turn).Nanoseconds())/turn)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(few), "ns/event@1k")
			b.ReportMetric(median(many), "ns/event@100k")
			b.ReportMetric(median(many)/median(few), "ratio")
		})
	}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkSubscribe reports what an idle subscription keeps in memory: its document, its tree and its index entries.
func BenchmarkSubscribe(b *testing.B) {
	const count = 100_000
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			for b.Loop() {
				before, start := liveBytes(), time.Now()
				l := w.load(b, content.Dispatcher, count, 0)
				b.ReportMetric(float64(time.Since(start).Nanoseconds())/count, "ns/subscribe")
				b.ReportMetric((liveBytes()-before)/count, "B/subscription")
				start = time.Now()
				l.session.Close()
				b.ReportMetric(float64(time.Since(start).Nanoseconds())/count, "ns/close")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

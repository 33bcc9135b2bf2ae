package content_test

import (
	"math/rand/v2"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/fixture"
	"github.com/espalier-pubsub/espalier/internal/leaftest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
)

// exercise makes subscriptions of a kind, and publishes events for random ones, each of which must arrive.
func exercise(t *testing.T, kind fixture.Kind, d core.Dispatcher, subscriptions, events int) {
	session, random := leaftest.Start(t, leaftest.Plan(d, topic.Topic)), rand.New(rand.NewPCG(1, 2))
	all := make([]*core.Subscription, subscriptions)
	for i := range all {
		all[i] = leaftest.Subscribe(t, session, kind.Subscription(i))
	}
	for range events {
		target := random.IntN(subscriptions)
		if _, err := session.Publish(t.Context(), configtest.Events(t, kind.Event(target))...); err != nil {
			t.Fatal(err)
		}
		if got, err := all[target].Take(nil); len(got) != 1 {
			t.Fatalf("an event did not reach its subscriber: %v", err)
		}
	}
}

func TestCandidatesFollowTheMatches(t *testing.T) {
	if testing.Short() {
		t.Skip("makes 40,000 subscriptions")
	}
	const subscriptions, events = 5000, 500
	for _, kind := range fixture.Kinds {
		d, candidates := content.Dispatcher, 0
		d.New = func(s *core.Setup) (core.Index, error) {
			index, err := content.Dispatcher.New(s)
			return counting{index, &candidates}, err
		}
		if exercise(t, kind, d, subscriptions, events); candidates > events*3/2 {
			t.Errorf("%s: %d candidates for %d matches", kind.Name, candidates, events)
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

// counting passes on an index's candidates and counts them.
type counting struct {
	core.Index
	candidates *int
}

func (c counting) Match(e *core.Event, candidates []*core.Leaf) []*core.Leaf {
	found := c.Index.Match(e, candidates)
	*c.candidates += len(found) - len(candidates)
	return found
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/fixture"
)

// mixedKinds has two of ranges among its five. The first is the simple one.
var mixedKinds = slices.DeleteFunc(slices.Clone(fixture.Kinds), func(k fixture.Kind) bool {
	return !slices.Contains([]string{"equality", "prefix", "range", "equality-and-range", "topic"}, k.Name)
})

var manySubscriptions = subscriptionStudy("subscriptions", mixedKinds, 1000, 10_000, 100_000, 1_000_000)

func kindStudies() (studies []job) {
	for _, kind := range fixture.Kinds {
		studies = append(studies, subscriptionStudy("kind-"+kind.Name, []fixture.Kind{kind}, 1000, 100_000))
	}
	return studies
}

// subscriptionStudy has equal shares of some kinds in a broker in this process.
func subscriptionStudy(name string, kinds []fixture.Kind, sizes ...int) study {
	return study{name: name, over: "subscriptions", sizes: sizes, measure: func(ctx context.Context, t *trial) error {
		broker, err := startEmbedded(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = broker.Broker().Close(ctx) }()
		t.pid = os.Getpid()
		c := &crowd{embedded: broker, kinds: kinds, share: max(1, t.Size/len(kinds))}
		c.all = make([]*core.Subscription, 0, c.share*len(kinds))
		return steps(
			func() error { return c.measureSubscribing(ctx, t) },
			func() error { return c.measurePublishing(ctx, t) },
			func() error { return c.measureLeaving(t) },
		)
	}}
}

// crowd is a broker with a share of subscriptions of each kind, one kind after another.
type crowd struct {
	embedded
	kinds []fixture.Kind
	share int
	all   []*core.Subscription
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only moves the contents of pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func (c *crowd) add(ctx context.Context, kinds ...fixture.Kind) error {
	for _, kind := range kinds {
		for i := range c.share {
			s, err := c.subscribe(ctx, kind.Subscription(i), nil)
			if err != nil {
				return err
			}
			c.all = append(c.all, s)
		}
	}
	return ctx.Err()
}

func (c *crowd) measureSubscribing(ctx context.Context, t *trial) error {
	empty, timed := liveBytes(), c.kinds
	if len(c.kinds) > 1 {
		if err := c.add(ctx, c.kinds[0]); err != nil {
			return err
		}
		t.note("bytes for a simple subscription", (liveBytes()-empty)/float64(c.share))
		timed = c.kinds[1:]
	}
	err := t.charge("to subscribe", c.share*len(timed), func() error { return c.add(ctx, timed...) })
	t.note("bytes for a subscription", (liveBytes()-empty)/float64(len(c.all)))
	return err
}

// measurePublishing spreads the events over all the subscriptions, so a large broker seldom finds its data in a cache.
func (c *crowd) measurePublishing(ctx context.Context, t *trial) error {
	const passes = 3
	random, targets := rand.New(rand.NewPCG(1, 2)), make([]int, t.turns(100_000))
	events := make([]*core.Event, len(targets))
	var d decoder
	for i := range targets {
		var err error
		targets[i] = random.IntN(len(c.all))
		if events[i], err = d.decode([]byte(c.kinds[targets[i]/c.share].Event(targets[i] % c.share))); err != nil {
			return err
		}
	}
	room, one := make([]core.Notification, 0, 1), make([]*core.Event, 1)
	pass := func() error {
		for i, target := range targets {
			one[0] = events[i].Derive()
			if _, err := c.Publish(ctx, one...); err != nil {
				return err
			}
			for arrived := false; !arrived; { // an event of another kind may have matched it by chance
				got, err := c.all[target].Take(room)
				if len(got) == 0 {
					return errors.Join(fmt.Errorf("an event did not reach %s", c.all[target].Text()), err)
				}
				arrived = got[0].Gap == 0 && got[0].Events[0].Arrival() == one[0].Arrival()
			}
		}
		return nil
	}
	if err := pass(); err != nil { // makes the outboxes
		return err
	}
	runtime.GC()
	return t.charge("to publish and take an event", passes*len(targets), func() error { return steps(slices.Repeat([]func() error{pass}, passes)...) })
}

func (c *crowd) measureLeaving(t *trial) error {
	rand.New(rand.NewPCG(3, 4)).Shuffle(len(c.all), func(i, j int) { c.all[i], c.all[j] = c.all[j], c.all[i] })
	return t.charge("to unsubscribe", len(c.all), func() error {
		for _, s := range c.all {
			s.Close()
		}
		return nil
	})
}

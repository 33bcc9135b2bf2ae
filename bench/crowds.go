package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier"
)

// manySubscribers is fanout with more of them, each on a connection of its own.
var manySubscribers = study{name: "subscribers", over: "subscribers", sizes: []int{1, 10, 100, 1000}, measure: func(ctx context.Context, t *trial) error {
	url, err := t.serve(ctx)
	if err != nil {
		return err
	}
	messages := t.turns(min(fanoutMessages, 5_000_000/t.Size))
	var rate float64
	err = t.charge("for a delivery", messages*t.Size, func() (err error) {
		rate, err = fanoutRound(espalierBroker(url), t.Size, messages)(ctx, 1)
		return err
	})
	t.note("deliveries a second", rate*float64(t.Size))
	return err
}}

var (
	coresFanout = coresWorkload("cores-fanout", fanout.unit, func(url string) round {
		return fanoutRound(espalierBroker(url), fanoutSubscribers, fanoutMessages)
	})
	coresDurable = coresWorkload("cores-durable", durable.unit, func(url string) round { return durableRound(espalierQueues(url), durableMessages) })
	coresHTTP    = coresWorkload("cores-http", httpPosts.unit, func(url string) round { return postsRound(url, clientPoster, fanoutSubscribers) })
)

// coresWorkload sets a server that may use two cores against one that may use one, in rounds of half the usual size.
func coresWorkload(name, unit string, against func(url string) round) workload {
	return workload{name: name, unit: unit + " on two cores", prepare: func(ctx context.Context, lab *lab) ([]side, error) {
		limited := func(cores string) server {
			s := espalierServer
			s.env, s.args = []string{"GOMAXPROCS=" + cores}, append(slices.Clone(s.args), "--data", filepath.Join(lab.dataDir(), cores))
			return s
		}
		halved := func(r round) round {
			return func(ctx context.Context, scale float64) (float64, error) { return r(ctx, scale/2) }
		}
		two, one, err := lab.startBoth(ctx, limited("2"), limited("1"))
		return pair(halved(against(two)), "Espalier on one core", halved(against(one))), err
	}}
}

// idleConnections each hold a subscription that nothing matches.
var idleConnections = study{name: "connections", over: "idle connections", sizes: []int{1000, 10_000}, measure: func(ctx context.Context, t *trial) error {
	url, err := t.serve(ctx)
	if err != nil {
		return err
	}
	clients := make([]*espalier.Client, t.Size)
	hangUp := func(i int) error {
		if clients[i] == nil {
			return nil
		}
		return clients[i].Close()
	}
	defer func() { _ = inParallel(context.Background(), t.Size, hangUp) }()
	return steps(
		t.weighing(ctx, url, "connection", func() error {
			return t.chargeEach(ctx, "to connect and subscribe", t.Size, func(i int) (err error) {
				if clients[i], err = espalier.Dial(ctx, url); err == nil {
					_, err = clients[i].Subscribe(ctx, mixedKinds[0].Subscription(i))
				}
				return err
			})
		}),
		func() error {
			seconds := t.turns(5)
			return t.charge("for an idle second, in all", seconds, func() error { return pause(ctx, time.Duration(seconds)*time.Second) })
		},
		func() error { return t.chargeFanout(ctx, url, "for a message of fanout beside them") },
		func() error { return t.chargeScrapes(ctx, url, "espalier_subscriptions", t.Size) },
	)
}}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// weighing returns a step that notes what the server gains for each of the things that fill makes.
func (t *trial) weighing(ctx context.Context, url, thing string, fill func() error) func() error {
	return func() error {
		metrics := []string{"process_resident_memory_bytes", "go_goroutines"}
		before, err := scrape(ctx, url, metrics...)
		if err == nil {
			err = fill()
		}
		if err != nil {
			return err
		}
		after, err := scrape(ctx, url, metrics...)
		if err != nil {
			return err
		}
		t.note("resident bytes for a "+thing, (after[0]-before[0])/float64(t.Size))
		t.note("goroutines for a "+thing, (after[1]-before[1])/float64(t.Size))
		return nil
	}
}

func (t *trial) chargeFanout(ctx context.Context, url, what string) error {
	messages := t.turns(fanoutMessages / 2)
	return t.charge(what, messages, func() error {
		_, err := fanoutRound(espalierBroker(url), fanoutSubscribers, messages)(ctx, 1)
		return err
	})
}

// churn subscribes and unsubscribes among others that stay: first alone, and then for as long as fanout runs.
var churn = study{name: "churn", over: "standing subscriptions", sizes: []int{1000, 10_000, 100_000}, measure: func(ctx context.Context, t *trial) error {
	url, err := t.serve(ctx)
	if err != nil {
		return err
	}
	var clients [workers]*espalier.Client
	for i := range clients {
		if clients[i], err = espalier.Dial(ctx, url); err != nil {
			return err
		}
		defer clients[i].Close()
	}
	subscribe := func(i int) (*espalier.Subscription, error) {
		return clients[i%workers].Subscribe(ctx, mixedKinds[i%len(mixedKinds)].Subscription(i/len(mixedKinds)))
	}
	comeAndGo := func(int) error {
		s, err := subscribe(rand.IntN(2 * t.Size))
		if err == nil {
			s.Close()
		}
		return err
	}
	publishing := fanoutRound(espalierBroker(url), fanoutSubscribers, t.turns(fanoutMessages/2))
	return steps(
		func() error {
			return inParallel(ctx, t.Size, func(i int) error {
				_, err := subscribe(i)
				return err
			})
		},
		func() error { return t.chargeEach(ctx, "to subscribe and unsubscribe", t.turns(30_000), comeAndGo) },
		func() error {
			rate, err := publishing(ctx, 1)
			t.note("messages a second without churn", rate)
			return err
		},
		func() error { return t.publishDuring(ctx, publishing, comeAndGo) },
	)
}}

// publishDuring has the workers churn as fast as they can for the length of a round.
func (t *trial) publishDuring(ctx context.Context, publishing round, comeAndGo func(int) error) error {
	over := errors.New("the round is over")
	churning, stop := context.WithCancelCause(ctx)
	var changes atomic.Int64
	ended, began := make(chan error, 1), time.Now()
	go func() {
		ended <- inParallel(churning, math.MaxInt, func(i int) error {
			changes.Add(1)
			return comeAndGo(i)
		})
	}()
	rate, err := publishing(ctx, 1)
	t.note("messages a second during churn", rate)
	t.note("subscriptions made and ended a second", float64(changes.Load())/time.Since(began).Seconds())
	stop(over)
	if failure := <-ended; !errors.Is(failure, over) {
		err = errors.Join(err, failure)
	}
	return err
}

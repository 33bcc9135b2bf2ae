package intebroker_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// modelQueue is what the manual says that a queue is.
type modelQueue struct {
	topics  map[string]bool
	flushed int
	ids     []string
}

func (q *modelQueue) wants(topic string) bool {
	return q.topics[topic] || q.topics["a/*"] && strings.HasPrefix(topic, "a/")
}

func (q *modelQueue) String() string {
	if q == nil {
		return "no such mailbox"
	} else if q.flushed > 0 {
		return strings.Join(append([]string{fmt.Sprintf("gap(%d)", q.flushed)}, q.ids...), " ")
	}
	return strings.Join(q.ids, " ")
}

func TestQueuesAgreeWithAModelThroughRestartsAndFailedCommits(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runModel(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func runModel(t *testing.T, random *rand.Rand) {
	ctx, data, model := t.Context(), newFlakyStore(), map[string]*modelQueue{}
	names, topics := []string{"p", "q", "r"}, []string{"a/1", "a/2", "b", "a/*"}
	start := func() *core.Broker {
		broker, err := core.Start(ctx, core.Select(content.Dispatcher, data.pack(), kit), core.Options{Logger: slog.New(slog.DiscardHandler)})
		must(t, err)
		return broker
	}
	broker := start()
	defer func() { must(t, broker.Close(context.Background())) }()
	made := func(name string) *modelQueue {
		if model[name] == nil {
			model[name] = &modelQueue{topics: map[string]bool{}}
		}
		return model[name]
	}
	for step := range 120 {
		client, id := espalier.Attach(broker), fmt.Sprint("e", step)
		admin, name, topic := control.New(client), names[random.IntN(3)], topics[random.IntN(4)]
		failing, q := random.IntN(8) == 0, model[name]
		data.failing.Store(failing)
		var err error
		var effect func()
		switch choice := random.IntN(20); {
		case choice < 5:
			err, effect = admin.Subscribe(ctx, name, topic), func() { made(name).topics[topic] = true }
		case choice < 7 && q != nil:
			err, effect = admin.RemoveTopic(ctx, name, "/"+topic), func() { delete(q.topics, topic) }
		case choice == 7 && q != nil:
			_, err = admin.Unsubscribe(ctx, name)
			effect = func() { clear(q.topics) }
		case choice == 8 && q != nil:
			_, err = admin.Flush(ctx, name)
			effect = func() { q.flushed, q.ids = q.flushed+len(q.ids), nil }
		case choice == 9 && q != nil:
			err, effect = admin.Remove(ctx, name), func() { delete(model, name) }
		case choice == 10:
			must(t, broker.Close(ctx))
			data.failing.Store(false)
			broker, effect = start(), func() {}
		case choice < 13:
			_, err = client.Publish(ctx, &core.Event{ID: id, Topic: topic, Recipient: name})
			effect = func() { made(name).ids = append(made(name).ids, id) }
		default:
			_, err = client.Publish(ctx, &core.Event{ID: id, Topic: topic})
			effect = func() {
				for _, q := range model {
					if q.wants(topic) {
						q.ids = append(q.ids, id)
					}
				}
			}
		}
		if data.failing.Store(false); err == nil {
			effect()
		} else if !failing {
			t.Fatal(err)
		}
		for _, name := range names {
			equal(t, waiting(t, broker, "queue/"+name), model[name].String())
		}
		_ = client.Close()
	}
}

func TestEachPublishersOrderHoldsWhileManyPublishAndTheQueuePages(t *testing.T) {
	const publishers, each = 4, 500
	s := serve(t, onDisk(t.TempDir())+`<services><service use="mailbox" threshold="10"/></services>`)
	s.subscribe("q", "x", "y")
	var all sync.WaitGroup
	for p := range publishers {
		client := s.dial()
		all.Go(func() {
			for i := range each {
				way := []string{":x", ":y", ">q"}[i%3]
				if err := client.Submit(s.ctx, events(fmt.Sprintf("%d.%03d%s", p, i, way))...); err != nil {
					t.Error(err)
				}
			}
			if _, err := client.Flush(s.ctx); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	ids := strings.Fields(waiting(t, s.broker(), "queue/q"))
	equal(t, len(ids), publishers*each)
	slices.SortStableFunc(ids, func(a, b string) int { return int(a[0]) - int(b[0]) })
	equal(t, slices.IsSorted(ids) && len(slices.Compact(ids)) == publishers*each, true)
}

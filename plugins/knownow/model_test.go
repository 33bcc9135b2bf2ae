package knownow_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
)

// A persistent topic is a list with one event for each id, whatever is done to it and however often it restarts.
func TestATopicAgreesWithAModel(t *testing.T) {
	type held struct {
		id, payload string
		life, left  int
	}
	for seed := range uint64(8) {
		random, s := rand.New(rand.NewPCG(seed, 5)), newLasting()
		body := service(`persistent="/a" reconnect="1h"`)
		r := startOn(t, s, body)
		var model []held
		queue, elapsed := 99, time.Duration(0)
		for step := range 60 {
			next := held{id: fmt.Sprint(random.IntN(5)), payload: fmt.Sprint(random.IntN(2)), life: []int{0, 20, 70}[random.IntN(3)]}
			next.left = next.life
			known := slices.IndexFunc(model, func(h held) bool { return h.id == next.id })
			switch random.IntN(12) {
			case 0:
				r.Expect(map[bool]int{true: 200, false: 404}[known >= 0], "", "delete_notify", "kn_to", "/a", "kn_id", next.id)
				model = slices.DeleteFunc(model, func(h held) bool { return h.id == next.id })
			case 1:
				queue = 1 + random.IntN(4)
				r.OK("set_topic_property", "kn_to", "/a", "kn_max_queue_size", fmt.Sprint(queue))
			case 2, 3:
				r.Clock.Advance(10 * time.Second)
				elapsed += 10 * time.Second
				for i := range model {
					model[i].left -= 10
				}
			case 4:
				r.Stop()
				r = startOn(t, s, body)
				r.Clock.Advance(elapsed)
			default:
				r.Notify("/a", next.payload, "kn_id", next.id, "kn_expires", fmt.Sprint("+", next.life))
				if known < 0 || model[known].payload != next.payload || model[known].life != next.life {
					model = append(slices.DeleteFunc(model, func(h held) bool { return h.id == next.id }), next)
				}
			}
			model = slices.DeleteFunc(model, func(h held) bool { return h.left <= 0 })
			model = model[max(len(model)-queue, 0):]
			var ids, payloads []string
			for _, h := range model {
				ids, payloads = append(ids, h.id), append(payloads, h.payload)
			}
			got := r.Retained("/a")
			equal(t, fmt.Sprintln(seed, step, kntest.Values(got, "kn_id"), "=", kntest.Values(got, "kn_payload")),
				fmt.Sprintln(seed, step, strings.Join(ids, " "), "=", strings.Join(payloads, " ")))
		}
	}
}

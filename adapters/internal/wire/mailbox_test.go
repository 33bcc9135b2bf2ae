package wire_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestMailAndErrandsComeOutAsTheyWentIn(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		request := inbox.Request{
			Op: oneOf(random, inbox.Ack, inbox.Lease), Path: "queues/é", Reason: oneOf(random, "", "no\x00"),
			Most: oneOf(random, 0, -1, 500), Duration: time.Duration(random.Int64()), Wait: math.MaxInt64,
		}
		var mail []core.Notification
		for range random.IntN(8) {
			cursor := core.Cursor{Epoch: oneOf(random, "x", "y"), Position: random.Uint64()}
			request.Cursors = append(request.Cursors, cursor)
			mail = append(mail, core.Notification{
				Subscription: oneOf(random, "a", "b"), Cursor: cursor, Gap: oneOf[int64](random, 0, 0, -1, 7),
				Reason: oneOf(random, "", "failed"), Deliveries: oneOf(random, 0, 1, 300),
			})
		}
		_, payload, _ := wire.Cut(wire.AppendNotifications(nil, wire.Answer, 1, "", mail))
		frame := wire.Notifications{Payload: wire.Payload{Rest: payload}}
		var got []core.Notification
		for frame.Uint(); len(frame.Rest) > 0; {
			got = append(got, next(&frame))
		}
		if frame.Err != nil || !reflect.DeepEqual(got, mail) {
			t.Fatalf("seed %d: got %+v, %v; want %+v", seed, got, frame.Err, mail)
		}

		errand := wire.AppendErrand(nil, request)
		whole, cut := wire.Payload{Rest: errand}, wire.Payload{Rest: errand[:len(errand)-1]}
		if request.Op == inbox.Lease {
			request.Reason, request.Cursors = "", nil // it has no use for them
		}
		if got := whole.Errand(); whole.Err != nil || !reflect.DeepEqual(got, request) {
			t.Fatalf("seed %d: got %+v, %v; want %+v", seed, got, whole.Err, request)
		}
		if cut.Errand(); cut.Err == nil {
			t.Fatalf("seed %d: an errand that was cut short was read", seed)
		}
	}
}

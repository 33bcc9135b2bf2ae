package mailbox_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

func TestLeasesAndTheirCountsOutlastARestart(t *testing.T) {
	s := newLasting()
	r := start(t, s)
	r.open("a", mailbox.Options{})
	r.publish("a", 1, 4)
	first := r.lease(r.Box("a"), 3)
	ct.Must(t, r.Box("a").Settle(ctx, first[1].Cursor))
	r.stop()

	r = start(t, s)
	box := r.Box("a")
	ct.Equal(t, box.Stats().Leased, 2)
	r.clock.Advance(time.Second)
	ct.Equal(t, show(r.lease(box, 9)), "4")
	leased := make(chan []mailbox.Item)
	go func() { items, _ := box.AwaitLease(ctx, 9, time.Minute); leased <- items }()
	r.clock.AwaitAlarms(t, 1)
	r.clock.Advance(59 * time.Second)
	ct.Equal(t, show(<-leased), "1x2 3x2")
}

func TestWhatFailsTooOftenMovesToTheDeadLettersAndTheRestGoOn(t *testing.T) {
	bothKinds(t, func(t *testing.T, options mailbox.Options) {
		r := start(t, newLasting())
		options.MaxDeliveries, options.DeadLetter = 2, "dead"
		box := r.open("a", options)
		r.publish("a", 1, 3)
		reader := r.reader(box, core.Cursor{})
		for _, want := range []string{"1", "1x2"} {
			items := r.take(reader, 1)
			ct.Equal(t, show(items), want)
			ct.Must(t, box.Reject(ctx, "status 500", 0, items[0].Cursor))
			reader.Rewind()
		}
		reader.Close()

		ct.Must(t, box.Reject(ctx, "busy", time.Second, r.lease(box, 1)[0].Cursor))
		ct.Equal(t, show(r.peek(box)), "2x2 3")
		ct.Must(t, box.Settle(ctx, cursors(r.lease(box, 9))...))
		r.clock.Advance(time.Second)
		ct.Equal(t, show(r.lease(box, 9)), "2x2")
		r.publish("a", 4, 4)
		r.clock.Advance(time.Minute)
		ct.Equal(t, show(r.lease(box, 1)), "4")

		dead := r.peek(r.Box("dead"))
		ct.Equal(t, show(dead), "1 2")
		ct.Equal(t, dead[0].Reason, `not delivered from "a" in 2 tries: status 500`)
		ct.Equal(t, dead[1].Reason, `not delivered from "a" in 2 tries: its lease ended`)
		ct.Equal(t, fmt.Sprint(box.Stats().DeadLettered, box.Stats().Acknowledged, box.Stats().Count), "2 1 1")
	})
}

func TestSettlingADroppedItemDoesNotSettleTheNotice(t *testing.T) {
	r := start(t, newLasting())
	box := r.open("a", mailbox.Options{})
	r.publish("a", 1, 3)
	leased := r.lease(box, 3)
	ct.Must(t, r.flush(box))
	ct.Must(t, box.Settle(ctx, leased[2].Cursor))
	notice := r.lease(box, 9)
	ct.Equal(t, show(notice)+", "+show(r.lease(box, 9)), "gap(3), ")
	ct.Must(t, box.Reject(ctx, "", 0, notice[0].Cursor))
	ct.Must(t, box.Settle(ctx, cursors(r.lease(box, 9))...))
	ct.Equal(t, show(r.peek(box)), "")
}

func TestOneStuckItemPinsOnlyItsPage(t *testing.T) {
	s := newLasting()
	r := start(t, s)
	box := r.open("a", mailbox.Options{})
	r.publish("a", 1, 1000)
	ct.Must(t, box.Settle(ctx, cursors(r.lease(box, 1000)[1:])...))
	eventually(t, "the other pages are reclaimed", func() bool { return keysIn(t, s, "mailbox/e") == 100 })
	ct.Equal(t, show(r.peek(box)), "1x2")
}

func TestTooManyLeasesAreRefused(t *testing.T) {
	r := start(t, newLasting(), "leases", "2")
	box := r.open("a", mailbox.Options{})
	r.publish("a", 1, 10)
	all := r.peek(box)
	ct.Equal(t, show(r.lease(box, 9)), "1 2")
	_, err := box.Lease(ctx, 9, time.Minute)
	ct.Refused(t, err, core.CodeOverflow, `setting "leases"`)
	ct.Refused(t, box.Reject(ctx, "", 0, all[5].Cursor), core.CodeOverflow, `setting "leases"`)
	ct.Refused(t, box.Settle(ctx, all[2].Cursor, all[4].Cursor, all[6].Cursor, all[8].Cursor), core.CodeOverflow, `setting "leases"`)
	ct.Must(t, box.Settle(ctx, all[0].Cursor))
	ct.Equal(t, show(r.lease(box, 9)), "3")
}

func TestAPoolOfWorkersGetsEachItemOnce(t *testing.T) {
	bothKinds(t, func(t *testing.T, kind mailbox.Options) {
		const total = 3000
		r := start(t, newLasting())
		box := r.open("a", kind)
		working, done := context.WithTimeout(ctx, time.Minute)
		defer done()
		var seen sync.Map
		var settled atomic.Int64
		var workers sync.WaitGroup
		for worker := range 6 {
			workers.Go(func() {
				for working.Err() == nil {
					items, _ := box.AwaitLease(working, 1+worker*3, time.Minute)
					for _, item := range items {
						if _, again := seen.LoadOrStore(item.Events[0].ID, true); again {
							t.Errorf("%s came twice", item.Events[0].ID)
						}
					}
					if err := box.Settle(ctx, cursors(items)...); err != nil || settled.Add(int64(len(items))) == total {
						done()
					}
				}
			})
		}
		for n := 1; n <= total; n += 30 {
			r.publish("a", n, n+29)
		}
		workers.Wait()
		ct.Equal(t, fmt.Sprint(settled.Load(), box.Stats().Count), fmt.Sprint(total, 0))
	})
}

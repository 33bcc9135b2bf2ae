package core_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// An event with a short id weighs a little over 320 bytes in an outbox, so four fill this one.
func tight(more ...core.Component) core.Plan {
	plan := basics(more...)
	plan.Limits.Outbox = 4 * 320
	return plan
}

func overflowing(policy string) string {
	return `<subscribe><is>A</is><notification><push overflow="` + policy + `"/></notification></subscribe>`
}

func (r *rig) publishAside(ids ...string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- r.try(ids...) }()
	return done
}

func stillWaiting(t *testing.T, done <-chan error) {
	t.Helper()
	select {
	case err := <-done:
		t.Fatalf("the publisher was not held back: %v", err)
	default:
	}
}

func TestAStalledReaderHoldsPublishersBrieflyAndIsToldWhatItMissed(t *testing.T) {
	r := start(t, tight())
	s := r.subscribe(overflowing("drop"))
	done := r.publishAside("A1", "A2", "A3", "A4", "A5", "A6")
	r.clock.AwaitAlarms(t, 1)
	r.publish("B1") // feeds no full outbox
	r.clock.Advance(249 * time.Millisecond)
	stillWaiting(t, done)
	r.clock.Advance(time.Millisecond)
	must(t, <-done)

	first, _ := s.Next(t.Context())
	equal(t, show(first), "A1")
	r.publish("A7") // holds nobody until it has caught up
	expect(t, s, "A2 A3 A4 gap:3")
	r.publish("A8")
	expect(t, s, "A8")
	equal(t, r.metric("notifications_dropped_total"), 3)
}

func TestAReaderThatKeepsUpLosesNothing(t *testing.T) {
	for _, policy := range []string{"drop", "block", "disconnect"} {
		r := start(t, tight())
		s := r.subscribe(overflowing(policy))
		ids := make([]string, 1000)
		for i := range ids {
			ids[i] = fmt.Sprint("A", i)
		}
		done := r.publishAside(ids...)
		for _, id := range ids {
			n, err := s.Next(t.Context())
			must(t, err)
			equal(t, show(n), id)
			if count, _ := s.Backlog(); count > 4 {
				t.Fatalf("%d notifications wait in an outbox for 4", count)
			}
		}
		must(t, <-done)
	}
}

func TestBlockHoldsPublishersUntilTheyGiveUp(t *testing.T) {
	var undone []string
	note := inputFilter("note", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		tx.OnRollback(func() { undone = append(undone, e.ID) })
		return e, nil
	})
	r := start(t, tight(note))
	s := r.subscribe(overflowing("block"))
	r.publish("A1", "A2", "A3", "A4")
	r.clock.Advance(time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	result, err := r.session.Publish(ctx, events("B1", "A5", "A6")...)
	refused(t, err, core.CodeUnavailable, "1 of 3 events were published", `"s1"`)
	equal(t, result.Accepted, 1)
	equal(t, strings.Join(undone, " "), "A6 A5")

	done := r.publishAside("A7")
	s.Close()
	must(t, <-done)
}

func TestDisconnectEndsTheSubscriptionAfterWhatItHolds(t *testing.T) {
	r := start(t, tight())
	s := r.subscribe(overflowing("disconnect"))
	r.publish("A1", "A2", "A3", "A4")
	r.clock.Advance(250 * time.Millisecond)
	r.publish("A5", "A6")
	shown, err := drain(s)
	equal(t, strings.Join(shown, " "), "A1 A2 A3 A4 gap:1")
	refused(t, err, core.CodeOverflow, "<limits outbox>")
}

func TestWhatCannotBeHeldBackIsStillBounded(t *testing.T) {
	r := start(t, tight())
	s := r.subscribe(`<subscribe><then within="1s"><all/><is>X</is></then><notification><push overflow="block"/></notification></subscribe>`)
	r.publish(strings.Split("a b c d e f g h i j k l", " ")...)
	r.clock.Advance(time.Second)
	expect(t, s, "a b c d e f g h gap:4")
}

func TestAnInjectedEventHoldsItsPublisherToo(t *testing.T) {
	r := start(t, tight(each("relay", func(b *core.Build, m core.Match) { inject(b, m, "A"+m.Last().ID) })))
	r.subscribe(`<relay><is>B</is></relay>`)
	s := r.subscribe(overflowing("drop"))
	done := r.publishAside("B1", "B2", "B3", "B4", "B5")
	r.clock.AwaitAlarms(t, 1)
	stillWaiting(t, done)
	for i := range 5 {
		n, _ := s.Next(t.Context())
		equal(t, show(n), fmt.Sprint("AB", i+1))
	}
	must(t, <-done)
}

func TestOutboxesAreBoundedInTotalAndAHealthyOneIsSpared(t *testing.T) {
	const stalled, total = 20, 64 << 10
	plan := basics()
	plan.Limits.Outboxes = total
	r := start(t, plan)
	for range stalled {
		r.subscribe(`<all/>`)
	}
	healthy := r.subscribe(`<all/>`)
	for i := range 500 {
		r.publish(fmt.Sprint(i))
		expect(t, healthy, fmt.Sprint(i))
		r.clock.Advance(time.Second)
	}
	if held := r.metric("outbox_bytes"); held > total || held < total/4 {
		t.Fatalf("the outboxes hold %v bytes under a limit of %d", held, total)
	}
}

func TestFanOutAllocatesNothingForEachSubscriber(t *testing.T) {
	allocations := func(subscribers int) float64 {
		r := start(t, basics())
		var subscriptions []*core.Subscription
		for range subscribers {
			subscriptions = append(subscriptions, r.subscribe(`<all/>`))
		}
		buffer := make([]core.Notification, 0, 1)
		return testing.AllocsPerRun(50, func() {
			r.publish("A")
			for _, s := range subscriptions {
				if taken, _ := s.Take(buffer); len(taken) != 1 {
					t.Fatal("a subscriber got nothing")
				}
			}
		})
	}
	equal(t, allocations(200), allocations(1))
}

func TestQuietPublishesWakeAReaderOnceForAll(t *testing.T) {
	r := start(t, basics())
	s, woken := r.subscribe(`<is>A</is>`), 0
	s.OnReady(func() { woken++ })
	for _, e := range events("A1", "A2", "A3") {
		_, err := r.session.SubmitQuietly(t.Context(), e).Wait(t.Context())
		must(t, err)
	}
	equal(t, woken, 0)
	r.session.Broker().WakeReaders()
	equal(t, woken, 1)
	expect(t, s, "A1 A2 A3")
	r.publish("A4")
	equal(t, woken, 2)
}

func TestAQuietPublishWakesTheReaderThatItWaitsFor(t *testing.T) {
	r := start(t, tight())
	s := r.subscribe(overflowing("block"))
	ready, done := s.Ready(), make(chan struct{})
	go func() {
		defer close(done)
		for _, e := range events("A1", "A2", "A3", "A4", "A5") {
			r.session.SubmitQuietly(t.Context(), e)
		}
	}()
	<-ready
	first, err := s.Take(make([]core.Notification, 0, 4))
	must(t, err)
	equal(t, len(first), 4)
	<-done
	expect(t, s, "A5")
}

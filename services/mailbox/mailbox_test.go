package mailbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

func TestANotificationComesAgainUntilAcknowledgedAndNotAfter(t *testing.T) {
	s := newLasting()
	r := start(t, s)
	box := r.open("a", mailbox.Options{})
	r.publish("a", 1, 4)
	items := r.peek(box)
	ct.Equal(t, show(r.peek(box)), "1 2 3 4")
	ct.Must(t, box.Ack(ctx, items[1].Cursor))
	ct.Must(t, box.Ack(ctx, items[0].Cursor))
	r.stop()

	r = start(t, s)
	box = r.Box("a")
	ct.Equal(t, show(r.peek(box)), "3 4")
	ct.Equal(t, show(r.take(r.reader(box, core.ParseCursor(items[2].Cursor.String())), 9)), "4")
	ct.Must(t, box.Ack(ctx, items[3].Cursor))
	stats := box.Stats()
	ct.Equal(t, fmt.Sprint(stats.Count, stats.Bytes, stats.Appended, stats.Acknowledged, stats.Reading), "0 0 4 4 true")
}

func TestANotificationIsStoredWhole(t *testing.T) {
	s := newLasting()
	r := start(t, s)
	events := numbered("", 1, 3)
	events[0].Body, events[0].Fields = []byte{0, 255}, []core.Field{{Name: "n", Value: core.IntValue(1<<63 - 1)}}
	_, err := r.session.Publish(ctx, events...)
	ct.Must(t, err)
	sent := []core.Notification{
		{Subscription: "s", Events: []*core.Event{events[1], events[2]}, Unobserved: true},
		{Subscription: "s", Gap: core.UnknownCount, Reason: "over budget"},
		{Subscription: "t", Events: []*core.Event{events[0], events[1]}},
	}
	box := r.open("x", mailbox.Options{})
	ct.Must(t, r.Update(ctx, func(tx *core.Tx) error {
		return errors.Join(box.Append(tx, sent[0]), box.Append(tx, sent[1]), box.Append(tx, sent[2]))
	}))
	ct.Equal(t, keysIn(t, s, "mailbox/e"), 3)
	r.stop()

	r = start(t, s)
	items := r.peek(r.Box("x"))
	ct.Equal(t, show(items), "2+3 gap(-1) 1+2")
	for i, item := range items {
		ct.Equal(t, fmt.Sprint(item.Subscription, item.Unobserved, item.Reason), fmt.Sprint(sent[i].Subscription, sent[i].Unobserved, sent[i].Reason))
		ct.Equal(t, item.Appended.Unix(), 1e9)
	}
	ct.Equal(t, items[2].Events[0].Identical(events[0]), true)
	ct.Equal(t, items[2].Events[0].Origin().Principal.Name, "ada")
}

func TestAnEventIsStoredOnceAndGoesWithItsLastHolder(t *testing.T) {
	s := newLasting()
	r := start(t, s)
	a, b, c := r.open("a", mailbox.Options{}), r.open("b", mailbox.Options{}), r.open("c", mailbox.Options{})
	_, err := r.session.Publish(ctx, append(numbered("abc", 1, 5), numbered("ab", 6, 250)...)...)
	ct.Must(t, err)
	ct.Equal(t, keysIn(t, s, "mailbox/e"), 250)
	ct.Must(t, a.Ack(ctx, a.Stats().Newest))
	ct.Must(t, r.flush(b))
	eventually(t, "only c's events are left", func() bool { return keysIn(t, s, "mailbox/e") == 5 })
	r.stop()

	r = start(t, s)
	ct.Equal(t, show(r.peek(r.Box(c.Name()))), "1 2 3 4 5")
	for _, stats := range r.List("") {
		ct.Must(t, r.remove(r.Box(stats.Name)))
	}
	eventually(t, "only the catalogue is left", func() bool { return keysIn(t, s, "") == 1 })
}

func TestPagesPastTheThresholdStayOnDisk(t *testing.T) {
	r := start(t, newLasting())
	box := r.open("a", mailbox.Options{})
	for n := 1; n <= 1000; n += 50 {
		r.publish("a", n, n+49)
	}
	ct.Equal(t, box.InMemory(), 200)
	reader := r.reader(box, core.Cursor{})
	r.publish("a", 1001, 1100)
	ct.Equal(t, box.InMemory(), 300)
	items := r.take(reader, 2000)
	ct.Equal(t, len(items), 1100)
	for i, item := range items {
		ct.Equal(t, item.Events[0].ID, fmt.Sprint(i+1))
	}
	reader.Close()
	ct.Equal(t, box.InMemory(), 200)
	ct.Must(t, box.Ack(ctx, items[1099].Cursor))
	ct.Equal(t, box.InMemory(), 0)

	small := start(t, newLasting(), "cache", "1KiB")
	box = small.open("a", mailbox.Options{})
	small.publish("a", 1, 50)
	ct.Equal(t, fmt.Sprint(box.InMemory(), len(small.peek(box))), "0 50")
}

func TestOneAcknowledgementOrLimitMayCoverVeryMany(t *testing.T) {
	r := start(t, newLasting())
	a, b := r.open("a", mailbox.Options{}), r.open("b", mailbox.Options{})
	r.publish("ab", 1, 40_000)
	ct.Must(t, a.Ack(ctx, a.Stats().Newest))
	ct.Equal(t, a.Stats().Count, 0)
	r.open("b", mailbox.Options{MaxCount: 1})
	ct.Equal(t, show(r.peek(b)), "gap(39999) 40000")
}

func TestLimitsLeaveGapNotices(t *testing.T) {
	bothKinds(t, func(t *testing.T, kind mailbox.Options) {
		r := start(t, newLasting())
		counted, sized, timed := kind, kind, kind
		counted.MaxCount, timed.MaxAge = 2, time.Hour
		a, b, c := r.open("a", counted), r.open("b", sized), r.open("c", timed)
		r.publish("abc", 1, 2)
		reader := r.reader(a, core.Cursor{})
		ct.Equal(t, show(r.take(reader, 1)), "1")
		sized.MaxBytes = b.Stats().Bytes * 2
		r.open("b", sized)
		r.clock.Advance(time.Minute)
		r.publish("abc", 3, 5)
		r.clock.Advance(59 * time.Minute)
		eventually(t, "they are trimmed with no reader", func() bool { return a.Stats().Lost == 3 && b.Stats().Lost == 1 && c.Stats().Lost == 2 })

		ct.Equal(t, show(r.take(reader, 9)), "gap(2) 4 5")
		reader.Close()
		for box, limit := range map[*mailbox.Box]string{a: "maxCount", b: "maxBytes", c: "maxAge"} {
			notice := r.peek(box)[0]
			ct.Equal(t, strings.Contains(notice.Reason, limit), true)
			ct.Must(t, box.Ack(ctx, notice.Cursor))
		}
		ct.Equal(t, show(r.peek(a))+", "+show(r.peek(b))+", "+show(r.peek(c)), "4 5, 2 3 4 5, 3 4 5")
		r.clock.Advance(time.Minute)
		ct.Equal(t, show(r.peek(c)), "gap(3)")
	})
}

func TestADroppedGapNoticeStillCounts(t *testing.T) {
	r := start(t, newLasting())
	box := r.open("a", mailbox.Options{MaxCount: 1})
	for _, step := range []struct {
		gap  int64
		want string
	}{{7, "gap(7) 1"}, {core.UnknownCount, "gap(-1) 1"}} {
		ct.Must(t, r.Update(ctx, func(tx *core.Tx) error { return box.Append(tx, core.Notification{Gap: step.gap}) }))
		r.publish("a", 1, 1)
		ct.Equal(t, show(r.peek(box)), step.want)
	}
}

func TestTheFullestVolatileMailboxGivesWay(t *testing.T) {
	s := newLasting()
	r := start(t, s, "volatile", "256KiB")
	hog, modest := r.open("a", mailbox.Options{Volatile: true}), r.open("b", mailbox.Options{Volatile: true})
	r.publish("b", 1, 3)
	r.publish("a", 1, 5000)
	items := r.peek(hog)
	ct.Equal(t, items[0].Gap+int64(len(items)-1), 5000)
	ct.Equal(t, strings.Contains(items[0].Reason, `"volatile"`) && hog.Stats().Bytes <= 256<<10, true)
	ct.Equal(t, show(r.peek(modest)), "1 2 3")
	ct.Equal(t, keysIn(t, s, ""), 0)
}

func TestAnUnknownCursorGetsAGapNoticeAndAcknowledgesNothing(t *testing.T) {
	r := start(t, newLasting())
	box := r.open("a", mailbox.Options{})
	r.publish("a", 1, 2)
	old := box.Stats().Newest
	ct.Must(t, r.remove(box))
	ct.Refused(t, box.Ack(ctx, old), core.CodeNotFound, "removed")
	box = r.open("a", mailbox.Options{})
	r.publish("a", 3, 4)
	future := box.Stats().Newest
	future.Position += 2
	for _, cursor := range []core.Cursor{old, future, core.ParseCursor("nonsense"), core.ParseCursor(future.Epoch)} {
		ct.Refused(t, box.Ack(ctx, cursor), core.CodeBadValue, "is not one of the mailbox")
		ct.Refused(t, box.Settle(ctx, box.Stats().Newest, cursor), core.CodeBadValue, "is not one of the mailbox")
		reader := r.reader(box, cursor)
		items := r.take(reader, 9)
		ct.Equal(t, show(items), "gap(-1) 3 4")
		ct.Must(t, box.Ack(ctx, items[0].Cursor))
		reader.Close()
	}
}

func TestAReaderWaitsForTheCommitAndAVolatileOneDoesNot(t *testing.T) {
	s := newLasting()
	r := start(t, s)
	durable, volatile := r.reader(r.open("a", mailbox.Options{}), core.Cursor{}), r.reader(r.open("b", mailbox.Options{Volatile: true}), core.Cursor{})
	proceed := make(chan error)
	hold := func([]core.Write) error { return <-proceed }
	s.before.Store(&hold)
	receipt := r.session.Submit(ctx, numbered("ab", 1, 1)...)
	r.publish("b", 2, 2)
	ct.Equal(t, show(r.take(volatile, 9))+", "+show(r.take(durable, 9)), "1 2, ")
	ct.Equal(t, r.Box("a").Stats().Count, 0)

	go close(proceed)
	items, err := durable.Receive(ctx, 9)
	ct.Must(t, err)
	ct.Equal(t, show(items), "1")
	_, err = receipt.Wait(ctx)
	ct.Must(t, err)
}

func TestWaitingEnds(t *testing.T) {
	r := start(t, newLasting())
	ending := func(end func(*mailbox.Box, *mailbox.Reader, context.CancelFunc)) error {
		box := r.open("a", mailbox.Options{})
		reader := r.reader(box, core.Cursor{})
		defer reader.Close()
		waiting, cancel := context.WithCancel(ctx)
		defer cancel()
		ended := make(chan error)
		go func() { _, err := reader.Receive(waiting, 1); ended <- err }()
		end(box, reader, cancel)
		return <-ended
	}
	ct.Equal(t, ending(func(_ *mailbox.Box, _ *mailbox.Reader, cancel context.CancelFunc) { cancel() }), context.Canceled)
	ct.Equal(t, ending(func(_ *mailbox.Box, reader *mailbox.Reader, _ context.CancelFunc) { reader.Close() }), core.ErrClosed)
	ct.Refused(t, ending(func(box *mailbox.Box, _ *mailbox.Reader, _ context.CancelFunc) { ct.Must(t, r.remove(box)) }), core.CodeNotFound, "removed")
	ct.Equal(t, ending(func(*mailbox.Box, *mailbox.Reader, context.CancelFunc) { r.stop() }), core.ErrClosed)
}

func TestAFailedCommitTakesThoseBehindItBackToo(t *testing.T) {
	s := newLasting()
	r := start(t, s)
	a := r.open("a", mailbox.Options{})
	r.publish("a", 1, 2)
	proceed := make(chan struct{})
	fail := func([]core.Write) error { <-proceed; return errors.New("disk on fire") }
	s.before.Store(&fail)
	first := r.session.Submit(ctx, numbered("a", 3, 3)...)
	var successor *mailbox.Box
	ct.Refused(t, r.Update(ctx, func(tx *core.Tx) (err error) {
		defer close(proceed)
		a.Remove(tx)
		successor, err = r.Open(tx, "a", mailbox.Options{})
		return err
	}), core.CodeCommitFailed, "disk on fire")
	_, err := first.Wait(ctx)
	ct.Refused(t, err, core.CodeCommitFailed, "disk on fire")
	s.before.Store(nil)

	ct.Equal(t, r.Box("a"), a)
	ct.Refused(t, r.Update(ctx, func(tx *core.Tx) error { return successor.Append(tx, core.Notification{Gap: 1}) }), core.CodeNotFound, "removed")
	r.publish("a", 4, 4)
	ct.Equal(t, show(r.peek(a)), "1 2 4")
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	s := newLasting()
	r := start(t, s, "mailboxes", "2")
	box := r.open("queue/a", mailbox.Options{})
	r.open("other", mailbox.Options{Volatile: true})
	for _, bad := range []struct {
		name    string
		options mailbox.Options
		code    core.Code
		words   string
	}{
		{"", mailbox.Options{}, core.CodeBadValue, "1 to 512 bytes"},
		{"x", mailbox.Options{MaxAge: -1}, core.CodeBadValue, "below zero"},
		{"x", mailbox.Options{MaxDeliveries: 1}, core.CodeBadValue, "together"},
		{"x", mailbox.Options{MaxDeliveries: 1, DeadLetter: "x"}, core.CodeBadValue, "its own"},
		{"x", mailbox.Options{MaxDeliveries: 1, DeadLetter: "other"}, core.CodeConflict, `"other" is volatile`},
		{"queue/a", mailbox.Options{Volatile: true}, core.CodeConflict, "is durable"},
		{"x", mailbox.Options{}, core.CodeTooLarge, `setting "mailboxes"`},
	} {
		_, err := r.tryOpen(bad.name, bad.options)
		ct.Refused(t, err, bad.code, bad.words)
	}
	ct.Equal(t, fmt.Sprint(len(r.List("")), len(r.List("queue/"))), "2 1")

	r.reader(box, core.Cursor{})
	_, err := box.Read(core.Cursor{})
	ct.Refused(t, err, core.CodeConflict, "a consumer already")
	_, err = box.Lease(ctx, 1, time.Second)
	ct.Refused(t, err, core.CodeConflict, "a consumer already")
	r.stop()

	ct.Must(t, s.Commit([]core.Write{{Key: []byte("mailbox/c"), Value: []byte{6}}}))
	_, err = core.Start(ctx, planOn(s), core.Options{})
	ct.Refused(t, err, core.CodeUnavailable, "the mailboxes have format 3")
}

package mailbox_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

func restoredFrom(t tester, s store.Store) *lasting {
	var backup bytes.Buffer
	copied := newLasting()
	ct.Must(t, store.Backup(&backup, s))
	ct.Must(t, store.Restore(copied, &backup))
	return copied
}

func successorOf(t tester, s store.Store) *lasting {
	copied := restoredFrom(t, s)
	ct.Must(t, copied.Commit([]core.Write{store.Succession(copied, s.Status().Epoch)}))
	return copied
}

func ids(first, last int) (text string) {
	for n := first; n <= last; n++ {
		text += fmt.Sprint(n, " ")
	}
	return text
}

func TestAfterAPromotionEveryOldCursorLeadsToTheRestTheGapAndAllThatIsNew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		copied, lost, fresh := rapid.IntRange(1, 9).Draw(t, "copied"), rapid.IntRange(0, 9).Draw(t, "lost"), rapid.IntRange(1, 20).Draw(t, "fresh")
		acked := rapid.IntRange(0, copied).Draw(t, "acked")
		read := rapid.IntRange(max(acked, 1), copied+lost).Draw(t, "read")
		s := newLasting()
		old := start(t, s, "threshold", "4")
		box := old.open("a", mailbox.Options{})
		old.publish("a", 1, copied)
		given := cursors(old.peek(box))
		if acked > 0 {
			ct.Must(t, box.Ack(ctx, given[acked-1]))
		}
		next := successorOf(t, s)
		if lost > 0 {
			old.publish("a", copied+1, copied+lost)
			given = append(given, cursors(old.peek(box))[copied-acked:]...)
		}

		r := start(t, next, "threshold", "4")
		r.publish("a", 101, 100+fresh)
		if rapid.Bool().Draw(t, "restart") {
			r.stop()
			r = start(t, next, "threshold", "4")
		}
		box, tail := r.Box("a"), "gap(-1) "+strings.TrimSpace(ids(101, 100+fresh))
		ct.Equal(t, show(r.peek(box)), ids(acked+1, copied)+tail)
		reader := r.reader(box, given[read-1])
		ct.Equal(t, show(r.take(reader, 100)), ids(read+1, copied)+tail)
		reader.Close()
		ct.Must(t, box.Settle(ctx, given[read-1]))
		ct.Must(t, box.Ack(ctx, given[read-1]))
		left := r.peek(box)
		ct.Equal(t, show(left), ids(read+1, copied)+tail)
		ct.Equal(t, box.Stats().Appended, int64(copied+1+fresh))
		ct.Equal(t, box.Stats().Acknowledged, int64(min(read, copied)))
		ct.Must(t, box.Ack(ctx, left[len(left)-1].Cursor))
		eventually(t, "all is swept", func() bool { return keysIn(t, next, "mailbox/p")+keysIn(t, next, "mailbox/e") == 0 })
	})
}

func TestCursorsOfAnotherLineAreNotMistakenForOnesOwn(t *testing.T) {
	s := newLasting()
	old := start(t, s)
	old.open("a", mailbox.Options{})
	first, second := successorOf(t, s), successorOf(t, s)
	late := old.open("b", mailbox.Options{})
	old.publish("b", 1, 1)

	r := start(t, first)
	remade := r.open("b", mailbox.Options{})
	r.publish("ab", 2, 3)
	ct.Equal(t, show(r.take(r.reader(remade, old.peek(late)[0].Cursor), 9)), "gap(-1) 2 3")

	sibling := startAt(t, time.Unix(1e9+1, 0), second)
	sibling.publish("a", 4, 6)
	ct.Equal(t, show(sibling.take(sibling.reader(sibling.Box("a"), r.Box("a").Stats().Newest), 9)), "gap(-1) 4 5 6")

	restored := start(t, restoredFrom(t, first))
	ct.Equal(t, show(restored.peek(restored.Box("a"))), "gap(-1) 2 3 gap(-1)")
	ct.Equal(t, restored.Box("a").Stats().Dropped, 0)
	ct.Refused(t, restored.Box("a").Ack(ctx, r.Box("a").Stats().Newest), core.CodeBadValue, "wiped or restored")
}

package mailbox_test

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

func idOf(item mailbox.Item) int {
	id, _ := strconv.Atoi(item.Events[0].ID)
	return id
}

func TestARestoredStoreSaysThatItMayLackSomething(t *testing.T) {
	s, restored := newLasting(), newLasting()
	r := start(t, s)
	box := r.open("a", mailbox.Options{})
	r.publish("a", 1, 2)
	var backup bytes.Buffer
	ct.Must(t, store.Backup(&backup, s))
	r.publish("a", 3, 3)
	ct.Must(t, store.Restore(restored, &backup))
	start(t, restored).stop()

	r = start(t, restored)
	r.publish("a", 4, 4)
	ct.Equal(t, show(r.peek(r.Box("a"))), "1 2 gap(-1) 4")
	ct.Refused(t, r.Box("a").Ack(ctx, box.Stats().Newest), core.CodeBadValue, "restored")
}

func TestRepairCopesWithTheLossOfAnyRecords(t *testing.T) {
	s := newLasting()
	r := start(t, s, "threshold", "2")
	a, _ := r.open("a", mailbox.Options{}), r.open("b", mailbox.Options{})
	r.publish("ab", 1, 5)
	r.publish("ab", 6, 9)
	ct.Must(t, a.Ack(ctx, r.peek(a)[2].Cursor))
	r.stop()
	for seed := range uint64(60) {
		random, salvaged := rand.New(rand.NewPCG(seed, 0)), newLasting()
		ct.Must(t, s.Scan(nil, func(key, value []byte) error {
			return salvaged.Commit([]core.Write{{Key: key, Value: value, Delete: random.IntN(4) == 0}})
		}))
		r := start(t, salvaged)
		for _, stats := range r.List("") {
			box := r.Box(stats.Name)
			r.publish(stats.Name, 10, 10)
			items, before := r.peek(box), 0
			ct.Equal(t, show(items[len(items)-2:]), "gap(-1) 10")
			for _, item := range items {
				if item.Gap == 0 {
					ct.Equal(t, idOf(item) > before, true)
					before = idOf(item)
				}
			}
			ct.Equal(t, box.Stats().Count, int64(len(items)))
			ct.Must(t, r.remove(box))
		}
		r.stop()
		r = start(t, salvaged)
		eventually(t, "all is reclaimed", func() bool { return keysIn(t, salvaged, "") <= 1 })
		r.stop()
	}
}

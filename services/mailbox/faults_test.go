package mailbox_test

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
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
	must(t, store.Backup(&backup, s))
	r.publish("a", 3, 3)
	must(t, store.Restore(restored, &backup))
	start(t, restored).stop()

	r = start(t, restored)
	r.publish("a", 4, 4)
	equal(t, show(r.peek(r.Box("a"))), "1 2 gap(-1) 4")
	refused(t, r.Box("a").Ack(ctx, box.Stats().Newest), core.CodeBadValue, "restored")
}

func TestRepairCopesWithTheLossOfAnyRecords(t *testing.T) {
	s := newLasting()
	r := start(t, s, "threshold", "2")
	a, _ := r.open("a", mailbox.Options{}), r.open("b", mailbox.Options{})
	r.publish("ab", 1, 5)
	r.publish("ab", 6, 9)
	must(t, a.Ack(ctx, r.peek(a)[2].Cursor))
	r.stop()
	for seed := range uint64(60) {
		random, salvaged := rand.New(rand.NewPCG(seed, 0)), newLasting()
		must(t, s.Scan(nil, func(key, value []byte) error {
			return salvaged.Commit([]core.Write{{Key: key, Value: value, Delete: random.IntN(4) == 0}})
		}))
		r := start(t, salvaged)
		for _, stats := range r.List("") {
			box := r.Box(stats.Name)
			r.publish(stats.Name, 10, 10)
			items, before := r.peek(box), 0
			equal(t, show(items[len(items)-2:]), "gap(-1) 10")
			for _, item := range items {
				if item.Gap == 0 {
					equal(t, idOf(item) > before, true)
					before = idOf(item)
				}
			}
			equal(t, box.Stats().Count, int64(len(items)))
			must(t, r.remove(box))
		}
		r.stop()
		r = start(t, salvaged)
		eventually(t, "all is reclaimed", func() bool { return keysIn(t, salvaged, "") <= 1 })
		r.stop()
	}
}

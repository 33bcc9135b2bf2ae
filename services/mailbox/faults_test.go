package mailbox_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func optionsOn(disk vfs.FS) pebblestore.Options {
	return pebblestore.Options{FS: disk, Buffer: 64 << 10, Cache: 1 << 20, Logger: quiet}
}

func startOn(t tester, disk vfs.FS) *rig {
	t.Helper()
	s, err := pebblestore.Open("data", optionsOn(disk))
	must(t, err)
	return start(t, s)
}

func idOf(item mailbox.Item) int {
	id, _ := strconv.Atoi(item.Events[0].ID)
	return id
}

func TestAPowerCutLosesNoAcknowledgedEventAndLeavesNoGap(t *testing.T) {
	type cut struct {
		disk                     *vfs.MemFS
		published, acked, acking int64
	}
	var published, acked, acking atomic.Int64
	var mu sync.Mutex
	var cuts []cut
	disk, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 2))
	r := startOn(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && published.Load() > 0 && random.IntN(8) == 0 {
			c := cut{published: published.Load(), acked: acked.Load()}
			c.disk, c.acking = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}), acking.Load()
			cuts = append(cuts, c)
		}
		return nil
	})))
	read, _ := r.open("a", mailbox.Options{}), r.open("b", mailbox.Options{})
	reader := r.reader(read, core.Cursor{})
	const total = 3000
	consumed := make(chan error)
	go func() {
		var err error
		for items := []mailbox.Item(nil); err == nil && acked.Load() < total; {
			if items, err = reader.Receive(ctx, 70); err == nil {
				acking.Store(int64(idOf(items[len(items)-1])))
				err = read.Ack(ctx, items[len(items)-1].Cursor)
				acked.Store(acking.Load())
			}
		}
		consumed <- err
	}()
	for n := 20; n <= total; n += 20 {
		r.publish("ab", n-19, n)
		published.Store(int64(n))
	}
	must(t, <-consumed)
	r.stop()

	equal(t, len(cuts) > 20, true)
	for _, c := range cuts {
		r := startOn(t, c.disk)
		unread, left := r.peek(r.Box("b")), r.peek(r.Box("a"))
		for i, item := range unread {
			equal(t, show([]mailbox.Item{item}), strconv.Itoa(i+1))
		}
		gone := int64(len(unread) - len(left))
		if int64(len(unread)) < c.published || gone < c.acked || gone > c.acking {
			t.Fatalf("%d events are stored and %d acknowledged, after %+v", len(unread), gone, c)
		}
		equal(t, show(left), show(unread[gone:]))
		r.stop()
	}
}

func TestAFullDiskRefusesPublishesWhileReadingGoesOn(t *testing.T) {
	var full atomic.Bool
	disk := vfs.NewMem()
	r := startOn(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileSyncData {
			return syscall.ENOSPC
		}
		return nil
	})))
	box := r.open("a", mailbox.Options{})
	r.publish("a", 1, 300)

	disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 19, TotalBytes: 1 << 30})
	r.clock.Advance(1e9)
	refused(t, r.try("a", 0, 0), core.CodeUnavailable, "the store is full")
	must(t, box.Ack(ctx, r.peek(box)[9].Cursor))
	disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 29, TotalBytes: 1 << 30})

	full.Store(true) // with no warning, as when another program fills it
	refused(t, r.try("a", 0, 0), core.CodeCommitFailed, "no space left")
	equal(t, len(r.peek(box)), 290)
	full.Store(false)
	eventually(t, "it takes publishes again", func() bool { return r.try("a", 301, 301) == nil })
	r.stop()

	r = startOn(t, disk)
	items := r.peek(r.Box("a"))
	equal(t, fmt.Sprint(len(items), " ", show(items[289:])), "291 300 301")
}

func TestAFlippedBitIsReportedAndASalvageLeavesGapNotices(t *testing.T) {
	disk := vfs.NewMem()
	r := startOn(t, disk)
	r.open("a", mailbox.Options{})
	events := numbered("a", 1, 300)
	for i, e := range events {
		e.Body = make([]byte, 500)
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(e.Body)
	}
	_, err := r.session.Publish(ctx, events...)
	must(t, err)
	r.stop()
	startOn(t, disk).stop() // moves the log into a table
	names, _ := disk.List("data/store")
	for _, name := range names {
		if file, _ := disk.UnsafeGetFileDataBuffer("data/store/" + name); strings.HasSuffix(name, ".sst") {
			if at := bytes.Index(file, events[150].Body[100:132]); at >= 0 {
				file[at] ^= 4
			}
		}
	}

	r = startOn(t, disk)
	_, err = r.reader(r.Box("a"), core.Cursor{}).Take(ctx, 300)
	refused(t, err, store.CodeDamaged, ".sst")
	r.stop()
	_, err = pebblestore.Salvage("data", optionsOn(disk))
	must(t, err)
	r = startOn(t, disk)
	items, lost := r.peek(r.Box("a")), 0
	equal(t, fmt.Sprint(len(items), " ", show(items[150:151]), " ", show(items[300:])), "301 gap(1) gap(-1)")
	for i, item := range items[:300] {
		if lost += int(item.Gap); item.Gap == 0 && !item.Events[0].Identical(events[i]) {
			t.Fatalf("event %d has changed", i+1)
		}
	}
	equal(t, lost < 20, true)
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

package pebblestore_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

// mailboxes is a broker with the mailboxes a and b. An event goes to those that its topic lists.
type mailboxes struct {
	*core.Broker
	*mailbox.Registry
	t     *testing.T
	clock *coretest.Clock
}

func (r *mailboxes) Observe(tx *core.Tx, e *core.Event) {
	for _, name := range e.Topic {
		if err := r.Box(string(name)).Append(tx, core.Notification{Events: []*core.Event{e}}); err != nil {
			r.t.Error(err)
		}
	}
}

func startMailboxes(t *testing.T, disk vfs.FS) *mailboxes {
	t.Helper()
	r := &mailboxes{t: t, clock: coretest.NewClock(time.Unix(1e9, 0))}
	sorter := core.Service{Name: "sorter", New: func(*core.Setup) (any, error) { return core.Observer(r), nil }}
	served := core.Service{Name: "store", Rules: store.Memory.Rules, New: func(s *core.Setup) (any, error) {
		return store.Serve(s, 1<<20, "reserve", func() (store.Store, error) { return pebblestore.Open("data", on(disk)) }), nil
	}}
	var err error
	r.Broker, err = core.Start(t.Context(), core.Select(topic.Dispatcher, served, mailbox.Mailbox, sorter), core.Options{Clock: r.clock, Logger: quiet})
	ct.Must(t, err)
	t.Cleanup(r.stop)
	r.Registry, _ = core.Find[*mailbox.Registry](r.Broker)
	for _, name := range []string{"a", "b"} {
		ct.Must(t, r.Update(t.Context(), func(tx *core.Tx) error { _, err := r.Open(tx, name, mailbox.Options{}); return err }))
	}
	return r
}

func (r *mailboxes) stop() { ct.Must(r.t, r.Close(context.Background())) }

func numbered(boxes string, first, last int) (events []*core.Event) {
	for n := first; n <= last; n++ {
		events = append(events, &core.Event{ID: strconv.Itoa(n), Topic: boxes})
	}
	return events
}

func numberOf(item mailbox.Item) int {
	n, _ := strconv.Atoi(item.Events[0].ID)
	return n
}

func (r *mailboxes) try(boxes string, first, last int) error {
	_, err := r.Session(core.Client{}).Publish(r.t.Context(), numbered(boxes, first, last)...)
	return err
}

func (r *mailboxes) publish(boxes string, first, last int) { ct.Must(r.t, r.try(boxes, first, last)) }

func (r *mailboxes) reader(box *mailbox.Box) *mailbox.Reader {
	reader, err := box.Read(core.Cursor{})
	ct.Must(r.t, err)
	return reader
}

func (r *mailboxes) peek(box *mailbox.Box) (all []mailbox.Item) {
	reader := r.reader(box)
	defer reader.Close()
	for {
		items, err := reader.Take(r.t.Context(), 1000)
		if ct.Must(r.t, err); len(items) == 0 {
			return all
		}
		all = append(all, items...)
	}
}

// show writes items as "gap(2) 3 4".
func show(items []mailbox.Item) string {
	words := make([]string, len(items))
	for i, item := range items {
		if words[i] = fmt.Sprintf("gap(%d)", item.Gap); item.Gap == 0 {
			words[i] = item.Events[0].ID
		}
	}
	return strings.Join(words, " ")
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
	r := startMailboxes(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && published.Load() > 0 && random.IntN(8) == 0 {
			c := cut{published: published.Load(), acked: acked.Load()}
			c.disk, c.acking = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}), acking.Load()
			cuts = append(cuts, c)
		}
		return nil
	})))
	read := r.Box("a")
	reader := r.reader(read)
	const total = 3000
	consumed := make(chan error)
	go func() {
		var err error
		for items := []mailbox.Item(nil); err == nil && acked.Load() < total; {
			if items, err = reader.Receive(t.Context(), 70); err == nil {
				acking.Store(int64(numberOf(items[len(items)-1])))
				err = read.Ack(t.Context(), items[len(items)-1].Cursor)
				acked.Store(acking.Load())
			}
		}
		consumed <- err
	}()
	for n := 20; n <= total; n += 20 {
		r.publish("ab", n-19, n)
		published.Store(int64(n))
	}
	ct.Must(t, <-consumed)
	r.stop()

	ct.Equal(t, len(cuts) > 20, true)
	for _, c := range cuts {
		r := startMailboxes(t, c.disk)
		unread, left := r.peek(r.Box("b")), r.peek(r.Box("a"))
		for i, item := range unread {
			ct.Equal(t, show([]mailbox.Item{item}), strconv.Itoa(i+1))
		}
		gone := int64(len(unread) - len(left))
		if int64(len(unread)) < c.published || gone < c.acked || gone > c.acking {
			t.Fatalf("%d events are stored and %d acknowledged, after %+v", len(unread), gone, c)
		}
		ct.Equal(t, show(left), show(unread[gone:]))
		r.stop()
	}
}

func TestAFullDiskRefusesPublishesWhileReadingGoesOn(t *testing.T) {
	var full atomic.Bool
	disk := vfs.NewMem()
	r := startMailboxes(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileSyncData {
			return syscall.ENOSPC
		}
		return nil
	})))
	box := r.Box("a")
	r.publish("a", 1, 300)

	disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 19, TotalBytes: 1 << 30})
	r.clock.Advance(1e9)
	ct.Refused(t, r.try("a", 0, 0), core.CodeUnavailable, "the store is full")
	ct.Must(t, box.Ack(t.Context(), r.peek(box)[9].Cursor))
	disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 29, TotalBytes: 1 << 30})

	full.Store(true) // with no warning, as when another program fills it
	ct.Refused(t, r.try("a", 0, 0), core.CodeCommitFailed, "no space left")
	ct.Equal(t, len(r.peek(box)), 290)
	full.Store(false)
	eventually(t, "it takes publishes again", func() bool { return r.try("a", 301, 301) == nil })
	r.stop()

	r = startMailboxes(t, disk)
	items := r.peek(r.Box("a"))
	ct.Equal(t, fmt.Sprint(len(items), " ", show(items[289:])), "291 300 301")
}

func TestAFlippedBitIsReportedAndASalvageLeavesGapNotices(t *testing.T) {
	disk := vfs.NewMem()
	r := startMailboxes(t, disk)
	events := numbered("a", 1, 300)
	for i, e := range events {
		e.Body = make([]byte, 500)
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(e.Body)
	}
	_, err := r.Session(core.Client{}).Publish(t.Context(), events...)
	ct.Must(t, err)
	r.stop()
	startMailboxes(t, disk).stop() // moves the log into a table
	names, _ := disk.List("data/store")
	for _, name := range names {
		if file, _ := disk.UnsafeGetFileDataBuffer("data/store/" + name); strings.HasSuffix(name, ".sst") {
			if at := bytes.Index(file, events[150].Body[100:132]); at >= 0 {
				file[at] ^= 4
			}
		}
	}

	r = startMailboxes(t, disk)
	_, err = r.reader(r.Box("a")).Take(t.Context(), 300)
	ct.Refused(t, err, store.CodeDamaged, ".sst")
	r.stop()
	_, err = pebblestore.Salvage("data", on(disk))
	ct.Must(t, err)
	r = startMailboxes(t, disk)
	items, lost := r.peek(r.Box("a")), 0
	ct.Equal(t, fmt.Sprint(len(items), " ", show(items[150:151]), " ", show(items[300:])), "301 gap(1) gap(-1)")
	for i, item := range items[:300] {
		if lost += int(item.Gap); item.Gap == 0 && !item.Events[0].Identical(events[i]) {
			t.Fatalf("event %d has changed", i+1)
		}
	}
	ct.Equal(t, lost < 20, true)
}

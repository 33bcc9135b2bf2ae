package mailbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tester is a *testing.T, a *testing.B or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

var (
	ctx   = context.Background()
	quiet = slog.New(slog.DiscardHandler)
)

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// lasting is a store in memory that outlasts brokers, and whose commits can be held up or failed.
type lasting struct {
	store.Store
	before atomic.Pointer[func([]core.Write) error]
}

func newLasting() *lasting { return &lasting{Store: store.NewMemory(1 << 40)} }

func (*lasting) Close() error { return nil }

func (l *lasting) Commit(writes []core.Write) error {
	if before := l.before.Load(); before != nil {
		if err := (*before)(writes); err != nil {
			return err
		}
	}
	return l.Store.Commit(writes)
}

func (l *lasting) failing(f func()) {
	fail := func([]core.Write) error { return errors.New("disk on fire") }
	l.before.Store(&fail)
	defer l.before.Store(nil)
	f()
}

func keysIn(t tester, s store.Store, prefix string) (n int) {
	ct.Must(t, s.Scan([]byte(prefix), func(_, _ []byte) error { n++; return nil }))
	return n
}

// rig is a broker in which an event goes to the mailboxes whose one-letter names its topic lists.
type rig struct {
	*core.Broker
	*mailbox.Registry
	t       tester
	clock   *coretest.Clock
	session *core.Session
}

var into = core.Policy{
	Tag: "into", Params: core.Params{core.String("box")},
	New: func(b *core.Build) (core.Delivery, error) {
		mailboxes, _ := core.Find[*mailbox.Registry](b)
		name := b.String("box")
		return core.Delivery{Sink: func(tx *core.Tx, n core.Notification) {
			if box := mailboxes.Box(name); box != nil {
				if err := box.Append(tx, n); err != nil {
					b.Fail(err)
				}
			}
		}}, nil
	},
}

var listing = core.Operator{
	Tag: "listing", Params: core.Params{core.String("box")},
	New: func(b *core.Build) (core.Node, error) {
		name := b.String("box")
		b.Select(core.Condition{Holds: func(e *core.Event) bool { return strings.Contains(e.Topic, name) }})
		return nil, nil
	},
}

func planOn(s store.Store, params ...string) core.Plan {
	served := core.Service{Name: "store", Rules: store.Memory.Rules, New: func(setup *core.Setup) (any, error) {
		return store.Serve(setup, 1<<20, "reserve", func() (store.Store, error) { return s, nil }), nil
	}}
	return core.Select(topic.Dispatcher, into, listing, served).Configure(mailbox.Mailbox, params...)
}

func start(t tester, s store.Store, params ...string) *rig {
	t.Helper()
	return startAt(t, time.Unix(1e9, 0), s, params...)
}

func startAt(t tester, now time.Time, s store.Store, params ...string) *rig {
	t.Helper()
	r := &rig{t: t, clock: coretest.NewClock(now)}
	var err error
	r.Broker, err = core.Start(ctx, planOn(s, params...), core.Options{Clock: r.clock, Logger: quiet})
	ct.Must(t, err)
	t.Cleanup(r.stop)
	r.Registry, _ = core.Find[*mailbox.Registry](r.Broker)
	r.session = r.Session(core.Client{Principal: core.Principal{Name: "ada"}})
	for _, name := range []string{"a", "b", "c"} {
		_, err := r.session.Subscribe(ctx, core.Source{
			Name: "to-" + name, Policy: core.NewElement("into", "box", name),
			Root: core.NewElement("subscription").Add(core.NewElement("listing", "box", name)),
		})
		ct.Must(t, err)
	}
	return r
}

func (r *rig) stop() { ct.Must(r.t, r.Close(ctx)) }

func (r *rig) tryOpen(name string, options mailbox.Options) (box *mailbox.Box, err error) {
	err = r.Update(ctx, func(tx *core.Tx) (err error) { box, err = r.Open(tx, name, options); return err })
	return box, err
}

func (r *rig) open(name string, options mailbox.Options) *mailbox.Box {
	r.t.Helper()
	box, err := r.tryOpen(name, options)
	ct.Must(r.t, err)
	return box
}

func (r *rig) flush(box *mailbox.Box) error {
	return r.Update(ctx, func(tx *core.Tx) error { _, err := box.Flush(tx); return err })
}

func (r *rig) remove(box *mailbox.Box) error {
	return r.Update(ctx, func(tx *core.Tx) error { box.Remove(tx); return nil })
}

func numbered(boxes string, first, last int) (events []*core.Event) {
	for n := first; n <= last; n++ {
		events = append(events, &core.Event{ID: strconv.Itoa(n), Topic: boxes})
	}
	return events
}

func (r *rig) try(boxes string, first, last int) error {
	_, err := r.session.Publish(ctx, numbered(boxes, first, last)...)
	return err
}

func (r *rig) publish(boxes string, first, last int) {
	r.t.Helper()
	ct.Must(r.t, r.try(boxes, first, last))
}

func (r *rig) reader(box *mailbox.Box, after core.Cursor) *mailbox.Reader {
	r.t.Helper()
	reader, err := box.Read(after)
	ct.Must(r.t, err)
	return reader
}

func (r *rig) take(reader *mailbox.Reader, most int) []mailbox.Item {
	r.t.Helper()
	items, err := reader.Take(ctx, most)
	ct.Must(r.t, err)
	return items
}

// peek returns all that waits in a box.
func (r *rig) peek(box *mailbox.Box) (all []mailbox.Item) {
	r.t.Helper()
	reader := r.reader(box, core.Cursor{})
	defer reader.Close()
	for {
		items := r.take(reader, 1000)
		if all = append(all, items...); len(items) == 0 {
			return all
		}
	}
}

func (r *rig) lease(box *mailbox.Box, most int) []mailbox.Item {
	r.t.Helper()
	items, err := box.Lease(ctx, most, time.Minute)
	ct.Must(r.t, err)
	return items
}

// show writes items as "gap(2) 3 4x2", where x2 is a second delivery.
func show(items []mailbox.Item) string {
	words := make([]string, len(items))
	for i, item := range items {
		if words[i] = strings.Join(core.Match{Events: item.Events}.IDs(), "+"); item.Gap != 0 {
			words[i] = fmt.Sprintf("gap(%d)", item.Gap)
		} else if item.Attempt > 1 {
			words[i] += fmt.Sprintf("x%d", item.Attempt)
		}
	}
	return strings.Join(words, " ")
}

func cursors(items []mailbox.Item) (all []core.Cursor) {
	for _, item := range items {
		all = append(all, item.Cursor)
	}
	return all
}

func bothKinds(t *testing.T, test func(t *testing.T, kind mailbox.Options)) {
	t.Run("durable", func(t *testing.T) { test(t, mailbox.Options{}) })
	t.Run("volatile", func(t *testing.T) { test(t, mailbox.Options{Volatile: true}) })
}

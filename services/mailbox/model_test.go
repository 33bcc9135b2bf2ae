package mailbox_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// modelBox is a mailbox as a plain list.
type modelBox struct {
	options mailbox.Options
	waiting []modelItem
	lost    int
}

type modelItem struct {
	id, deliveries  int
	appended, until time.Time
	leased          bool
}

func (item modelItem) String() string {
	if item.deliveries == 0 {
		return fmt.Sprint(item.id)
	}
	return fmt.Sprintf("%dx%d", item.id, item.deliveries+1)
}

// machine does the same to the service and to the model. The mailbox "dead" takes the others' dead letters.
type machine struct {
	*rig
	store     *lasting
	threshold string
	model     map[string]modelBox
	published int
}

func (m *machine) pick(t *rapid.T) (string, *mailbox.Box) {
	if len(m.model) == 0 {
		t.Skip("no mailbox")
	}
	name := rapid.SampledFrom(slices.Sorted(maps.Keys(m.model))).Draw(t, "mailbox")
	return name, m.Box(name)
}

func (m *machine) edit(name string, f func(b *modelBox)) {
	b := m.model[name]
	b.waiting = slices.Clone(b.waiting)
	f(&b)
	m.model[name] = b
}

// perhapsFailing runs an action on a failing store now and then, and applies it to the model unless that failed it.
func (m *machine) perhapsFailing(t *rapid.T, action func() error, model func()) {
	var err error
	if rapid.IntRange(0, 5).Draw(t, "health") > 0 {
		ct.Must(t, action())
	} else if m.store.failing(func() { err = action() }); err != nil {
		ct.Refused(t, err, core.CodeCommitFailed, "disk on fire")
		return
	}
	model()
}

func (m *machine) opening(t *rapid.T) {
	name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
	options := mailbox.Options{
		Volatile: name == "c",
		MaxCount: rapid.SampledFrom([]int64{0, 0, 3, 8}).Draw(t, "count"),
		MaxAge:   rapid.SampledFrom([]time.Duration{0, 0, 100 * time.Second}).Draw(t, "age"),
	}
	if name != "c" && rapid.Bool().Draw(t, "dead letters") {
		options.MaxDeliveries, options.DeadLetter = 2, "dead"
	}
	m.perhapsFailing(t, func() error { _, err := m.tryOpen(name, options); return err }, func() {
		m.edit(name, func(b *modelBox) { b.options = options })
	})
}

func (m *machine) publishing(t *rapid.T) {
	var events []*core.Event
	first := m.published + 1
	for _, to := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", "bc", "abc"}), 1, 7).Draw(t, "topics") {
		m.published++
		events = append(events, numbered(to, m.published, m.published)...)
	}
	deliver := func(names ...string) {
		for i, e := range events {
			for _, name := range names {
				if _, exists := m.model[name]; exists && strings.Contains(e.Topic, name) {
					m.edit(name, func(b *modelBox) { b.waiting = append(b.waiting, modelItem{id: first + i, appended: m.clock.Now()}) })
				}
			}
		}
	}
	deliver("c") // being volatile, whatever becomes of the commit
	m.perhapsFailing(t, func() error { _, err := m.session.Publish(ctx, events...); return err }, func() { deliver("a", "b") })
}

// chosen draws an item that waits, and returns its index in the model.
func (m *machine) chosen(t *rapid.T) (string, *mailbox.Box, int, core.Cursor) {
	name, box := m.pick(t)
	items := slices.DeleteFunc(m.peek(box), func(item mailbox.Item) bool { return item.Gap != 0 })
	if len(items) == 0 {
		t.Skip("empty")
	}
	i := rapid.IntRange(0, len(items)-1).Draw(t, "item")
	return name, box, i, items[i].Cursor
}

func (m *machine) acknowledging(t *rapid.T) {
	name, box, i, cursor := m.chosen(t)
	m.perhapsFailing(t, func() error { return box.Ack(ctx, cursor) }, func() {
		m.edit(name, func(b *modelBox) { b.waiting, b.lost = b.waiting[i+1:], 0 })
	})
}

func (m *machine) settling(t *rapid.T) {
	name, box, i, cursor := m.chosen(t)
	m.perhapsFailing(t, func() error { return box.Settle(ctx, cursor, cursor) }, func() {
		m.edit(name, func(b *modelBox) { b.waiting = slices.Delete(b.waiting, i, i+1) })
	})
}

func (m *machine) buryIfExhausted(b *modelBox, i int) bool {
	item := b.waiting[i]
	if b.options.MaxDeliveries == 0 || item.deliveries < b.options.MaxDeliveries {
		return false
	}
	b.waiting = slices.Delete(b.waiting, i, i+1)
	m.edit("dead", func(dead *modelBox) { dead.waiting = append(dead.waiting, modelItem{id: item.id}) })
	return true
}

func (m *machine) rejecting(t *rapid.T) {
	name, box, i, cursor := m.chosen(t)
	m.perhapsFailing(t, func() error { return box.Reject(ctx, "no", 10*time.Second, cursor) }, func() {
		m.edit(name, func(b *modelBox) {
			item := &b.waiting[i]
			if !item.leased {
				item.deliveries++
			}
			item.leased, item.until = false, m.clock.Now().Add(10*time.Second)
			m.buryIfExhausted(b, i)
		})
	})
}

func (m *machine) leasing(t *rapid.T) {
	name, box := m.pick(t)
	if m.model[name].lost > 0 {
		notice := m.lease(box, 1)
		ct.Equal(t, show(notice), fmt.Sprintf("gap(%d)", m.model[name].lost))
		ct.Must(t, box.Settle(ctx, notice[0].Cursor))
		m.edit(name, func(b *modelBox) { b.lost = 0 })
	}
	var items []mailbox.Item
	m.perhapsFailing(t, func() (err error) { items, err = box.Lease(ctx, 1, time.Minute); return err }, func() {
		want := ""
		m.edit(name, func(b *modelBox) {
			for i := 0; i < len(b.waiting) && want == ""; i++ {
				switch item := &b.waiting[i]; {
				case item.until.After(m.clock.Now()):
				case m.buryIfExhausted(b, i):
					i--
				default:
					want = item.String()
					item.deliveries, item.leased, item.until = item.deliveries+1, true, m.clock.Now().Add(time.Minute)
				}
			}
		})
		ct.Equal(t, show(items), want)
	})
}

func (m *machine) flushing(t *rapid.T) {
	name, box := m.pick(t)
	m.perhapsFailing(t, func() error { return m.flush(box) }, func() {
		m.edit(name, func(b *modelBox) { b.waiting, b.lost = nil, b.lost+len(b.waiting) })
	})
}

func (m *machine) removing(t *rapid.T) {
	name, box := m.pick(t)
	m.perhapsFailing(t, func() error { return m.remove(box) }, func() { delete(m.model, name) })
}

func (m *machine) restarting(*rapid.T) {
	m.stop()
	m.rig = startAt(m.t, m.clock.Now(), m.store, "threshold", m.threshold)
	delete(m.model, "c")
}

func (m *machine) check(t *rapid.T) {
	ct.Equal(t, len(m.List("")), len(m.model))
	for name := range m.model {
		m.edit(name, func(b *modelBox) {
			most, age := cmp.Or(int(b.options.MaxCount), 1<<30), b.options.MaxAge
			for len(b.waiting) > most || len(b.waiting) > 0 && age > 0 && m.clock.Now().Sub(b.waiting[0].appended) >= age {
				b.waiting, b.lost = b.waiting[1:], b.lost+1
			}
		})
		b := m.model[name]
		want := strings.Trim(fmt.Sprint(b.waiting), "[]")
		if b.lost > 0 {
			want = strings.TrimSpace(fmt.Sprintf("gap(%d) %s", b.lost, want))
		}
		ct.Equal(t, name+": "+show(m.peek(m.Box(name))), name+": "+want)
		stats := m.Box(name).Stats()
		ct.Equal(t, fmt.Sprint(stats.Count, stats.Bytes > 0, stats.Options), fmt.Sprint(len(b.waiting), len(b.waiting) > 0, b.options))
	}
	eventually(t, "the totals are the sums of the mailboxes", func() bool { // the keeper may be trimming one
		var sum mailbox.Totals
		for _, s := range m.List("") {
			sum = mailbox.Totals{
				Mailboxes: sum.Mailboxes + 1, Count: sum.Count + s.Count, Bytes: sum.Bytes + s.Bytes, Appended: sum.Appended + s.Appended,
				Acknowledged: sum.Acknowledged + s.Acknowledged, Dropped: sum.Dropped + s.Dropped, DeadLettered: sum.DeadLettered + s.DeadLettered,
			}
		}
		return m.Totals("") == sum
	})
}

func TestMailboxesAgreeWithPlainLists(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		ct.Must(t, flag.Set("rapid.seed", "4"))
	}
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{store: newLasting(), threshold: rapid.SampledFrom([]string{"1", "3", "200"}).Draw(t, "threshold"), model: map[string]modelBox{}}
		m.rig = start(t, m.store, "threshold", m.threshold)
		for range 3 {
			m.opening(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "open": m.opening, "publish": m.publishing, "publish more": m.publishing, "publish yet more": m.publishing,
			"acknowledge": m.acknowledging, "settle": m.settling, "reject": m.rejecting, "lease": m.leasing, "lease more": m.leasing,
			"flush": m.flushing, "remove": m.removing, "restart": m.restarting,
			"wait": func(*rapid.T) { m.clock.Advance(35 * time.Second) },
		})
		for name := range m.model {
			ct.Must(t, m.remove(m.Box(name)))
		}
		m.restarting(t) // its keeper begins at once
		eventually(t, "all is reclaimed", func() bool { return keysIn(t, m.store, "") <= 1 })
	})
}

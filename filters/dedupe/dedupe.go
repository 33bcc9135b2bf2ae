// Package dedupe has the input filters that drop events which were published a short while before.
package dedupe

import (
	"container/list"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/eventkey"
)

// Dedupe counts an event as a duplicate only if its first copy was published: a publish that is refused, given
// up or not committed leaves no trace, so that it can be tried again.
var Dedupe = core.InputFilter{
	Name:    "dedupe",
	Doc:     "Drops an event that was published before within a window of time, and counts it to its publisher as a duplicate.",
	Example: `<filter use="dedupe" by="host alarm" window="5m"/>`,
	Params: core.Params{
		core.String("by").Default("@id @publisher @principal").
			Doc("The attributes that make two events the same, separated by spaces. An event that lacks one always passes."),
		core.Duration("window").Default("2m").Positive().Doc("How long after its first copy an event counts as a duplicate."),
		core.Int("keys").Default("100000").Positive().Doc("How many events are remembered. Past that the oldest are forgotten early, with a warning."),
	},
	// An event that a rate limit dropped afterwards would be remembered, and its retry lost as a duplicate.
	Rules: core.Rules{After: []string{"ratelimit"}},
	New: func(s *core.Setup) (core.Admit, error) {
		keys, err := eventkey.By(s.Args, "by")
		return newMemory(s, keys).admit, err
	},
}

func newMemory(s *core.Setup, keys *eventkey.Reader) *memory {
	m := &memory{
		keys: keys, window: s.Duration("window"), most: s.Int("keys"), log: s.Logger(), copies: map[eventkey.Key]*firstCopy{},
		duplicates: s.Counter("duplicate_events_total", "Events that were found to be duplicates."),
		forgotten:  s.Counter("keys_overflowed_total", "Keys that found no room."),
	}
	s.Gauge("keys", "Keys that are remembered.", func() float64 { return float64(len(m.copies)) })
	return m
}

type memory struct {
	keys   *eventkey.Reader
	window time.Duration
	most   int
	log    *slog.Logger
	// ordered, if set, is told of each first copy in the transaction of its event.
	ordered func(*core.Tx, *firstCopy)

	copies   map[eventkey.Key]*firstCopy
	byAge    list.List // of those that have been ordered
	warnedAt time.Time

	duplicates, forgotten *core.Counter
}

// firstCopy is an event on its way from admission, through its place in the order, to its commit.
type firstCopy struct {
	key       eventkey.Key
	publish   uint64
	place     *list.Element // nil until it is ordered
	orderedAt time.Time
	committed bool
	undone    atomic.Bool // read by commits, which run beside the broker
}

func (m *memory) admit(tx *core.Tx, e *core.Event) (*core.Event, error) {
	key, complete := m.keys.Of(e)
	if !complete {
		return e, nil
	}
	for now := tx.Now(); m.byAge.Len() > 0 && now.Sub(m.oldest().orderedAt) >= m.window; {
		m.forget(m.oldest())
	}
	publish, _ := tx.Batch()
	first := m.copies[key]
	switch {
	case first == nil:
		m.remember(tx, &firstCopy{key: key, publish: publish})
		return e, nil
	case first.committed || first.publish == publish:
	case first.place == nil:
		return nil, core.Errorf(core.CodeUnavailable, "an earlier copy of the event is still being published, and may yet fail: try again")
	default:
		tx.Prepare(first.stands) // the duplicate's publisher hears of success only once the first copy is safe
	}
	m.duplicates.Add(1)
	return nil, core.ErrDuplicate
}

func (c *firstCopy) stands() error {
	if c.undone.Load() {
		return core.Errorf(core.CodeCommitFailed, "the first copy of a duplicate event was not stored")
	}
	return nil
}

// remember makes room only once the event is ordered, so that a refused publish pushes nothing out.
func (m *memory) remember(tx *core.Tx, c *firstCopy) {
	m.copies[c.key] = c
	tx.OnDrop(func() { m.forget(c) })
	tx.Then(func(tx *core.Tx) {
		if m.copies[c.key] != c {
			return
		}
		c.place, c.orderedAt = m.byAge.PushBack(c), tx.Now()
		if m.byAge.Len() > m.most {
			m.overflow(c.orderedAt)
		}
		if m.ordered != nil {
			m.ordered(tx, c)
		}
	})
	tx.OnCommit(func() { c.committed = true })
	tx.OnRollback(func() {
		c.undone.Store(true)
		m.forget(c)
	})
}

// recall remembers an event that was committed before. Events must be recalled oldest first.
func (m *memory) recall(key eventkey.Key, orderedAt time.Time) {
	if earlier := m.copies[key]; earlier != nil {
		m.forget(earlier)
	}
	c := &firstCopy{key: key, orderedAt: orderedAt, committed: true}
	if m.copies[key], c.place = c, m.byAge.PushBack(c); m.byAge.Len() > m.most {
		m.forget(m.oldest())
	}
}

func (m *memory) overflow(now time.Time) {
	m.forget(m.oldest())
	m.forgotten.Add(1)
	if now.Sub(m.warnedAt) >= time.Minute {
		m.warnedAt = now
		m.log.Warn(`events are forgotten before their window ends, so duplicates may pass: raise "keys"`, "keys", m.most)
	}
}

func (m *memory) oldest() *firstCopy { return m.byAge.Front().Value.(*firstCopy) }

func (m *memory) forget(c *firstCopy) {
	if c.place != nil {
		m.byAge.Remove(c.place)
	}
	if m.copies[c.key] == c {
		delete(m.copies, c.key)
	}
}

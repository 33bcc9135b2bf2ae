package dedupe

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/eventkey"
)

// memory is the events that have been published within a window. Those that are committed take no pointers,
// so that many of them cost the collector nothing.
type memory struct {
	keys   *eventkey.Reader
	window time.Duration
	most   int
	log    *slog.Logger
	// ordered, if set, is told of each first copy in the transaction of its event.
	ordered func(*core.Tx, sighting)

	pending  map[eventkey.Key]*firstCopy
	places   map[eventkey.Key]uint32 // in byAge, counting from the first that it ever had
	byAge    []sighting              // one that places does not point to is forgotten
	passed   uint32                  // how many have left byAge
	warnedAt time.Time

	duplicates, forgotten *core.Counter
}

// sighting is when an event was ordered.
type sighting struct {
	key   eventkey.Key
	nanos int64
}

// firstCopy is an event on its way from admission, through its place in the order, to its commit.
type firstCopy struct {
	key     eventkey.Key
	publish uint64
	ordered bool
	undone  atomic.Bool // read by commits, which run beside the broker
}

func newMemory(s *core.Setup, keys *eventkey.Reader) *memory {
	m := &memory{
		keys: keys, window: s.Duration("window"), most: s.Int("keys"), log: s.Logger(),
		pending: map[eventkey.Key]*firstCopy{}, places: map[eventkey.Key]uint32{},
		duplicates: s.Counter("duplicate_events_total", "Events that were found to be duplicates."),
		forgotten:  s.Counter("keys_overflowed_total", "Keys that found no room."),
	}
	s.Gauge("keys", "Keys that are remembered.", func() float64 { return float64(len(m.places)) })
	return m
}

func (m *memory) isOver(s sighting, now time.Time) bool {
	return now.Sub(time.Unix(0, s.nanos)) >= m.window
}

func (m *memory) admit(tx *core.Tx, e *core.Event) (*core.Event, error) {
	key, complete := m.keys.Of(e)
	if !complete {
		return e, nil
	}
	for now := tx.Now(); len(m.byAge) > 0 && m.isOver(m.byAge[0], now); {
		m.forgetOldest()
	}
	publish, _ := tx.Batch()
	_, known := m.places[key]
	switch first := m.pending[key]; {
	case first == nil && !known:
		m.remember(tx, &firstCopy{key: key, publish: publish})
		return e, nil
	case first == nil || first.publish == publish:
	case !first.ordered:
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
	m.pending[c.key] = c
	settle := func() {
		if m.pending[c.key] == c {
			delete(m.pending, c.key)
		}
	}
	tx.OnDrop(settle)
	tx.Then(func(tx *core.Tx) {
		if c.ordered = m.pending[c.key] == c; !c.ordered {
			return
		}
		s := sighting{c.key, tx.Now().UnixNano()}
		if m.add(s) {
			m.warn(tx.Now())
		}
		if m.ordered != nil {
			m.ordered(tx, s)
		}
	})
	tx.OnCommit(settle)
	tx.OnRollback(func() {
		c.undone.Store(true)
		if settle(); c.ordered {
			delete(m.places, c.key)
		}
	})
}

// add reports whether an older event had to be forgotten early.
func (m *memory) add(s sighting) (overflowed bool) {
	m.places[s.key], m.byAge = m.passed+uint32(len(m.byAge)), append(m.byAge, s)
	for len(m.places) > m.most || len(m.byAge)/2 > m.most {
		overflowed = m.forgetOldest() || overflowed
	}
	return overflowed
}

func (m *memory) forgetOldest() (wasKnown bool) {
	place, known := m.places[m.byAge[0].key]
	if wasKnown = known && place == m.passed; wasKnown {
		delete(m.places, m.byAge[0].key)
	}
	m.byAge, m.passed = m.byAge[1:], m.passed+1
	return wasKnown
}

func (m *memory) warn(now time.Time) {
	m.forgotten.Add(1)
	if now.Sub(m.warnedAt) >= time.Minute {
		m.warnedAt = now
		m.log.Warn(`events are forgotten before their window ends, so duplicates may pass: raise "keys"`, "keys", m.most)
	}
}

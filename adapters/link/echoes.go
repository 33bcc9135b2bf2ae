package link

import (
	"hash/maphash"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// A link knows an echo in three ways. A dispatcher marks a message with its token, which begins with the
// node's name. A bridge marks it with the event's time and id, which outlast any number of other bridges, and
// the service remembers those crossings. Where marks cannot travel, a link remembers what it sent.

var seed = maphash.MakeSeed()

const echoWindow = 1 << 17

// awaited counts the echoes that a connection without marks is yet to send.
type awaited struct {
	sync.Mutex
	counts *core.Recent[uint64, int]
}

func newAwaited() awaited { return awaited{counts: core.NewRecent[uint64, int](echoWindow)} }

func fingerprint(m *Message) uint64 {
	if m.Event != nil {
		return contentOf(m.Event)
	}
	return maphash.Comparable(seed, [2]uint64{maphash.String(seed, m.Topic), maphash.Bytes(seed, m.Payload)})
}

// add changes how many echoes of a message are awaited, and reports false if that would be fewer than none.
func (a *awaited) add(m *Message, change int) bool {
	key := fingerprint(m)
	a.Lock()
	defer a.Unlock()
	count, _ := a.counts.Get(key)
	if count += change; count > 0 {
		a.counts.Put(key, count)
	} else {
		a.counts.Delete(key)
	}
	return count >= 0
}

func (a *awaited) forget() {
	a.Lock()
	defer a.Unlock()
	a.counts.Clear()
}

// crossings remembers the events that have come in or gone out over any of a broker's bridges.
type crossings struct {
	sync.Mutex
	events *core.Recent[uint64, crossing]
}

func newCrossings() crossings { return crossings{events: core.NewRecent[uint64, crossing](echoWindow)} }

type crossing struct {
	cameBy  string // the link; empty once it has gone out
	content uint64
}

func identityOf(e *core.Event) uint64 {
	return maphash.Comparable(seed, [2]uint64{maphash.String(seed, e.ID), uint64(e.Time.UnixNano())})
}

// contentOf is the same in whatever order, and as whatever type, a format writes the attributes.
func contentOf(e *core.Event) uint64 {
	sum := maphash.Bytes(seed, e.Body)
	e.Walk(func(name string, v core.Value) { sum += maphash.Comparable(seed, [2]string{name, v.String()}) })
	return sum
}

func (c *crossings) leave(e *core.Event) {
	key, content := identityOf(e), contentOf(e)
	c.Lock()
	defer c.Unlock()
	c.events.Put(key, crossing{content: content})
}

// enter reports whether an event may come in: not if it went out from here, or came in by another link. Without
// a mark, one with other attributes is a client's answer that has kept the id.
func (c *crossings) enter(e *core.Event, by string, marked bool) bool {
	if e.ID == "" || e.Time.IsZero() {
		return true
	}
	key, content := identityOf(e), contentOf(e)
	c.Lock()
	defer c.Unlock()
	earlier, known := c.events.Get(key)
	if !known {
		c.events.Put(key, crossing{by, content})
	}
	return !known || earlier.cameBy == by || !marked && earlier.content != content
}

// isEcho reports, and counts, an event that may not come in.
func (l *link) isEcho(e *core.Event, marked bool) bool {
	if l.links.crossings.enter(e, l.name, marked) {
		return false
	}
	l.counts.echoes.add(1)
	return true
}

const (
	bridgeMark  = "event "
	longestMark = 512
)

func isBridgeMark(mark string) bool { return strings.HasPrefix(mark, bridgeMark) }

func markOf(e *core.Event) string {
	mark := bridgeMark + strconv.FormatInt(e.Time.UnixNano(), 10) + " " + url.PathEscape(e.ID)
	if len(mark) > longestMark {
		return bridgeMark + "-" // the payload has the id
	}
	return mark
}

// identify gives an event whose payload had no id or time those of a bridge's mark.
func identify(e *core.Event, mark string) {
	nanos, escaped, _ := strings.Cut(strings.TrimPrefix(mark, bridgeMark), " ")
	n, timeErr := strconv.ParseInt(nanos, 10, 64)
	id, idErr := url.PathUnescape(escaped)
	if timeErr == nil && idErr == nil && e.ID == "" && e.Time.IsZero() {
		e.ID, e.Time = id, time.Unix(0, n).UTC()
	}
}

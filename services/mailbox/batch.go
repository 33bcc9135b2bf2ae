package mailbox

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// batch gathers changes to mailboxes. Those to volatile ones are shown when their transaction is sealed.
// Those to durable ones are written when their group of transactions is, so that publishes of one event each
// still fill pages.
type batch struct {
	service *Registry
	changes []*change
	bytes   int // of its events
	closed  bool

	id      uint64 // names its events in the store
	events  []*core.Event
	holders []uint64 // for each event, how many entries hold it
	indexes map[*core.Event]uint32
	refs    []eventRef // the entries' refs are cut from this
}

// change is what a batch does to one box.
type change struct {
	box        *Box
	pages      []*page
	progressed bool // it did more than append
	sealed     state
}

// writer is a [core.Tx], or what stands for one while the service starts.
type writer interface {
	Put(key, value []byte)
	Delete(key []byte)
}

// largestBatch has a batch written early, since the broker holds publishers back only by what is written.
const largestBatch = 1 << 20

func (s *Registry) batchOf(tx *core.Tx, volatile bool) *batch {
	if s.tx != tx {
		tx.OnSeal(func() { s.seal(tx) })
		s.tx = tx
	}
	if volatile {
		if s.passing == nil {
			s.passing = &batch{service: s}
		}
		return s.passing
	}
	if tx.Barrier(); s.lasting == nil {
		s.lasting = &batch{service: s}
		s.lasting.join(tx)
	}
	return s.lasting
}

func (s *Registry) seal(tx *core.Tx) {
	s.tx = nil
	if t := s.lasting; t != nil && t.bytes >= largestBatch {
		t.write(tx)
	}
	if t := s.passing; t != nil {
		t.close()
		for _, c := range t.changes {
			c.box.publish(c)
			c.box.trimVolatile(c.box.limits(&c.sealed))
		}
		s.boundVolatile()
	}
}

func (t *batch) join(tx *core.Tx) {
	tx.OnWrite(func() { t.write(tx) })
	tx.OnCommit(func() {
		for _, c := range t.changes {
			c.box.publish(c)
		}
	})
	tx.OnRollback(func() {
		t.close()
		for _, c := range slices.Backward(t.changes) {
			c.box.rollBack()
		}
	})
}

func (t *batch) change(b *Box) *change {
	if b.change == nil {
		b.change = &change{box: b}
		t.changes = append(t.changes, b.change)
	}
	return b.change
}

func (t *batch) append(b *Box, n core.Notification, now int64) {
	e := entry{
		number: b.working.last + 1, nanos: now, size: int64(entryOverhead + len(n.Reason)),
		subscription: n.Subscription, gap: n.Gap, reason: n.Reason, unobserved: n.Unobserved, events: n.Events,
	}
	for _, event := range n.Events {
		e.size += int64(event.Size())
	}
	if !b.volatile {
		e.refs = t.hold(n.Events)
	}
	t.change(b).add(e)
	b.mu.Lock()
	b.working.last++
	b.working.waiting.add(e.tally(), 1)
	b.mu.Unlock()
}

func (c *change) add(e entry) {
	n := len(c.pages)
	if n == 0 || len(c.pages[n-1].entries) >= min(pageEntries, c.box.service.threshold) || c.pages[n-1].bytes >= pageBytes {
		c.pages, n = append(c.pages, new(page)), n+1
	}
	p := c.pages[n-1]
	if len(p.entries) == 8 { // a batch of more than a few is likely to fill the page
		p.entries = slices.Grow(p.entries, pageEntries-8)
	}
	p.entries, p.bytes = append(p.entries, e), p.bytes+e.size
}

// hold counts one more holder of each event, and returns where they will be stored.
func (t *batch) hold(events []*core.Event) []eventRef {
	if t.id == 0 {
		t.id = t.service.catalogue.take()
	}
	if cap(t.refs) < len(events) {
		t.refs = make([]eventRef, 0, max(len(events), min(4+len(t.events), 256)))
	}
	refs := t.refs
	for _, e := range events {
		index := t.indexOf(e)
		t.holders[index]++
		refs = append(refs, eventRef{t.id, index})
	}
	t.refs = refs[len(refs):]
	return slices.Clip(refs)
}

// indexOf needs no map as long as each event is the latest one again, or arrived after it.
func (t *batch) indexOf(e *core.Event) uint32 {
	n := uint32(len(t.events))
	if n > 0 && t.events[n-1] == e {
		return n - 1
	}
	if t.indexes == nil && n > 0 && e.Arrival().Step <= t.events[n-1].Arrival().Step {
		t.indexes = make(map[*core.Event]uint32, n)
		for i, held := range t.events {
			t.indexes[held] = uint32(i)
		}
	}
	if t.indexes != nil {
		if index, held := t.indexes[e]; held {
			return index
		}
		t.indexes[e] = n
	}
	t.bytes += e.Size()
	t.events, t.holders = append(t.events, e), append(t.holders, 0)
	return n
}

// close ends the batch, and reports whether it was still open.
func (t *batch) close() bool {
	if t.closed {
		return false
	}
	if t.closed = true; t == t.service.passing {
		t.service.passing = nil
	} else {
		t.service.lasting = nil
	}
	for _, c := range t.changes {
		c.box.change, c.sealed = nil, c.box.working
	}
	return true
}

func (t *batch) write(w writer) {
	if !t.close() {
		return
	}
	w.Put(catalogueKey, t.service.catalogue.encode())
	t.writeEvents(w)
	for _, c := range t.changes {
		b := c.box
		w.Put(headerKey(b.id), encodeHeader(b.name, &c.sealed))
		if c.progressed {
			w.Put(progressKey(b.id), encodeProgress(&c.sealed))
		}
		for _, p := range c.pages {
			w.Put(pageKey(b.id, p.last()), encodePage(b.name, p))
		}
	}
}

func (t *batch) writeEvents(w writer) {
	if len(t.events) == 0 {
		return
	}
	const largestSlab = 256 << 10
	var slab []byte // the records are cut from a few allocations
	for i, e := range t.events {
		if need := e.Size(); cap(slab) < need {
			slab = make([]byte, 0, max(need, min(need*(len(t.events)-i), largestSlab)))
		}
		key := appendEventKey(slab, eventRef{t.id, uint32(i)})
		record := core.AppendStored(key, e)
		w.Put(record[:len(key)], record[len(key):])
		slab = record[len(record):]
	}
	w.Put(holdersKey(t.id), encodeHolders(t.holders))
}

package router

import (
	"container/list"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// entry is a retained event.
type entry struct {
	topic   *topic
	id      string
	event   *core.Event
	serial  uint64
	expiry  wire.Moment
	passing bool // it arrived expired, and stays to the end of its batch only so that a loop of routes ends

	inTopic, inRouter *list.Element // the second only if it is volatile
}

// entryOverhead is about what an entry costs besides its event.
const entryOverhead = 256

func sizeOf(e *core.Event) int { return e.Size() + entryOverhead }

func (t *topic) oldest() *entry { return t.order.Front().Value.(*entry) }

// checkRoom refuses what could be retained only by dropping events that were stored.
func (r *Router) checkRoom(t *topic, e *core.Event) error {
	most, needed := r.settings.Load().Retain, sizeOf(e)
	if !t.persistent || r.persistentBytes+needed <= most {
		return nil
	}
	if replaced := t.events[wire.Header(e, wire.ID)]; replaced != nil {
		needed -= sizeOf(replaced.event)
	} else if t.queue > 0 && t.order.Len() >= t.queue {
		needed -= sizeOf(t.oldest().event)
	}
	if r.persistentBytes+needed <= most {
		return nil
	}
	return core.Errorf(core.CodeOverflow, "%w", OverLimit("what the persistent topics hold", "retain", core.FormatSize(most)))
}

func (r *Router) retain(tx *core.Tx, t *topic, e *core.Event) {
	now, life := wire.At(tx.Now()), r.settings.Load().Expiry
	if t.life != nil {
		life = *t.life
	}
	expiry, err := wire.Expiry(wire.Header(e, wire.Expires), now, life)
	if err != nil { // only an event of another protocol, where the name means nothing
		expiry = now.Add(life)
	}
	r.serial++
	r.stats.Published++
	next := &entry{topic: t, id: wire.Header(e, wire.ID), event: e, serial: r.serial, expiry: expiry, passing: expiry <= now}
	if replaced := t.events[next.id]; replaced != nil {
		r.discard(tx, replaced)
	}
	if t.events == nil {
		t.events = map[string]*entry{}
	}
	if next.passing {
		t.events[next.id] = next
		tx.OnSeal(func() { r.forget(next) })
		return
	}
	r.remember(next)
	if t.persistent {
		r.saveEvent(tx, next)
		tx.OnRollback(func() { r.forget(next) })
	}
	r.keepToQueue(tx, t)
	r.keepToLimit()
	r.armReaper()
}

// remember puts an entry in its place, which is last unless a rollback brings it back.
func (r *Router) remember(en *entry) {
	t := en.topic
	if t.events == nil {
		t.events = map[string]*entry{}
	}
	t.events[en.id], t.firstExpiry = en, min(t.firstExpiry, en.expiry)
	if first := t.order.Front(); first == nil || en.serial < first.Value.(*entry).serial {
		en.inTopic = t.order.PushFront(en)
	} else {
		before := t.order.Back()
		for before.Value.(*entry).serial > en.serial {
			before = before.Prev()
		}
		en.inTopic = t.order.InsertAfter(en, before)
	}
	r.stats.Events++
	if r.stats.Bytes += sizeOf(en.event); t.persistent {
		r.persistentBytes += sizeOf(en.event)
	} else {
		en.inRouter = r.volatile.PushBack(en)
	}
}

// forget takes an entry out of memory, if it is there.
func (r *Router) forget(en *entry) {
	t := en.topic
	if t.events[en.id] != en {
		return
	}
	if delete(t.events, en.id); en.passing {
		return
	}
	t.order.Remove(en.inTopic)
	r.stats.Events--
	if r.stats.Bytes -= sizeOf(en.event); en.inRouter != nil {
		r.volatile.Remove(en.inRouter)
	} else {
		r.persistentBytes -= sizeOf(en.event)
	}
}

// discard takes an entry out of memory and out of the store.
func (r *Router) discard(tx *core.Tx, en *entry) {
	if r.forget(en); en.topic.persistent && !en.passing {
		tx.Delete(eventKey(en))
		tx.OnRollback(func() { r.remember(en) })
	}
}

// keepToQueue lets expired events go before any that would be missed.
func (r *Router) keepToQueue(tx *core.Tx, t *topic) {
	if t.queue == 0 || t.order.Len() <= t.queue {
		return
	}
	if now := wire.At(tx.Now()); t.firstExpiry <= now {
		r.dropExpired(tx, t)
	}
	for t.order.Len() > t.queue {
		r.discard(tx, t.oldest())
	}
}

func (r *Router) dropExpired(tx *core.Tx, t *topic) {
	now := wire.At(tx.Now())
	t.firstExpiry = wire.Never
	for at := t.order.Front(); at != nil; {
		en := at.Value.(*entry)
		if at = at.Next(); en.expiry <= now {
			r.discard(tx, en)
			r.stats.Expired++
		} else {
			t.firstExpiry = min(t.firstExpiry, en.expiry)
		}
	}
}

// keepToLimit drops the oldest volatile events of all topics while they hold too much.
func (r *Router) keepToLimit() {
	for most := r.settings.Load().Retain; r.stats.Bytes > most && r.volatile.Len() > 0; {
		r.forget(r.volatile.Front().Value.(*entry))
		if r.stats.Evicted++; isPowerOfTen(r.stats.Evicted) {
			r.log.Warn("the topics are full, so their oldest events can no longer be replayed", "retain", core.FormatSize(most), "evicted", r.stats.Evicted)
		}
	}
}

// isPowerOfTen thins out the warnings about something that may happen for each event.
func isPowerOfTen(n int) bool {
	for n >= 10 && n%10 == 0 {
		n /= 10
	}
	return n == 1
}

func (r *Router) isCrowded() bool { return len(r.topics) > r.settings.Load().Topics/2 }

func (r *Router) armReaper() {
	if !r.reaper.isSet() && (r.stats.Events > 0 || r.isCrowded()) {
		r.set(&r.reaper, r.settings.Load().Reap, r.reap)
	}
}

// reap frees expired events and, if the topics near their limit, those that hold nothing at all.
func (r *Router) reap(tx *core.Tx) {
	now, crowded := wire.At(tx.Now()), r.isCrowded()
	for _, t := range r.topics {
		if t.firstExpiry <= now {
			r.dropExpired(tx, t)
		}
		if crowded && t.isIdle() {
			r.remove(tx, t)
		}
	}
	r.armReaper()
}

package mailbox

import (
	"errors"
	"maps"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// load reads the state of every durable box, and none of their pages. It writes nothing unless the store
// has been restored or salvaged, or was a standby's.
func (s *Registry) load() error {
	value, found, err := store.Get(s.store, catalogueKey)
	if found {
		err = s.catalogue.decode(value)
	}
	if err != nil {
		return err
	}
	storeEpoch := s.store.Status().Epoch
	intact := s.catalogue.storeEpoch == storeEpoch
	promoted, err := store.Succeeds(s.store, s.catalogue.storeEpoch)
	if err != nil {
		return err
	}
	if s.catalogue.storeEpoch = storeEpoch; !intact && !promoted {
		s.catalogue.epoch = newEpoch()
	}
	boxes, err := s.loadBoxes()
	switch {
	case err != nil || intact:
	case promoted:
		err = s.succeed(boxes)
	default:
		err = s.repair(boxes)
	}
	if err != nil {
		return err
	}
	for _, b := range boxes {
		if b.commit(&b.working); b.working.exists {
			s.list(b.name, b)
		}
		s.keeper.call(b)
	}
	return nil
}

func (s *Registry) loadBoxes() (map[uint64]*Box, error) {
	boxes := map[uint64]*Box{}
	err := s.store.Scan([]byte(headerPrefix), func(key, value []byte) (err error) {
		b := s.newBox(idOf(key), "", false)
		b.name, err = decodeHeader(value, &b.working)
		boxes[b.id] = b
		return err
	})
	if err != nil {
		return nil, err
	}
	return boxes, s.store.Scan([]byte(progressPrefix), func(key, value []byte) error {
		id := idOf(key)
		if boxes[id] == nil { // a salvage lost its header, and its pages may yet give its name
			boxes[id] = s.newBox(id, "", false)
		}
		return decodeProgress(value, &boxes[id].working)
	})
}

// repair is for a store that may lack any record, or have an old version of it. It believes the pages,
// works all sums and counts out again, and ends every mailbox with a gap notice. The catalogue is written
// last, so a repair that is cut short is done again.
func (s *Registry) repair(boxes map[uint64]*Box) error {
	holders, err := s.recount(boxes)
	if err != nil {
		return err
	}
	w := &directWriter{store: s.store}
	if err := s.rewriteHolders(w, holders); err != nil {
		return err
	}
	if len(boxes) == 0 {
		return w.commit()
	}
	s.log.Warn("the store has been restored or salvaged, so each mailbox gets a gap notice", "mailboxes", len(boxes))
	t, named := &batch{service: s}, map[string]bool{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(boxes))) {
		b := boxes[id]
		s.catalogue.lastID = max(s.catalogue.lastID, id)
		if b.working.exists = b.working.exists && !named[b.name]; b.working.exists {
			named[b.name] = true
			t.append(b, core.Notification{Gap: core.UnknownCount, Reason: "the store was restored or salvaged"}, s.now())
		} else {
			b.working.settleAll() // it was removed, or a later box has its name
		}
		t.change(b).progressed = true
	}
	if err := w.commit(); err != nil {
		return err
	}
	w.atomic = true
	t.write(w)
	return w.commit()
}

// recount goes through all pages. It returns how many entries hold each event of each batch.
func (s *Registry) recount(boxes map[uint64]*Box) (map[uint64][]uint64, error) {
	holders, present := map[uint64][]uint64{}, map[uint64]spans{}
	for _, b := range boxes {
		b.working.waiting = tally{}
	}
	err := s.store.Scan([]byte(pagePrefix), func(key, value []byte) error {
		name, p, err := decodePage(value)
		if err != nil {
			return err
		}
		id := idOf(key)
		if boxes[id] == nil {
			boxes[id] = s.newBox(id, "", false)
		}
		b := boxes[id]
		if b.name == "" {
			b.name, b.working.exists = name, true
		}
		present[id], b.working.last = present[id].extend(span{p.first(), p.last()}), max(b.working.last, p.last())
		for i := range p.entries {
			e := &p.entries[i]
			if !b.working.settled.has(e.number) {
				b.working.waiting.add(e.tally(), 1)
			}
			for _, r := range e.refs {
				counts := holders[r.batch]
				counts = append(counts, make([]uint64, max(int(r.index)+1-len(counts), 0))...)
				counts[r.index]++
				holders[r.batch], s.catalogue.lastID = counts, max(s.catalogue.lastID, r.batch)
			}
		}
		return nil
	})
	for id, b := range boxes {
		b.working.settleAbsent(present[id])
	}
	return holders, err
}

// settleAbsent counts as dropped the entries that wait and have no page.
func (st *state) settleAbsent(present spans) {
	if n := len(st.settled); n > 0 {
		st.last = max(st.last, st.settled[n-1].last)
	}
	var absent spans
	after := uint64(0)
	for _, known := range append(st.settled.union(present), span{first: st.last + 1}) {
		if known.first > after+1 {
			absent, st.dropped = append(absent, span{after + 1, known.first - 1}), st.dropped+int64(known.first-after-1)
		}
		after = known.last
	}
	st.settled = st.settled.union(absent)
	st.attempts = slices.DeleteFunc(st.attempts, func(a attempt) bool { return a.number > st.last || absent.has(a.number) })
}

func (s *Registry) rewriteHolders(w *directWriter, holders map[uint64][]uint64) error {
	deleteUnless := func(held func(key []byte) bool) func(key, _ []byte) error {
		return func(key, _ []byte) error {
			if !held(key) {
				w.Delete(slices.Clone(key))
			}
			return w.err
		}
	}
	err := errors.Join(
		s.store.Scan([]byte(holdersPrefix), deleteUnless(func(key []byte) bool { return holders[idOf(key)] != nil })),
		s.store.Scan([]byte(eventPrefix), deleteUnless(func(key []byte) bool {
			r := refOf(key)
			return int(r.index) < len(holders[r.batch]) && holders[r.batch][r.index] > 0
		})))
	for batch, counts := range holders {
		w.Put(holdersKey(batch), encodeHolders(counts))
	}
	return err
}

// directWriter commits to the store before the broker runs.
type directWriter struct {
	store  store.Store
	atomic bool // or else it commits whenever it has gathered many writes
	writes []core.Write
	err    error
}

func (w *directWriter) Put(key, value []byte) { w.add(core.Write{Key: key, Value: value}) }
func (w *directWriter) Delete(key []byte)     { w.add(core.Write{Key: key, Delete: true}) }

func (w *directWriter) add(write core.Write) {
	if w.writes = append(w.writes, write); !w.atomic && len(w.writes) >= mostSwept {
		_ = w.commit() // the next commit returns it again
	}
}

func (w *directWriter) commit() error {
	if w.err == nil && len(w.writes) > 0 {
		w.err = w.store.Commit(w.writes)
	}
	w.writes = nil
	return w.err
}

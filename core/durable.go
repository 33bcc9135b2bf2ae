package core

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
)

// A durable subscription's entries are kept in the ledger, one to a key: "state/", the subscription's name,
// a zero byte, its fingerprint, its shape and the entry's serial number. The value is the number of the
// entry's table, its key, when it was put under that key, its deadline, and the state.

func statePrefix(name string) []byte { return []byte("state/" + name + "\x00") }

func (s *Subscription) sourcePrefix() []byte {
	return binary.BigEndian.AppendUint64(statePrefix(s.id), s.fingerprint)
}

func (s *Subscription) stateKey(serial uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(s.sourcePrefix(), s.store.shape), serial)
}

func (s *Subscription) checkDurable(g *generation) error {
	if s.id == "" {
		return Errorf(CodeMissingParameter, "a durable subscription needs a name")
	}
	if s.store == nil {
		return nil
	}
	if g.ledger == nil {
		return Errorf(CodeMissingNeed, "a durable subscription needs a service that stores its state, and none is selected")
	}
	for _, t := range s.store.tables {
		if err := checkSavable(t.valueType, map[reflect.Type]bool{}); err != nil {
			return Errorf(CodeUnmetNeed, "<%s> cannot be part of a durable subscription: %w", t.node.label, err)
		}
	}
	s.store.shape = s.shape()
	return nil
}

// saveStates adds the batch's changes of state to its transaction, and reports what budgets dropped.
func (en *engine) saveStates() {
	for _, s := range en.unsaved {
		store := s.store
		store.listed = false
		// A replay takes one event a batch, and would print a notice for each.
		if store.evicted > 0 && !en.replaying && !s.ended {
			en.reportEvictions(s)
		}
		if len(store.unsaved) > 0 {
			en.tx.states = append(en.tx.states, s)
		}
		for _, e := range store.unsaved {
			if e.unsaved = false; e.removed {
				en.tx.Delete(s.stateKey(e.serial))
			} else {
				en.tx.Put(s.stateKey(e.serial), e.appendSaved(nil))
			}
		}
		store.unsaved = nil
	}
	clear(en.unsaved)
	en.unsaved = en.unsaved[:0]
}

func (e *entry) appendSaved(dst []byte) []byte {
	dst = binary.AppendUvarint(appendText(binary.AppendUvarint(dst, uint64(e.table.number)), e.key), e.placed)
	return appendState(binary.AppendVarint(appendFlag(dst, e.timed), e.deadline), e.reflected(), 0)
}

// unlimited lets saved events be read back even if the limits have been lowered since.
var unlimited = Limits{Attributes: math.MaxInt, Depth: math.MaxInt}

// load replaces a durable subscription's state with what was last committed. Its timers run once it is
// attached. What an earlier subscription of the same name left behind is noted for deletion.
func (en *engine) load(s *Subscription, ledger Ledger, afterDowntime bool) error {
	if !s.durable || ledger == nil {
		return nil
	}
	var loaded []*entry
	var own []byte
	if s.store != nil {
		own = binary.BigEndian.AppendUint64(s.sourcePrefix(), s.store.shape)
	}
	err := ledger.Scan(statePrefix(s.id), func(key, value []byte) error {
		if !bytes.HasPrefix(key, own) || len(key) != len(own)+8 || s.store == nil {
			s.own().stale = append(s.stale, bytes.Clone(key))
			return nil
		}
		e, err := en.readEntry(s, value)
		if err == nil {
			e.serial, e.unwatched = binary.BigEndian.Uint64(key[len(own):]), afterDowntime
			en.timers.lastSeen = max(en.timers.lastSeen, e.serial, e.placed)
			loaded = append(loaded, e)
		}
		return err
	})
	if err != nil {
		return Errorf(CodeUnavailable, "the saved state of the subscription %s cannot be read: %w", Quote(s.id), err)
	}
	if s.store != nil {
		s.restore(loaded)
	}
	return nil
}

// dropStale deletes what load could not use. State that the same source saved with other plug-ins is a loss.
func (en *engine) dropStale(s *Subscription) {
	if len(s.stale) == 0 {
		return
	}
	for _, key := range s.stale {
		en.tx.Delete(key)
	}
	same := s.sourcePrefix()
	if slices.ContainsFunc(s.stale, func(key []byte) bool { return bytes.HasPrefix(key, same) }) {
		en.gap(s, UnknownCount, "its operators have changed since their state was saved, so what they had half matched is dropped")
	}
	s.stale = nil
}

// ForgetState deletes what a durable subscription that is not in force has saved under its name.
func (tx *Tx) ForgetState(name string) error {
	en := tx.engine
	if s := en.subscriptions[name]; s != nil && s.durable || en.gen.ledger == nil {
		return nil
	}
	return en.gen.ledger.Scan(statePrefix(name), func(key, _ []byte) error {
		tx.Delete(bytes.Clone(key))
		return nil
	})
}

func (en *engine) readEntry(s *Subscription, saved []byte) (*entry, error) {
	d := stateDecoder{decoder: newDecoder(saved, &unlimited), subscription: s, latest: en.now}
	number := d.uvarint()
	if number >= uint64(len(s.store.tables)) {
		return nil, Errorf(CodeSyntax, "its operators no longer declare the same state")
	}
	e := s.store.tables[number].newEntry()
	e.key, e.placed, e.timed, e.deadline = d.text(), d.uvarint(), d.flag(), d.varint()
	d.state(e.reflected())
	if err := d.finish(); err != nil {
		return nil, err
	}
	en.now = d.latest // new events must come after the restored ones
	return e, nil
}

// restore takes entries in the order of their age.
func (s *Subscription) restore(entries []*entry) {
	s.store.clear(&s.engine.timers)
	placed := make(map[*entry]uint64, len(entries))
	for _, e := range entries {
		placed[e] = e.placed
		e.insert(e.key)
		e.measure()
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(placed[a], placed[b]) })
	for _, e := range entries {
		e.unlink()
		e.link(e.key)
		e.placed = placed[e]
	}
}

func (en *engine) startTimers(s *Subscription) {
	if s.store == nil {
		return
	}
	for e := s.store.oldest; e != nil; e = e.newer {
		if e.timed {
			en.timers.set(e)
		}
	}
}

// revert returns a subscription's state to the last commit.
func (en *engine) revert(s *Subscription) {
	if s.ended {
		return
	}
	if err := en.load(s, en.gen.ledger, false); err != nil {
		en.fail(s, err)
		return
	}
	en.startTimers(s)
}

// forget deletes a subscription's saved state.
func (en *engine) forget(s *Subscription) {
	for s.durable && s.store != nil && s.store.oldest != nil {
		s.store.oldest.remove()
	}
	en.saveStates()
}

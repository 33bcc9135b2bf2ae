package store

import (
	"bytes"
	"crypto/rand"
	"sync"

	"github.com/tidwall/btree"

	"github.com/espalier-pubsub/espalier/core"
)

// recordOverhead is about what a record costs in memory besides its key and value.
const recordOverhead = 64

type memory struct {
	epoch    string
	capacity int64

	mu      sync.Mutex
	records *btree.Map[string, []byte] // nil once it is closed
	bytes   int64
}

// NewMemory returns an empty store that touches no disk. Its free space is what is left of the capacity.
func NewMemory(capacity int64) Store {
	return &memory{epoch: rand.Text(), capacity: capacity, records: new(btree.Map[string, []byte])}
}

func (m *memory) Commit(writes []core.Write) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.records == nil {
		return core.ErrClosed
	}
	for _, w := range writes {
		var old []byte
		var existed bool
		if w.Delete {
			old, existed = m.records.Delete(string(w.Key))
		} else {
			old, existed = m.records.Set(string(w.Key), bytes.Clone(w.Value))
			m.bytes += int64(len(w.Key) + len(w.Value) + recordOverhead)
		}
		if existed {
			m.bytes -= int64(len(w.Key) + len(old) + recordOverhead)
		}
	}
	return nil
}

func (m *memory) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return m.Range(prefix, PrefixEnd(prefix), visit)
}

func (m *memory) Range(from, to []byte, visit func(key, value []byte) error) (err error) {
	m.mu.Lock()
	if m.records == nil {
		m.mu.Unlock()
		return core.ErrClosed
	}
	snapshot := m.records.Copy() // shares its nodes until they change
	m.mu.Unlock()
	snapshot.Ascend(string(from), func(key string, value []byte) bool {
		if to != nil && key >= string(to) {
			return false
		}
		err = visit([]byte(key), value)
		return err == nil
	})
	return err
}

func (*memory) Reclaim(_, _ []byte, _ int64) {}

func (m *memory) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Status{Epoch: m.epoch, Place: "memory", Bytes: m.bytes, Free: max(m.capacity-m.bytes, 0)}
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records = nil
	return nil
}

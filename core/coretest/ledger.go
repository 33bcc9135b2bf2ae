package coretest

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// Ledger is a [core.Ledger] in memory. Give one to two brokers in turn to test a restart.
type Ledger struct {
	// BeforeCommit, if set, is called first by each commit, which it may hold up or fail.
	BeforeCommit func(writes []core.Write) error

	mu   sync.Mutex
	data map[string][]byte
}

// Service returns the component that provides l, under the name "ledger".
func (l *Ledger) Service() core.Service {
	return core.Service{Name: "ledger", Doc: "Keeps commits in memory.", New: func(*core.Setup) (any, error) { return l, nil }}
}

// Commit implements [core.Ledger].
func (l *Ledger) Commit(writes []core.Write) error {
	if l.BeforeCommit != nil {
		if err := l.BeforeCommit(writes); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.data == nil {
		l.data = map[string][]byte{}
	}
	for _, w := range writes {
		if l.data[string(w.Key)] = w.Value; w.Delete {
			delete(l.data, string(w.Key))
		}
	}
	return nil
}

// Scan implements [core.Ledger].
func (l *Ledger) Scan(prefix []byte, visit func(key, value []byte) error) error {
	l.mu.Lock()
	data := maps.Clone(l.data)
	l.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if strings.HasPrefix(key, string(prefix)) {
			if err := visit([]byte(key), data[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

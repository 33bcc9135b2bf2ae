package standby

import (
	"crypto/rand"
	"encoding/json"
	"errors"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

const lineageKey = "standby/lineage"

// lineage says whose data a store holds. It is a record of the store, so a copy has its master's.
type lineage struct {
	ID    string `json:"id"`    // is shared by a master, its copies and their successors
	Term  int64  `json:"term"`  // grows with each promotion
	Epoch string `json:"epoch"` // of the master's store
}

func (l lineage) supersedes(other lineage) bool { return l.ID == other.ID && l.Term > other.Term }

// mayFollow reports whether a copy loses nothing that counts by being replaced with one of the master.
func (l lineage) mayFollow(master lineage) bool {
	return l.ID == "" || l == master || master.supersedes(l)
}

func (l lineage) write() core.Write {
	value, _ := json.Marshal(l) // cannot fail
	return core.Write{Key: []byte(lineageKey), Value: value}
}

// readLineage returns the zero lineage if the store has none.
func readLineage(s store.Store) (l lineage, err error) {
	value, found, err := store.Get(s, []byte(lineageKey))
	if found && json.Unmarshal(value, &l) != nil {
		return l, core.Errorf(store.CodeDamaged, "the store in %s holds a malformed record %s", s.Status().Place, lineageKey)
	}
	return l, err
}

// ownLineage leaves out that of a store which was restored or salvaged: it may have less than its standby, which
// must not take it for the same.
func ownLineage(s store.Store) (lineage, error) {
	l, err := readLineage(s)
	if l.Epoch != s.Status().Epoch {
		return lineage{}, err
	}
	return l, err
}

// claimLineage returns a master's, and begins one if need be.
func claimLineage(s store.Store) (lineage, error) {
	l, err := ownLineage(s)
	if err != nil || l.ID != "" {
		return l, err
	}
	l = lineage{rand.Text(), 1, s.Status().Epoch}
	return l, s.Commit([]core.Write{l.write()})
}

// succeed gives a copy the next term, unless it is empty or an earlier attempt has done so.
func succeed(s store.Store) error {
	l, err := readLineage(s)
	if err != nil || l.ID == "" || l.Epoch == s.Status().Epoch {
		return err
	}
	return s.Commit([]core.Write{store.Succession(s, l.Epoch), lineage{l.ID, l.Term + 1, s.Status().Epoch}.write()})
}

// isBlank reports whether a store holds nothing but its lineage.
func isBlank(s store.Store) (bool, error) {
	errData := errors.New("the store has data")
	err := s.Range(nil, nil, func(key, _ []byte) error {
		if string(key) == lineageKey {
			return nil
		}
		return errData
	})
	if errors.Is(err, errData) {
		return false, nil
	}
	return err == nil, err
}

package peers

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// identityKey holds the node's id, a space, and the epoch of the store that last went by it.
const identityKey = "peers/identity"

// identify takes the id from the store's epoch, which lasts exactly as long as what the node has acknowledged.
// A promoted standby keeps its master's, since it goes on with the same mailboxes and says what they may lack.
func (m *mesh) identify() error {
	status := m.store.Status()
	sum := sha256.Sum256([]byte(status.Epoch))
	m.id, m.epoch, m.fleeting = hex.EncodeToString(sum[:idLength/2]), status.Epoch, status.Place == "memory"
	record, _, err := store.Get(m.store, []byte(identityKey))
	id, epoch, _ := strings.Cut(string(record), " ")
	if err != nil || !idPattern.MatchString(id) {
		return err
	}
	promoted, err := store.Succeeds(m.store, epoch)
	if promoted || epoch == m.epoch {
		m.id = id
	}
	return err
}

func (m *mesh) saveIdentity(tx *core.Tx) { tx.Put([]byte(identityKey), []byte(m.id+" "+m.epoch)) }

// usualMaxBytes keeps one absent peer from filling a store that is held in memory, as a cluster's is too.
func usualMaxBytes(status store.Status) int64 {
	if status.Dir == "" {
		return 32 << 20
	}
	return 1 << 30
}

package store_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/storetest"
)

func TestMemoryConforms(t *testing.T) {
	storetest.Run(t, storetest.Engine{New: func(*testing.T) func() (store.Store, error) {
		return func() (store.Store, error) { return store.NewMemory(1 << 30), nil }
	}})
}

func backupOf(t *testing.T, records, size int) []byte {
	s := store.NewMemory(1 << 30)
	for i := range records {
		ct.Must(t, s.Commit([]core.Write{{Key: fmt.Append(nil, i), Value: make([]byte, size)}}))
	}
	var backup bytes.Buffer
	ct.Must(t, store.Backup(&backup, s))
	return backup.Bytes()
}

func restore(backup []byte) error {
	return store.Restore(store.NewMemory(1<<30), bytes.NewReader(backup))
}

func TestNoFlippedBitOrCutInABackupGoesUnnoticed(t *testing.T) {
	backup := backupOf(t, 3, 5)
	ct.Must(t, restore(backup))
	for i := range backup {
		if restore(backup[:i]) == nil {
			t.Errorf("restored the first %d bytes", i)
		}
		for bit := range 8 {
			flipped := bytes.Clone(backup)
			if flipped[i] ^= 1 << bit; restore(flipped) == nil {
				t.Errorf("restored with bit %d of byte %d flipped", bit, i)
			}
		}
	}
}

func TestRestoreSaysWhatIsWrong(t *testing.T) {
	backup := backupOf(t, 3, 1<<20)
	title, frames, _ := bytes.Cut(backup, []byte("\n"))
	with := func(title string, frames []byte) []byte { return append([]byte(title), frames...) }
	ct.Refused(t, restore(nil), store.CodeFormat, "not a backup")
	ct.Refused(t, restore([]byte("<architecture/>")), store.CodeFormat, `"<architecture/>"`)
	ct.Refused(t, restore(with("espalier backup, format 2\n", frames)), store.CodeFormat, "has format 2")
	ct.Refused(t, restore(with(string(title)+"\r\n", frames)), store.CodeDamaged, "line ends")
	ct.Refused(t, restore(backup[:2<<20]), store.CodeDamaged, "cut short or damaged after byte 1048615")
	ct.Refused(t, restore(with(string(title)+"\n", frames[(len(frames)-8)/3:])), store.CodeDamaged, "between bytes 26 and")
	ct.Refused(t, restore(append(bytes.Clone(backup), 0)), store.CodeDamaged, "something else follows")

	used := store.NewMemory(1 << 30)
	ct.Must(t, used.Commit([]core.Write{{Key: []byte("a")}}))
	ct.Refused(t, store.Restore(used, bytes.NewReader(backup)), core.CodeConflict, "empty store")
}

func TestAFullStoreRefusesPublishesAndStillCommits(t *testing.T) {
	broker, err := core.Start(t.Context(), core.Select(topic.Dispatcher).Configure(store.Memory, "memory", "64KiB"), core.Options{})
	ct.Must(t, err)
	defer broker.Close(t.Context())
	publish := func() error {
		_, err := broker.Session(core.Client{}).Publish(t.Context(), &core.Event{Body: make([]byte, 64<<10)})
		return err
	}
	ct.Must(t, publish())
	ct.Must(t, broker.Update(t.Context(), func(tx *core.Tx) error { tx.Put([]byte("a"), make([]byte, 64<<10)); return nil }))
	ct.Refused(t, publish(), core.CodeUnavailable, `setting "memory"`)
	ct.Must(t, broker.Update(t.Context(), func(tx *core.Tx) error { tx.Delete([]byte("a")); return nil }))
	ct.Must(t, publish())
}

func TestARunningStoreIsNotReplaced(t *testing.T) {
	broker, err := core.Start(t.Context(), core.Select(topic.Dispatcher), core.Options{})
	ct.Must(t, err)
	defer broker.Close(t.Context())
	ct.Must(t, broker.Apply(t.Context(), core.Select(topic.Dispatcher, store.Memory)))
	ct.Refused(t, broker.Apply(t.Context(), core.Select(topic.Dispatcher).Configure(store.Memory, "memory", "1MiB")), core.CodeUnavailable, "without a restart")
	ct.Must(t, broker.Update(t.Context(), func(tx *core.Tx) error { tx.Put([]byte("a"), nil); return nil }))
}

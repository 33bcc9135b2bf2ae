package pebblestore_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func backupWith(t *testing.T, key string) []byte {
	s := store.NewMemory(1 << 20)
	ct.Must(t, s.Commit(put(key, "1")))
	var backup bytes.Buffer
	ct.Must(t, store.Backup(&backup, s))
	return backup.Bytes()
}

func shown(t *testing.T, s store.Store) string {
	all, err := contents(s)
	ct.Must(t, err)
	return fmt.Sprint(all)
}

func TestAPowerCutLeavesACopyOldOrNewAndNeverNone(t *testing.T) {
	disk := vfs.NewCrashableMem()
	var mu sync.Mutex
	var cuts []vfs.FS
	cutting, random := false, rand.New(rand.NewPCG(1, 2))
	copied, err := pebblestore.OpenCopy("/data", on(intercept(disk, func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if cutting && (op.Kind == errorfs.OpRename || op.Kind == errorfs.OpRemoveAll || op.Kind == errorfs.OpOpenDir) {
			cuts = append(cuts, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random}))
		}
		return nil
	})))
	ct.Must(t, err)
	ct.Must(t, copied.Replace(bytes.NewReader(backupWith(t, "old"))))
	mu.Lock()
	cutting = true
	mu.Unlock()
	whole := backupWith(t, "new")
	ct.Refused(t, copied.Replace(bytes.NewReader(whole[:len(whole)-1])), store.CodeDamaged, "cut short")
	if got := shown(t, copied.Store()); got != "map[old:1]" {
		t.Fatalf("half a backup left %s", got)
	}
	ct.Must(t, copied.Replace(bytes.NewReader(whole)))
	ct.Must(t, copied.Promote())

	seen := map[string]bool{}
	for _, cut := range append(cuts, disk.CrashClone(vfs.CrashCloneCfg{})) {
		if hasStore, _ := pebblestore.Holds("/data", on(cut)); hasStore {
			seen["store "+shown(t, open(t, "/data", on(cut)))] = true
			continue
		}
		_, err := pebblestore.Open("/data", on(cut))
		ct.Refused(t, err, core.CodeConflict, "holds a standby's copy")
		again, err := pebblestore.OpenCopy("/data", on(cut))
		ct.Must(t, err)
		seen["copy "+shown(t, again.Store())] = true
		ct.Must(t, again.Close())
	}
	if got := fmt.Sprint(seen); got != "map[copy map[new:1]:true copy map[old:1]:true store map[new:1]:true]" {
		t.Errorf("the cuts left %s", got)
	}
}

func TestAStoreIsSetAsideAndNeverTakenForACopy(t *testing.T) {
	options := on(vfs.NewMem())
	s := open(t, "/data", options)
	ct.Must(t, s.Commit(put("own", "1")))
	_, err := pebblestore.SetAside("/data", options)
	ct.Refused(t, err, core.CodeInUse, "in use")
	ct.Must(t, s.Close())
	_, err = pebblestore.OpenCopy("/data", options)
	ct.Refused(t, err, core.CodeConflict, "has a store of its own")

	moved, err := pebblestore.SetAside("/data", options)
	ct.Must(t, err)
	if hasStore, hasCopy := pebblestore.Holds("/data", options); hasStore || !hasCopy || shown(t, open(t, moved, options)) != "map[own:1]" {
		t.Errorf("store %t, copy %t, moved to %s", hasStore, hasCopy, moved)
	}
}

package pebblestore_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

// workload makes commits whose number says what the store must hold.
type workload struct{ done atomic.Int64 }

func writesOf(step int) []core.Write {
	value := make([]byte, 200+step*7919%2000)
	if step%251 == 0 { // too large for a memtable, which Pebble handles in another way
		value = make([]byte, 50<<10)
	}
	_, _ = rand.NewChaCha8([32]byte{byte(step), byte(step >> 8)}).Read(value)
	return []core.Write{
		{Key: fmt.Appendf(nil, "item/%06d", step), Value: value},
		{Key: fmt.Appendf(nil, "item/%06d", step/3), Delete: true},
		{Key: []byte("steps"), Value: fmt.Append(nil, step)},
	}
}

func (w *workload) step(s store.Store) error {
	err := s.Commit(writesOf(int(w.done.Load()) + 1))
	if err == nil {
		w.done.Add(1)
	}
	return err
}

func after(steps int) map[string]string {
	model := map[string]string{}
	for step := 1; step <= steps; step++ {
		for _, w := range writesOf(step) {
			if model[string(w.Key)] = string(w.Value); w.Delete {
				delete(model, string(w.Key))
			}
		}
	}
	return model
}

// stepsIn checks that a store holds exactly some first steps of the workload, and returns how many.
func stepsIn(t *testing.T, s store.Store) int {
	t.Helper()
	held, err := contents(s)
	ct.Must(t, err)
	steps, _ := strconv.Atoi(held["steps"])
	if !maps.Equal(held, after(steps)) {
		t.Fatalf("the store's %d keys are not what %d steps leave", len(held), steps)
	}
	return steps
}

func intercept(fs vfs.FS, f func(errorfs.Op) error) vfs.FS {
	return reusing{errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() != errorfs.OpIsWrite || op.Kind == errorfs.OpLock || op.Kind == errorfs.OpFileClose {
			return nil
		}
		return f(op)
	}))}
}

// reusing makes up for errorfs, which does not intercept the writes to a recycled log.
type reusing struct{ vfs.FS }

func (r reusing) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := r.Rename(old, name); err != nil {
		return nil, err
	}
	return r.OpenReadWrite(name, category)
}

func TestPowerCutsLoseNoCommitAndRaiseNoAlarm(t *testing.T) {
	type cut struct {
		disk         *vfs.MemFS
		acknowledged int
	}
	random, disk, w := rand.New(rand.NewPCG(3, 4)), vfs.NewCrashableMem(), new(workload)
	for generation := range 4 { // each goes on from a cut of the one before, so recoveries are cut too
		var mu sync.Mutex
		var cuts []cut
		ops := 0
		s := open(t, "data", on(intercept(disk, func(errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if ops++; random.IntN(min(2+ops/10, 30)) == 0 {
				acknowledged := int(w.done.Load())
				cuts = append(cuts, cut{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}), acknowledged})
			}
			return nil
		})))
		w.done.Store(int64(stepsIn(t, s)))
		for range 120 {
			ct.Must(t, w.step(s))
		}
		ct.Must(t, s.Close())
		disk = cuts[len(cuts)*3/4].disk.CrashClone(vfs.CrashCloneCfg{})
		for i, c := range cuts {
			s := open(t, "data", on(c.disk))
			if held := stepsIn(t, s); held < c.acknowledged {
				t.Fatalf("generation %d, cut %d: %d commits were acknowledged, and %d are left", generation, i, c.acknowledged, held)
			}
			ct.Must(t, s.Close())
		}
		w.done.Store(0)
	}
}

func TestAFailedWriteAnywhereReopensTheStoreAndUndoesItsCommit(t *testing.T) {
	var countdown, failures atomic.Int64
	disk, w, random := vfs.NewMem(), new(workload), rand.New(rand.NewPCG(5, 6))
	var only atomic.Value
	only.Store("")
	s := open(t, "data", on(intercept(disk, func(op errorfs.Op) error {
		if strings.Contains(op.Path, only.Load().(string)) && countdown.Add(-1) == 0 {
			failures.Add(1)
			return syscall.EIO
		}
		return nil
	})))
	refusals := 0
	for round := range 40 {
		only.Store([]string{".log", ".sst", "MANIFEST", ""}[round%4])
		countdown.Store(1 + random.Int64N(4))
		for failures.Load() <= int64(round) || w.step(s) != nil {
			if err := w.step(s); err != nil {
				refusals++
				ct.Refused(t, err, core.CodeUnavailable, "input/output error")
				eventually(t, "the store is mended", func() bool { return s.Status().Fault == nil })
			}
		}
		eventually(t, "the store is mended", func() bool { return s.Status().Fault == nil })
		if held := stepsIn(t, s); held != int(w.done.Load()) {
			t.Fatalf("round %d: %d commits succeeded, and the store holds %d", round, w.done.Load(), held)
		}
	}
	ct.Must(t, s.Close())
	if held := stepsIn(t, open(t, "data", on(disk))); held != int(w.done.Load()) || refusals == 0 {
		t.Fatalf("%d commits succeeded and %d failed, and the store holds %d", w.done.Load(), refusals, held)
	}
}

func TestOnAFullDiskReadingGoesOnAndTheStoreRecovers(t *testing.T) {
	for name, fails := range map[string]func(errorfs.Op) bool{
		"writes": func(errorfs.Op) bool { return true },
		// The failed commit then lies whole in the log.
		"syncs": func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData },
	} {
		t.Run(name, func(t *testing.T) {
			var full atomic.Bool
			var refusals atomic.Int64
			disk := intercept(vfs.NewMem(), func(op errorfs.Op) error {
				if full.Load() && fails(op) {
					refusals.Add(1)
					return syscall.ENOSPC
				}
				return nil
			})
			s, w := open(t, "data", on(disk)), new(workload)
			expect := func(steps int) {
				t.Helper()
				if held := stepsIn(t, s); held != steps {
					t.Fatalf("the store holds %d steps, want %d", held, steps)
				}
			}
			for range 150 {
				ct.Must(t, w.step(s))
			}
			full.Store(true)
			for refusals.Load() < 6 { // so through several attempts to reopen
				ct.Refused(t, w.step(s), core.CodeUnavailable, "no space left")
				expect(150)
			}
			full.Store(false)
			eventually(t, "the store is mended", func() bool { return s.Status().Fault == nil })
			expect(150)
			ct.Must(t, w.step(s))
			ct.Must(t, s.Close())

			full.Store(true)
			s = open(t, "data", on(disk))
			expect(151)
			ct.Refused(t, s.Status().Fault, core.CodeUnavailable, "no space left")
			full.Store(false)
			eventually(t, "it commits again", func() bool { return w.step(s) == nil })
			expect(152)
		})
	}
}

func TestReadersDoNotSeeACommitBeforeItsSync(t *testing.T) {
	var armed atomic.Bool
	syncing, proceed := make(chan struct{}), make(chan struct{})
	s := open(t, "data", on(intercept(vfs.NewMem(), func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && armed.CompareAndSwap(true, false) {
			close(syncing)
			<-proceed
		}
		return nil
	})))
	armed.Store(true)
	committed := make(chan error)
	go func() { committed <- s.Commit(put("a", "1")) }()
	<-syncing
	for range 1000 { // Pebble shows the batch at some moment while the sync waits
		if _, found, err := store.Get(s, []byte("a")); found || err != nil {
			t.Errorf("found %t, %v", found, err)
			break
		}
	}
	close(proceed)
	ct.Must(t, <-committed)
}

func TestPublishesAreRefusedAtTheReserve(t *testing.T) {
	plan := core.Select(topic.Dispatcher).Configure(pebblestore.Store, "dir", t.TempDir(), "reserve", strconv.Itoa(1<<60))
	broker, err := core.Start(t.Context(), plan, core.Options{Logger: quiet})
	ct.Must(t, err)
	defer broker.Close(t.Context())
	_, err = broker.Session(core.Client{}).Publish(t.Context(), &core.Event{})
	ct.Refused(t, err, core.CodeUnavailable, `setting "reserve"`)
	ct.Must(t, broker.Update(t.Context(), func(tx *core.Tx) error { tx.Delete([]byte("a")); return nil }))
}

func TestAttemptsToReopenLeaveNoFilesBehind(t *testing.T) {
	var full atomic.Bool
	var refusals atomic.Int64
	disk := vfs.NewMem()
	s := open(t, "data", on(intercept(disk, func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite {
			refusals.Add(1)
			return syscall.ENOSPC
		}
		return nil
	})))
	ct.Must(t, s.Commit(put("a", "1")))
	before := files(t, disk, "")
	full.Store(true)
	ct.Refused(t, s.Commit(put("a", "2")), core.CodeUnavailable, "no space left")
	eventually(t, "it has tried several times", func() bool { return refusals.Load() > 5 })
	ct.Must(t, s.Close())
	if after := files(t, disk, ""); len(after) != len(before) {
		t.Fatalf("%v became %v", before, after)
	}
}

package pebblestore_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
	"github.com/espalier-pubsub/espalier/services/store/storetest"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("OPEN_STORE"); dir != "" {
		_, err := pebblestore.Open(dir, pebblestore.Options{})
		fmt.Print(core.CodeOf(err), ": ", err)
		return
	}
	goleak.VerifyTestMain(m)
}

var quiet = slog.New(slog.DiscardHandler)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// on has a small buffer, so that a few commits make Pebble change logs, flush and compact.
func on(fs vfs.FS) pebblestore.Options {
	return pebblestore.Options{Buffer: 64 << 10, Cache: 1 << 20, Logger: quiet}.On(fs)
}

func open(t *testing.T, dir string, options pebblestore.Options) store.Store {
	t.Helper()
	s, err := pebblestore.Open(dir, options)
	ct.Must(t, err)
	t.Cleanup(func() { ct.Must(t, s.Close()) })
	return s
}

func put(key, value string) []core.Write {
	return []core.Write{{Key: []byte(key), Value: []byte(value)}}
}

func contents(s store.Store) (map[string]string, error) {
	all := map[string]string{}
	return all, s.Scan(nil, func(key, value []byte) error { all[string(key)] = string(value); return nil })
}

func TestConforms(t *testing.T) {
	storetest.Run(t, storetest.Engine{Durable: true, Exclusive: true, New: func(t *testing.T) func() (store.Store, error) {
		dir := filepath.Join(t.TempDir(), "not", "yet")
		return func() (store.Store, error) { return pebblestore.Open(dir, pebblestore.Options{}) }
	}})
}

func TestASecondProcessIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, on(nil))
	second := exec.Command(os.Args[0])
	second.Env = append(os.Environ(), "OPEN_STORE="+dir)
	said, err := second.Output()
	ct.Must(t, err)
	if want := "in-use: the data directory " + dir + " is in use"; !strings.HasPrefix(string(said), want) {
		t.Fatalf("got %q, want %q", said, want)
	}
}

func TestWhatIsNotOurFormatIsRefusedAndLeftAlone(t *testing.T) {
	dir := t.TempDir()
	ct.Must(t, open(t, dir, on(nil)).Close())
	identity := filepath.Join(dir, "store", "FORMAT")
	ct.Must(t, os.WriteFile(identity, []byte("espalier store, format 2\nanything"), 0o600))
	_, err := pebblestore.Open(dir, on(nil))
	ct.Refused(t, err, store.CodeFormat, "has format 2, and this version of Espalier reads up to format 1")
	_, err = pebblestore.Salvage(dir, on(nil))
	ct.Refused(t, err, store.CodeFormat, "has format 2")

	ct.Must(t, os.Remove(identity))
	_, err = pebblestore.Open(dir, on(nil))
	ct.Refused(t, err, store.CodeFormat, "not a store of Espalier")
	_, err = pebblestore.Open(filepath.Join(dir, "store", "COMMITS"), on(nil))
	ct.Refused(t, err, core.CodeUnavailable, "not a directory")
}

func TestTheServiceWritesOnlyWhereAndWhenItIsToldTo(t *testing.T) {
	t.Chdir(t.TempDir())
	run := func(plan core.Plan) {
		broker, err := core.Start(t.Context(), plan, core.Options{})
		ct.Must(t, err)
		ct.Must(t, broker.Update(t.Context(), func(tx *core.Tx) error { tx.Put([]byte("a"), []byte("1")); return nil }))
		ct.Must(t, broker.Close(t.Context()))
	}
	onDisk := core.Select(topic.Dispatcher).Configure(pebblestore.Store, "dir", "data", "reserve", "1")
	onDisk.Uses[1].Args.Position.File = "etc/espalier.xml"
	run(core.Select(topic.Dispatcher, pebblestore.Store))
	ct.Must(t, onDisk.Check())
	if made, _ := os.ReadDir("."); len(made) > 0 {
		t.Fatalf("found %v", made)
	}
	run(onDisk)
	if value, _, err := store.Get(open(t, "etc/data", on(nil)), []byte("a")); string(value) != "1" {
		t.Fatalf("got %q, %v", value, err)
	}
}

func TestABackupTakenUnderLoadRestoresToOneMoment(t *testing.T) {
	s, w := open(t, "data", on(vfs.NewMem())), new(workload)
	for range 600 {
		ct.Must(t, w.step(s))
	}
	var backup bytes.Buffer
	ct.Must(t, store.Backup(writerFunc(func(p []byte) (int, error) {
		if backup.Len() > 0 { // the title is written before the moment is chosen
			ct.Must(t, w.step(s))
		}
		return backup.Write(p)
	}), s))

	dir := t.TempDir()
	ct.Refused(t, pebblestore.Restore(dir, bytes.NewReader(backup.Bytes()[:backup.Len()-1]), on(nil)), store.CodeDamaged, "cut short")
	ct.Must(t, pebblestore.Restore(dir, bytes.NewReader(backup.Bytes()), on(nil)))
	ct.Refused(t, pebblestore.Restore(dir, &backup, on(nil)), core.CodeConflict, "has a store already")
	if held := stepsIn(t, open(t, dir, on(nil))); held != 600 || w.done.Load() <= 600 {
		t.Fatalf("the backup holds %d steps of %d, want 600", held, w.done.Load())
	}
	ct.Refused(t, pebblestore.Restore(dir, &backup, on(nil)), core.CodeInUse, "in use")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

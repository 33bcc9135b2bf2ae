package pebblestore_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func written(t *testing.T, steps int) (disk *vfs.MemFS, epoch string) {
	disk = vfs.NewCrashableMem()
	s, w := open(t, "data", on(disk)), new(workload)
	for range steps {
		ct.Must(t, w.step(s))
	}
	ct.Must(t, s.Close())
	return disk, s.Status().Epoch
}

func clone(disk *vfs.MemFS) *vfs.MemFS {
	return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
}

func files(t *testing.T, disk *vfs.MemFS, kind string) (paths []string) {
	names, err := disk.List("data/store")
	ct.Must(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if strings.Contains(name, kind) {
			paths = append(paths, "data/store/"+name)
		}
	}
	return paths
}

func bytesOf(t *testing.T, disk *vfs.MemFS, path string) []byte {
	data, err := disk.UnsafeGetFileDataBuffer(path)
	ct.Must(t, err)
	return data
}

// readAll opens a store and reads it all.
func readAll(disk vfs.FS) (map[string]string, error) {
	s, err := pebblestore.Open("data", on(disk))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return contents(s)
}

func TestAFlippedBitIsReportedOrHarmless(t *testing.T) {
	const steps = 230
	flips := 25
	if testing.Short() { // Pebble searches a damaged block for the bit, which is slow under the race detector
		flips = 3
	}
	original, epoch := written(t, steps)
	want, random := after(steps), rand.New(rand.NewPCG(7, 8))
	for _, kind := range []string{".sst", ".log", "MANIFEST", "OPTIONS", "FORMAT", "COMMITS"} {
		reported := 0
		for range flips {
			disk := clone(original)
			paths := slices.DeleteFunc(files(t, disk, kind), func(path string) bool { return len(bytesOf(t, disk, path)) == 0 })
			path := paths[max(random.IntN(len(paths)), random.IntN(2)*(len(paths)-1))]
			data := bytesOf(t, disk, path)
			at := random.IntN(len(data))
			data[at] ^= 1 << random.IntN(8)
			got, err := readAll(clone(disk))
			for key, value := range got {
				if value != want[key] {
					t.Fatalf("%s, byte %d: the key %q was read with a wrong value", path, at, key)
				}
			}
			if err == nil && !maps.Equal(got, want) {
				t.Fatalf("%s, byte %d: %d keys of %d are left, and nothing was said", path, at, len(got), len(want))
			}
			if err == nil || core.CodeOf(err) == store.CodeFormat {
				continue
			}
			reported++
			ct.Refused(t, err, store.CodeDamaged, "espalier salvage")
			ct.Refused(t, err, store.CodeDamaged, kind)
			if _, err := pebblestore.Salvage("data", on(disk)); err != nil {
				ct.Refused(t, err, store.CodeDamaged, "only a backup can help")
				if kind != "MANIFEST" {
					t.Fatalf("%s, byte %d: %v", path, at, err)
				}
				continue
			}
			s := open(t, "data", on(disk))
			_, err = contents(s)
			if ct.Must(t, err); s.Status().Epoch == epoch {
				t.Fatal("the salvaged store has the old epoch")
			}
			ct.Must(t, s.Close())
		}
		if reported == 0 && !testing.Short() && kind != "COMMITS" && kind != "OPTIONS" {
			t.Errorf("no flip in a %s file mattered, so the test shows nothing", kind)
		}
	}
}

func TestDamageAtTheEndOfTheLastLogIsNotSilent(t *testing.T) {
	damaged := func(step int, powerCut bool) *vfs.MemFS {
		disk, _ := written(t, 5)
		log := bytesOf(t, disk, files(t, disk, ".log")[0])
		log[bytes.Index(log, writesOf(step)[0].Value)] ^= 1
		if powerCut { // it is the one file that is not synced
			ct.Must(t, disk.Remove("data/store/COMMITS"))
		}
		return disk
	}
	for _, disk := range []*vfs.MemFS{damaged(5, false), damaged(4, true)} {
		for range 2 { // being refused does not wipe the evidence
			_, err := readAll(disk)
			ct.Refused(t, err, store.CodeDamaged, "commits were acknowledged, and only")
		}
	}

	disk := damaged(4, false)
	salvaged, err := pebblestore.Salvage("data", on(disk))
	ct.Must(t, err)
	if held := stepsIn(t, open(t, "data", on(disk))); held != 3 || len(salvaged.Damaged) != 1 || salvaged.Moved != "data/store.damaged-1" {
		t.Fatalf("got %d steps and %+v", held, salvaged)
	}
	_, err = pebblestore.Salvage("data", on(disk))
	ct.Refused(t, err, core.CodeInUse, "in use")
	_, err = pebblestore.Salvage("elsewhere", on(disk))
	ct.Refused(t, err, core.CodeNotFound, "no store")
}

func TestAMissingFileIsNotSilent(t *testing.T) {
	original, _ := written(t, 230)
	for _, path := range files(t, original, "") {
		disk := clone(original)
		ct.Must(t, disk.Remove(path))
		if got, err := readAll(disk); err == nil && !maps.Equal(got, after(230)) {
			t.Errorf("without %s, %d keys are left and nothing was said", path, len(got))
		} else if err != nil && !strings.Contains(path, "MANIFEST") && !strings.Contains(path, "marker") {
			_, err := pebblestore.Salvage("data", on(disk))
			ct.Must(t, err)
			got, err := readAll(disk)
			ct.Must(t, err)
			for key, value := range after(230) {
				if !bytes.Contains(bytesOf(t, original, path), []byte(value[:min(len(value), 32)])) && key != "steps" && got[key] != value {
					t.Errorf("without %s the salvage lost %q, which was in another file", path, key)
				}
			}
		}
	}
}

func TestSalvageKeepsAllButTheDamagedBlocks(t *testing.T) {
	disk, _ := written(t, 230)
	ct.Must(t, open(t, "data", on(disk)).Close()) // moves the log into a table
	want, hit := after(230), []int{100, 150, 200}
	for _, step := range hit {
		for _, path := range files(t, disk, ".sst") {
			table := bytesOf(t, disk, path)
			if at := bytes.Index(table, writesOf(step)[0].Value[100:132]); at >= 0 {
				table[at] ^= 1
			}
		}
	}
	salvaged, err := pebblestore.Salvage("data", on(disk))
	ct.Must(t, err)
	got, err := readAll(disk)
	ct.Must(t, err)
	lost := 0
	for key, value := range want {
		if got[key] != value {
			lost++
		}
	}
	// A block holds about four of these values.
	if lost < len(hit) || lost > 10*len(hit) || len(salvaged.Damaged) == 0 {
		t.Fatalf("%d keys of %d were lost: %+v", lost, len(want), salvaged)
	}
}

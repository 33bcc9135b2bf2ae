package mailbox_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func peakMemory(t *testing.T) (mib int) {
	status, err := os.ReadFile("/proc/self/status")
	must(t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &mib)
	must(t, err)
	return mib >> 10
}

func TestALargeBacklogStaysOnDiskDrainsInOrderAndGivesTheSpaceBack(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 600 MB")
	}
	if os.Getenv("BACKLOG_ALONE") == "" { // the other tests' memory must not count
		alone := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m")
		alone.Env = append(os.Environ(), "BACKLOG_ALONE=1")
		said, err := alone.CombinedOutput()
		t.Logf("%s", said)
		must(t, err)
		return
	}
	const total, size, batch = 300_000, 2000, 500
	s, err := pebblestore.Open(t.TempDir(), pebblestore.Options{})
	must(t, err)
	r := start(t, s)
	box := r.open("a", mailbox.Options{})
	noise := make([]byte, 16<<20) // no block of the store has the same bytes twice, so none is compressed
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	bodyOf := func(id int) []byte { return noise[id*size%(len(noise)-size):][:size] }
	var earlier core.Receipt
	for n := 1; n <= total; n += batch {
		events := numbered("a", n, n+batch-1)
		for i, e := range events {
			e.Body = bytes.Clone(bodyOf(n + i))
		}
		receipt := r.session.Submit(ctx, events...)
		_, err := earlier.Wait(ctx)
		must(t, err)
		earlier = receipt
	}
	eventually(t, "it is all on the disk", func() bool { return box.Stats().Count == total && s.Status().Bytes > total*size })
	full := s.Status().Bytes

	reader := r.reader(box, core.Cursor{})
	for next := 1; next <= total; {
		items := r.take(reader, 4096)
		for _, item := range items {
			if item.Gap != 0 || idOf(item) != next || !bytes.Equal(item.Events[0].Body, bodyOf(next)) {
				t.Fatalf("got %s, want %d with its body", show([]mailbox.Item{item}), next)
			}
			next++
		}
		must(t, box.Ack(ctx, items[len(items)-1].Cursor))
	}
	// What stays is the logs, which are kept for reuse.
	eventually(t, "the space is back", func() bool { return s.Status().Bytes < 80<<20 })
	peak := peakMemory(t)
	t.Logf("peak memory %d MiB; on disk %d MiB, then %d MiB", peak, full>>20, s.Status().Bytes>>20)
	equal(t, peak < 300, true)
}

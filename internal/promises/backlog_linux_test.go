package promises

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func (s *server) peakMiB() (kib int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	ct.Must(s.t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &kib)
	ct.Must(s.t, err)
	return kib >> 10
}

func (s *server) diskMiB() (size int64) {
	_ = filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size >> 20
}

func TestALargeBacklogStaysOnDiskDrainsInOrderAndGivesTheSpaceBack(t *testing.T) {
	sharedtest.Heavy(t, "writes 600 MB")
	const total, size = 600_000, 1000
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	s := serve(t, t.TempDir())
	s.pull("absent", everything, "")
	noise := make([]byte, 16<<20) // no block of the store has the same bytes twice, so none is compressed
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	bodyOf := func(n int) []byte { return noise[n*size%(len(noise)-size):][:size] }
	client := s.dial()
	for n := range total {
		ct.Must(t, client.Submit(ctx, &core.Event{ID: strconv.Itoa(n), Publisher: "p", Body: bodyOf(n)}))
	}
	result, err := client.Flush(ctx)
	ct.Must(t, err)
	ct.Equal(t, result, core.Result{Accepted: total})
	filling, full := s.peakMiB(), s.diskMiB()

	consumer, err := client.Named("absent").Consume(ctx)
	ct.Must(t, err)
	for next := range total {
		n, err := consumer.Next(ctx)
		if ct.Must(t, err); n.Gap != 0 || n.Events[0].ID != strconv.Itoa(next) || !bytes.Equal(n.Events[0].Body, bodyOf(next)) {
			t.Fatalf("got %+v, want %d with its body", n, next)
		}
		consumer.Ack(n.Cursor)
	}
	ct.Must(t, consumer.Flush(ctx))
	// What stays is the logs, which are kept for reuse, and the keys of the last events, for retries.
	servetest.Await(t, "the space to come back", func() bool { return s.diskMiB() < 128 })
	t.Logf("peak memory %d MiB when full, %d MiB when drained; on disk %d MiB, then %d MiB", filling, s.peakMiB(), full, s.diskMiB())
	ct.Equal(t, full > total*size>>20, true)
	ct.Equal(t, s.peakMiB() < 300, true)
}

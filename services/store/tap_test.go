package store_test

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"sync"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/store"
)

func tapped(t *testing.T, limit int64) (store.Store, func() *store.Tap) {
	broker, err := core.Start(t.Context(), core.Select(topic.Dispatcher, store.Memory), core.Options{})
	ct.Must(t, err)
	t.Cleanup(func() { ct.Must(t, broker.Close(t.Context())) })
	s, _ := core.Find[store.Store](broker)
	return s, func() *store.Tap {
		tap, err := store.NewTap(s, limit)
		ct.Must(t, err)
		return tap
	}
}

func TestATapHasExactlyTheCommitsAfterItsBackup(t *testing.T) {
	s, newTap := tapped(t, 1<<30)
	const commits = 20_000
	var writing sync.WaitGroup
	writing.Go(func() {
		var value []byte // used again, as a caller may
		for n := 1; n <= commits; n++ {
			value = strconv.AppendInt(value[:0], int64(n), 10)
			_ = s.Commit([]core.Write{{Key: []byte("n"), Value: value}})
		}
	})
	taps, backups := make([]*store.Tap, 20), make([]bytes.Buffer, 20)
	for i := range taps {
		taps[i] = newTap()
		ct.Must(t, taps[i].Backup(&backups[i]))
	}
	writing.Wait()
	for i, tap := range taps {
		copied := store.NewMemory(1 << 20)
		ct.Must(t, store.Restore(copied, &backups[i]))
		value, _, _ := store.Get(copied, []byte("n"))
		n, _ := strconv.Atoi(string(value))
		changes, err := tap.Take()
		ct.Must(t, err)
		for _, c := range changes {
			if n++; string(c.Writes[0].Value) != strconv.Itoa(n) {
				t.Fatalf("commit %s came in place of %d", c.Writes[0].Value, n)
			}
		}
		if n != commits || tap.Commits() != int64(len(changes)) {
			t.Fatalf("the tap ends at commit %d, and counts %d of its %d", n, tap.Commits(), len(changes))
		}
	}
}

func TestATapSaysWhenItOverflowsAndHoldsNoCommitBack(t *testing.T) {
	s, newTap := tapped(t, 1024)
	tap, closed := newTap(), newTap()
	ct.Must(t, tap.Backup(io.Discard))
	ct.Must(t, closed.Backup(io.Discard))
	closed.Close()
	large := []core.Write{{Key: []byte("k"), Value: make([]byte, 2048)}}
	ct.Must(t, s.Commit(large))
	if changes, err := tap.Take(); len(changes) != 1 || err != nil {
		t.Fatalf("one change of any size must pass: %d, %v", len(changes), err)
	}
	s.Reclaim([]byte("a"), nil, 7)
	if changes, _ := tap.Take(); fmt.Sprint(changes) != "[{[] [97] [] 7}]" {
		t.Fatalf("got %v", changes)
	}
	for range 3 {
		ct.Must(t, s.Commit(large))
	}
	for range 2 {
		_, err := tap.Take()
		ct.Refused(t, err, core.CodeOverflow, "more than 1KiB of changes")
	}
	if closed.Commits() != 0 {
		t.Error("a closed tap goes on gathering")
	}
}

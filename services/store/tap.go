package store

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// Change is one commit, or one call of [Store.Reclaim].
type Change struct {
	Writes    []core.Write
	From, To  []byte
	Reclaimed int64
}

// Tap lets another store keep up with a running one: a backup, and then each change that came after it.
// It never holds a commit back. It is safe for concurrent use.
type Tap struct {
	source *service
	limit  int64
	ready  chan struct{}

	mu      sync.Mutex
	changes []Change
	bytes   int64
	commits int64
	fault   error
}

// NewTap returns a tap on the store that a broker's service provides. Up to limit bytes of changes wait in it,
// or one change of any size.
func NewTap(s Store, limit int64) (*Tap, error) {
	served, ok := s.(*service)
	if !ok {
		return nil, core.Errorf(core.CodeMissingNeed, `the service "store" is not one that can be followed`)
	}
	return &Tap{source: served, limit: limit, ready: make(chan struct{}, 1)}, nil
}

// Backup is [Backup], and has the tap gather changes from exactly that moment on. Call it once.
func (t *Tap) Backup(w io.Writer) error { return Backup(w, tapping{t.source, t}) }

type tapping struct {
	*service
	tap *Tap
}

// Range keeps commits out until the engine has fixed what it will show.
func (s tapping) Range(from, to []byte, visit func(key, value []byte) error) error {
	s.committing.Lock()
	fixed := sync.OnceFunc(s.committing.Unlock)
	defer fixed()
	s.taps = append(s.taps, s.tap)
	return s.service.Range(from, to, func(key, value []byte) error {
		fixed()
		return visit(key, value)
	})
}

// Ready yields when there may be something to take.
func (t *Tap) Ready() <-chan struct{} { return t.ready }

// Take returns the changes that wait, in order; they are shared, and must not be altered. Once more have
// waited than the limit allows, it fails for good with [core.CodeOverflow].
func (t *Tap) Take() ([]Change, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes := t.changes
	t.changes, t.bytes = nil, 0
	return changes, t.fault
}

// Drain is [Tap.Take], but first waits for a commit that is under way.
func (t *Tap) Drain() ([]Change, error) {
	t.source.committing.Lock()
	defer t.source.committing.Unlock()
	return t.Take()
}

// Commits returns how many there have been since the backup.
func (t *Tap) Commits() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.commits
}

// Close ends the gathering.
func (t *Tap) Close() {
	t.source.committing.Lock()
	defer t.source.committing.Unlock()
	t.source.taps = slices.DeleteFunc(t.source.taps, func(other *Tap) bool { return other == t })
}

func (t *Tap) add(change Change, size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(change.Writes) > 0 {
		t.commits++
	}
	switch t.bytes += size + recordOverhead; {
	case t.fault != nil:
	case t.bytes > t.limit && len(t.changes) > 0:
		t.changes, t.fault = nil, core.Errorf(core.CodeOverflow, "more than %s of changes were waiting", core.FormatSize(int(t.limit)))
	default:
		t.changes = append(t.changes, change)
	}
	select {
	case t.ready <- struct{}{}:
	default:
	}
}

func (s *service) Commit(writes []core.Write) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if err := s.Store.Commit(writes); err != nil || len(s.taps) == 0 || len(writes) == 0 {
		return err
	}
	kept, size := cloneWrites(writes)
	for _, t := range s.taps {
		t.add(Change{Writes: kept}, size)
	}
	return nil
}

func (s *service) Reclaim(from, to []byte, size int64) {
	s.Store.Reclaim(from, to, size)
	s.committing.Lock()
	defer s.committing.Unlock()
	for _, t := range s.taps {
		t.add(Change{From: bytes.Clone(from), To: bytes.Clone(to), Reclaimed: size}, int64(len(from)+len(to)))
	}
}

func cloneWrites(writes []core.Write) (clones []core.Write, size int64) {
	for _, w := range writes {
		size += int64(len(w.Key) + len(w.Value))
	}
	slab := make([]byte, 0, size)
	clones = make([]core.Write, len(writes))
	for i, w := range writes {
		record := append(append(slab, w.Key...), w.Value...)
		clones[i], slab = core.Write{Key: record[:len(w.Key)], Value: record[len(w.Key):], Delete: w.Delete}, record[len(record):]
	}
	return clones, size + recordOverhead*int64(len(writes))
}

// Package storetest is the conformance suite for engines of the store.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Engine is a store under test.
type Engine struct {
	// New makes a place for one store, such as a directory, and returns a function that opens the store there.
	New func(t *testing.T) (open func() (store.Store, error))
	// Durable claims that a store which is closed and opened again has its data and its epoch.
	Durable bool
	// Exclusive claims that a store which is open cannot be opened again.
	Exclusive bool
}

// Run tests all that [store.Store] promises, and what the engine claims besides.
func Run(t *testing.T, engine Engine) {
	run := func(name string, claimed bool, test func(*subject)) {
		if claimed {
			t.Run(name, func(t *testing.T) { test(newSubject(t, engine)) })
		}
	}
	run("agrees with a map", true, agreesWithAMap)
	run("keeps large values and large commits", true, keepsLargeValues)
	run("copies what it is given", true, copiesWrites)
	run("stops at the visitor's error", true, stopsAtAnError)
	run("a scan sees one moment", true, scansSeeOneMoment)
	run("concurrent commits are atomic", true, commitsAreAtomic)
	run("reclaiming loses nothing", true, reclaimingLosesNothing)
	run("backs up and restores", true, backsUpAndRestores)
	run("refuses use after closing", true, refusesUseAfterClosing)
	run("keeps its epoch", engine.Durable, keepsItsEpoch)
	run("refuses a second user", engine.Exclusive, refusesASecondUser)
}

// subject is a store, and a model of what it should hold.
type subject struct {
	*testing.T
	store.Store
	engine Engine
	open   func() (store.Store, error)
	model  map[string]string
}

func newSubject(t *testing.T, engine Engine) *subject {
	s := &subject{T: t, engine: engine, open: engine.New(t), model: map[string]string{}}
	s.start()
	t.Cleanup(func() { s.must(s.Close()) })
	return s
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) start() {
	opened, err := s.open()
	s.must(err)
	s.Store = opened
}

func (s *subject) restart() {
	if s.engine.Durable {
		s.must(s.Close())
		s.start()
	}
}

func put(key, value string) core.Write { return core.Write{Key: []byte(key), Value: []byte(value)} }

func (s *subject) commit(writes ...core.Write) {
	s.Helper()
	for _, w := range writes {
		if s.model[string(w.Key)] = string(w.Value); w.Delete {
			delete(s.model, string(w.Key))
		}
	}
	s.must(s.Commit(writes))
}

// expect checks that a scan visits the keys of the model that are wanted, in order.
func (s *subject) expect(what string, scan func(func(key, value []byte) error) error, wanted func(key string) bool) {
	s.Helper()
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(s.model)), func(key string) bool { return !wanted(key) })
	var got []string
	s.must(scan(func(key, value []byte) error {
		if got = append(got, string(key)); string(value) != s.model[string(key)] {
			return fmt.Errorf("%s: the key %q has the value %.40q, want %.40q", what, key, value, s.model[string(key)])
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		s.Fatalf("%s: got the keys %.20q, want %.20q", what, got, want)
	}
}

func (s *subject) expectAll() {
	s.Helper()
	s.expect("everything", func(visit func(_, _ []byte) error) error { return s.Scan(nil, visit) }, func(string) bool { return true })
}

func agreesWithAMap(s *subject) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() []byte { // short and from few bytes, so that keys collide and are each other's prefixes
		text := make([]byte, random.IntN(4))
		for i := range text {
			text[i] = "\x00./a\xff"[random.IntN(5)]
		}
		return text
	}
	for round := range 200 {
		writes := make([]core.Write, random.IntN(8))
		for i := range writes {
			writes[i] = core.Write{Key: text(), Value: text(), Delete: random.IntN(3) == 0}
		}
		if s.commit(writes...); round%50 == 49 {
			s.restart()
		}
		from, to := text(), text()
		s.expect(fmt.Sprintf("the prefix %q", from), func(visit func(_, _ []byte) error) error { return s.Scan(from, visit) },
			func(key string) bool { return strings.HasPrefix(key, string(from)) })
		s.expect(fmt.Sprintf("from %q to %q", from, to), func(visit func(_, _ []byte) error) error { return s.Range(from, to, visit) },
			func(key string) bool { return key >= string(from) && key < string(to) })
		value, found, err := store.Get(s.Store, from)
		if want, exists := s.model[string(from)]; err != nil || found != exists || string(value) != want {
			s.Fatalf("Get(%q) = %q, %t, %v; want %q, %t", from, value, found, err, want, exists)
		}
	}
}

func keepsLargeValues(s *subject) {
	large := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	writes := []core.Write{{Key: []byte("large"), Value: large}, put(strings.Repeat("k", 4096), "long key")}
	for i := range 10_000 {
		writes = append(writes, put(strconv.Itoa(i), "small"))
	}
	s.commit(writes...)
	s.restart()
	s.expectAll()
}

func copiesWrites(s *subject) {
	w := put("key", "value")
	s.commit(w)
	clear(w.Key)
	clear(w.Value)
	s.expectAll()
}

func stopsAtAnError(s *subject) {
	s.commit(put("a", ""), put("b", ""))
	stop, visits := errors.New("stop"), 0
	if err := s.Scan(nil, func(_, _ []byte) error { visits++; return stop }); !errors.Is(err, stop) || visits != 1 {
		s.Fatalf("got %v after %d visits, want the visitor's error after 1", err, visits)
	}
}

func scansSeeOneMoment(s *subject) {
	s.commit(put("a", "old"), put("b", "old"), put("d", "old"))
	s.expect("a scan whose visitor commits", func(visit func(_, _ []byte) error) error {
		return s.Scan(nil, func(key, value []byte) error {
			return errors.Join(visit(key, value), s.Commit([]core.Write{put("b", "new"), put("c", "new"), {Key: []byte("d"), Delete: true}}))
		})
	}, func(string) bool { return true })
}

func commitsAreAtomic(s *subject) {
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			for round := range 30 {
				value := fmt.Sprint(user, round)
				err := s.Commit([]core.Write{put("a", value), put("m", value), put("z", value)})
				var seen []string
				err = errors.Join(err, s.Scan(nil, func(_, value []byte) error { seen = append(seen, string(value)); return nil }))
				if err != nil || len(seen) != 3 || seen[0] != seen[1] || seen[1] != seen[2] {
					s.Errorf("a scan saw %q, %v; want three equal values", seen, err)
					return
				}
			}
		})
	}
	users.Wait()
}

func reclaimingLosesNothing(s *subject) {
	s.commit(put("a", "1"), put("b", "2"), put("c", "3"))
	s.commit(core.Write{Key: []byte("b"), Delete: true})
	s.Reclaim(nil, nil, 1<<30)
	s.Reclaim([]byte("c"), []byte("a"), 1<<30)
	s.expectAll()
	s.restart()
	s.expectAll()
}

func backsUpAndRestores(s *subject) {
	s.commit(put("", "empty key"), put("empty value", ""), put("large", strings.Repeat("x", 2<<20)), put("z", "last"))
	var backup bytes.Buffer
	s.must(store.Backup(&backup, s.Store))
	restored := newSubject(s.T, s.engine)
	s.must(store.Restore(restored.Store, &backup))
	restored.model = s.model
	restored.expectAll()
	if restored.Status().Epoch == s.Status().Epoch {
		s.Fatalf("two stores have the epoch %q", s.Status().Epoch)
	}
}

func refusesUseAfterClosing(s *subject) {
	s.must(s.Close())
	for _, err := range []error{s.Commit([]core.Write{put("a", "")}), s.Scan(nil, nil), s.Range(nil, nil, nil)} {
		if !errors.Is(err, core.ErrClosed) {
			s.Errorf("got %v, want core.ErrClosed", err)
		}
	}
}

func keepsItsEpoch(s *subject) {
	before := s.Status()
	s.restart()
	if after := s.Status(); after.Epoch != before.Epoch || after.Epoch == "" || after.Fault != nil || after.Free <= 0 {
		s.Fatalf("the status was %+v, and is %+v", before, after)
	}
}

func refusesASecondUser(s *subject) {
	second, err := s.open()
	if err == nil {
		s.must(second.Close())
	}
	if core.CodeOf(err) != core.CodeInUse {
		s.Fatalf("got %v, want an error with the code %q", err, core.CodeInUse)
	}
	s.commit(put("still", "works"))
	s.expectAll()
}

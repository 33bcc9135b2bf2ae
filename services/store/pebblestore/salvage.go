package pebblestore

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Salvaged says what [Salvage] did.
type Salvaged struct {
	Records int      // read from the tables
	Commits int      // read from the logs
	Damaged []string // the files of which a part could not be read
	Moved   string   // where the damaged store now is
}

// Salvage replaces the store of a data directory with a new one that holds all that can be read of it. The
// new store has another epoch, so every mailbox gets a gap notice. The old files are kept beside it.
func Salvage(dir string, options Options) (Salvaged, error) {
	s := salvager{disk: newDisk(dir, options)}
	if len(s.named("MANIFEST-", "")) == 0 {
		return Salvaged{}, core.Errorf(core.CodeNotFound, "the data directory %s has no store that can be salvaged", dir)
	}
	lock, err := s.folder.lock()
	if err != nil {
		return Salvaged{}, err
	}
	defer lock.Close()
	if _, err := s.identify(); errors.Is(err, errLaterFormat) {
		return Salvaged{}, err
	}
	for n := 1; s.Moved == ""; n++ {
		if _, err := s.fs.Stat(s.path + ".damaged-" + strconv.Itoa(n)); err != nil {
			s.Moved = s.path + ".damaged-" + strconv.Itoa(n)
		}
	}
	err = s.replace(s.copyAll, func() error { return s.fs.Rename(s.path, s.Moved) })
	slices.Sort(s.Damaged)
	s.Damaged = slices.Compact(s.Damaged)
	return s.Salvaged, err
}

type salvager struct {
	*disk
	Salvaged
	into      store.Store
	writes    []core.Write
	bytes     int
	pastTable []byte // the first key after the table in which damage was last met
	flushed   uint64 // the last commit that the tables hold
}

// tablesOnly hides the logs, since Pebble would refuse to open if one were damaged.
type tablesOnly struct{ vfs.FS }

func (t tablesOnly) List(dir string) ([]string, error) {
	names, err := t.FS.List(dir)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".log") }), err
}

func (s *salvager) copyAll(into store.Store) error {
	s.into = into
	o, err := s.openPebble(func(o *pebble.Options) {
		o.FS, o.ReadOnly, o.DisableConsistencyCheck, o.DisableTableStats = tablesOnly{o.FS}, true, true, true
		o.EventListener.DataCorruption = func(info pebble.DataCorruptionInfo) {
			s.Damaged, s.pastTable = append(s.Damaged, info.Path), append(bytes.Clone(info.Bounds.End.Key), 0)
		}
	})
	if err != nil {
		return s.hopeless(err)
	}
	defer o.close()
	if marks, _ := marksOf(o.db); len(marks) > 0 { // without one, all logs are read
		s.flushed = marks[len(marks)-1]
	}
	if err := o.guard(func() error { return s.copyTables(o.db) }); err != nil {
		return err
	}
	return errors.Join(s.copyLogs(), s.flush())
}

func (s *salvager) add(key, value []byte, remove bool) error {
	s.writes = append(s.writes, core.Write{Key: bytes.Clone(key[len(dataSpace):]), Value: bytes.Clone(value), Delete: remove})
	if s.bytes += len(key) + len(value); s.bytes < 1<<20 {
		return nil
	}
	return s.flush()
}

func (s *salvager) flush() error {
	writes := s.writes
	s.writes, s.bytes = nil, 0
	return s.into.Commit(writes)
}

// copyRun copies until something is unreadable. It returns the first key that it may have missed.
func (s *salvager) copyRun(db *pebble.DB, from, end []byte) (rest []byte, unreadable, err error) {
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: end})
	if err != nil {
		return nil, nil, err
	}
	defer iter.Close()
	rest = bytes.Clone(from)
	for ok := iter.First(); ok; ok = iter.Next() {
		value, unreadable := iter.ValueAndErr()
		if unreadable != nil {
			return rest, unreadable, nil
		}
		if err := s.add(iter.Key(), value, false); err != nil {
			return nil, nil, err
		}
		rest, s.Records = append(append(rest[:0], iter.Key()...), 0), s.Records+1
	}
	return rest, iter.Error(), nil
}

// copyTables steps over damage a block at a time, or a table at a time where an index is damaged.
func (s *salvager) copyTables(db *pebble.DB) error {
	for from, end := bounds(nil, nil); bytes.Compare(from, end) < 0; {
		rest, unreadable, err := s.copyRun(db, from, end)
		if unreadable == nil || err != nil {
			return err
		}
		if bytes.Compare(s.pastTable, rest) <= 0 {
			return s.hopeless(unreadable)
		}
		from = nextBlock(db, rest, s.pastTable)
	}
	return nil
}

func (s *salvager) hopeless(cause error) error {
	return core.Errorf(store.CodeDamaged, "the tables that %s lists cannot be read, so only a backup can help: %s", s.newest("MANIFEST-", ""), firstLine(cause))
}

// nextBlock returns the first key after one at which some table begins another block, or else the end.
// Pebble shows that only in its estimate of a range's size, which it takes from the indexes.
func nextBlock(db *pebble.DB, key, end []byte) []byte {
	size, err := db.EstimateDiskUsage(key, key)
	width := max(len(key), len(end)) + 8
	if err != nil {
		return end
	}
	asNumber := func(key []byte) *big.Int {
		return new(big.Int).SetBytes(append(bytes.Clone(key), make([]byte, width-len(key))...))
	}
	for low, high := asNumber(key), asNumber(end); ; {
		middle := new(big.Int).Add(low, high)
		if middle.Rsh(middle, 1).Cmp(low) <= 0 {
			return end
		}
		probe := bytes.TrimRight(middle.FillBytes(make([]byte, width)), "\x00")
		switch larger, err := db.EstimateDiskUsage(key, probe); {
		case err != nil:
			return end
		case larger > size:
			high, end = middle, probe
		default:
			low = middle
		}
	}
}

// copyLogs applies the commits that the tables lack, in each log as far as it can be read.
func (s *salvager) copyLogs() error {
	logs, err := wal.Scan(wal.Dir{FS: s.fs, Dirname: s.path})
	for i := 0; i < len(logs) && err == nil; i++ {
		err = s.copyLog(logs[i])
	}
	return err
}

func (s *salvager) copyLog(log wal.LogicalLog) error {
	reader := log.OpenForRead()
	defer reader.Close()
	_, path := log.SegmentLocation(0)
	for {
		record, _, err := reader.NextRecord()
		var batch []byte
		if err == nil {
			batch, err = io.ReadAll(record)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.Damaged = append(s.Damaged, path)
			}
			return nil
		}
		if err := s.copyCommit(batchrepr.Read(batch)); err != nil {
			return err
		}
	}
}

func (s *salvager) copyCommit(batch batchrepr.Reader) error {
	for {
		kind, key, value, ok, err := batch.Next()
		switch {
		case !ok || err != nil:
			return err
		case bytes.HasPrefix(key, []byte(dataSpace)):
			if err := s.add(key, value, kind == pebble.InternalKeyKindDelete); err != nil {
				return err
			}
		case kind == pebble.InternalKeyKindDelete || serialOf(key) == 0:
		case serialOf(key) <= s.flushed: // the commit's mark comes before its data
			return nil
		default:
			s.Commits++
		}
	}
}

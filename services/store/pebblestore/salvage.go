package pebblestore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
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
	into    store.Store
	writes  []core.Write
	bytes   int
	void    []string // tables that are missing, or have no index that can be read
	flushed uint64   // the last commit that the tables hold
}

// tablesOnly hides the logs, since Pebble would refuse to open if one were damaged. It shows an empty table
// for each that is void, which would otherwise hide all the other tables' keys in its range.
type tablesOnly struct {
	vfs.FS
	void []string
}

func (t tablesOnly) List(dir string) ([]string, error) {
	names, err := t.FS.List(dir)
	return append(slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".log") }), t.void...), err
}

func (t tablesOnly) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if !slices.Contains(t.void, t.PathBase(name)) {
		return t.FS.Open(name, options...)
	}
	var empty objstorage.MemObj
	err := sstable.NewWriter(&empty, sstable.WriterOptions{TableFormat: sstable.TableFormatPebblev4}).Close()
	return vfs.NewMemFile(empty.Data()), err
}

func (s *salvager) copyAll(into store.Store) (err error) {
	s.into = into
	for from, _ := bounds(nil, nil); from != nil && err == nil; {
		from, err = s.copyTables(from)
	}
	if err != nil {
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

// copyTables steps over damage a block at a time. At a table whose index cannot be read it makes that void,
// and returns the key from which another call must go on.
func (s *salvager) copyTables(from []byte) (rest []byte, err error) {
	var met pebble.DataCorruptionInfo
	o, err := s.openPebble(func(o *pebble.Options) {
		o.FS, o.ReadOnly, o.DisableConsistencyCheck, o.DisableTableStats = tablesOnly{o.FS, s.void}, true, true, true
		o.EventListener.DataCorruption = func(info pebble.DataCorruptionInfo) { met, s.Damaged = info, append(s.Damaged, info.Path) }
	})
	if err != nil {
		return nil, s.hopeless(err)
	}
	defer o.close()
	if marks, _ := marksOf(o.db); len(marks) > 0 { // without one, all logs are read
		s.flushed = marks[len(marks)-1]
	}
	for _, end := bounds(nil, nil); ; {
		rest, unreadable, err := s.copyRun(o.db, from, end)
		if unreadable == nil || err != nil {
			return nil, err
		}
		name, past := s.fs.PathBase(met.Path), append(bytes.Clone(met.Bounds.End.Key), 0)
		if !strings.HasSuffix(name, ".sst") || slices.Contains(s.void, name) {
			return nil, s.hopeless(unreadable)
		}
		if from = nextBlock(o.db, rest, past); !s.hasIndex(met.Path) || bytes.Compare(from, rest) <= 0 {
			s.void = append(s.void, name)
			return rest, nil
		}
	}
}

func (s *salvager) hasIndex(path string) bool {
	file, err := s.fs.Open(path)
	if err != nil {
		return false
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return false
	}
	var options pebble.Options
	options.EnsureDefaults()
	table, err := sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
	if err != nil {
		_ = readable.Close()
		return false
	}
	defer table.Close()
	_, err = table.Layout()
	return err == nil
}

func (s *salvager) hopeless(cause error) error {
	return core.Errorf(store.CodeDamaged, "the tables that %s lists cannot be read, so only a backup can help: %s", s.newest("MANIFEST-", ""), firstLine(cause))
}

// nextBlock returns the first key after one at which some table begins another block, or else the end.
// Pebble shows that only in its estimate of a range's size, which it takes from the indexes.
func nextBlock(db *pebble.DB, key, end []byte) []byte {
	const width = 64 // of the keys that are tried
	asNumber := func(key []byte) *big.Int {
		return new(big.Int).SetBytes(append(bytes.Clone(key), make([]byte, width)...)[:width])
	}
	size, err := db.EstimateDiskUsage(key, key)
	for low, high := asNumber(key), asNumber(end); err == nil; {
		middle := new(big.Int).Add(low, high)
		if middle.Rsh(middle, 1).Cmp(low) <= 0 {
			break
		}
		var larger uint64
		probe := middle.FillBytes(make([]byte, width))
		if larger, err = db.EstimateDiskUsage(key, probe); larger > size {
			high, end = middle, probe
		} else {
			low = middle
		}
	}
	return end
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

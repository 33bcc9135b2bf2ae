package pebblestore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Options tune a store. A zero field stands for its default.
type Options struct {
	Cache  int64        // bytes of memory for what was last read; 16 MiB
	Buffer int64        // bytes of writes that are gathered into one table; 16 MiB
	Logger *slog.Logger // slog's default

	fs vfs.FS // the system's; tests give one that fails
}

type disk struct {
	folder
	identity
	options Options
	lock    io.Closer
	damage  atomic.Pointer[error]

	tripped    chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
	reclaiming reclaiming

	committing sync.Mutex // also held while the store is opened anew
	serial     uint64     // of the last commit
	witness    vfs.File
	failed     *failedCommit

	mu      sync.RWMutex
	current *opening // nil once the store is closed; changed only with committing held too
}

func newDisk(dir string, options Options) *disk {
	options = Options{cmp.Or(options.Cache, 16<<20), cmp.Or(options.Buffer, 16<<20), cmp.Or(options.Logger, slog.Default()), cmp.Or(options.fs, vfs.Default)}
	d := &disk{folder: folder{options.fs, dir, folderOf(dir)}, options: options, tripped: make(chan struct{}, 1)}
	d.reclaiming.asked = make(chan struct{}, 1)
	return d
}

// Open opens the store in a data directory, making both if need be. It refuses one that is in use, is of a
// later format, or has lost commits. On a full disk it opens for reading, and takes commits once it can.
func Open(dir string, options Options) (store.Store, error) {
	d := newDisk(dir, options)
	if err := d.open(); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *disk) open() (err error) {
	if d.lock, err = d.folder.lock(); err != nil {
		return err
	}
	if err = d.checkNoCopy(); err == nil {
		d.identity, err = d.identify()
	}
	if err == nil {
		err = d.reopen()
	}
	if err != nil {
		return errors.Join(err, d.lock.Close())
	}
	var ctx context.Context
	ctx, d.stop = context.WithCancel(context.Background())
	d.background.Go(func() { d.mend(ctx) })
	d.background.Go(func() { d.reclaim(ctx) })
	return nil
}

func (d *disk) Commit(writes []core.Write) error {
	d.committing.Lock()
	defer d.committing.Unlock()
	o := d.current
	if o == nil {
		return core.ErrClosed
	}
	if err := o.fence.fault(); err != nil || len(writes) == 0 {
		return d.explainWriting(err)
	}
	if err := d.apply(o, d.serial+1, writes); err != nil {
		d.failed = newFailedCommit(writes)
		return d.explainWriting(err)
	}
	d.serial++
	d.testify()
	safe := o.db.NewSnapshot()
	d.mu.Lock()
	o.safe, safe = safe, o.safe
	d.mu.Unlock()
	_ = safe.Close() // never fails
	return nil
}

func (d *disk) explainWriting(fault error) error {
	if fault == nil {
		return nil
	}
	return core.Errorf(core.CodeUnavailable, "the store in %s cannot be written, and is being opened anew: %w", d.dir, fault)
}

// apply writes and syncs one numbered commit. An error leaves the fence tripped.
func (d *disk) apply(o *opening, serial uint64, writes []core.Write) error {
	const recordOverhead, marksSize = 12, 128
	size := marksSize
	for _, w := range writes {
		size += len(w.Key) + len(w.Value) + recordOverhead
	}
	err := o.guard(func() error {
		// A batch that is not indexed takes every write.
		batch := o.db.NewBatchWithSize(size)
		if serial > 1 {
			_ = batch.Delete(d.mark(serial-1), nil)
		} else {
			_ = batch.Set(d.mark(0), nil, nil)
		}
		_ = batch.Set(d.mark(serial), nil, nil)
		var key []byte
		for _, w := range writes {
			if key = append(append(key[:0], dataSpace...), w.Key...); w.Delete {
				_ = batch.Delete(key, nil)
			} else {
				_ = batch.Set(key, w.Value, nil)
			}
		}
		return errors.Join(batch.Commit(pebble.Sync), batch.Close())
	})
	if err != nil {
		o.fence.trip(err)
	}
	return o.fence.fault()
}

// testify notes the last commit in the witness file. If that fails, the commit is safe all the same.
func (d *disk) testify() {
	if d.witness == nil {
		file, err := d.fs.OpenReadWrite(d.file(witnessFile), vfs.WriteCategoryUnspecified)
		if err != nil {
			return
		}
		d.witness = file
		_ = syncDir(d.fs, d.path)
	}
	_, _ = d.witness.WriteAt(d.mark(d.serial), 0)
}

func (d *disk) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return d.Range(prefix, store.PrefixEnd(prefix), visit)
}

func bounds(from, to []byte) (lower, upper []byte) {
	lower, upper = append([]byte(dataSpace), from...), append([]byte(dataSpace), to...)
	if to == nil {
		upper = store.PrefixEnd(upper)
	}
	return lower, upper
}

func (d *disk) Range(from, to []byte, visit func(key, value []byte) error) error {
	lower, upper := bounds(from, to)
	if string(upper) < string(lower) {
		upper = lower
	}
	d.mu.RLock()
	o := d.current
	if o == nil {
		d.mu.RUnlock()
		return core.ErrClosed
	}
	o.users.Add(1)
	defer o.users.Done()
	iter, err := o.safe.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	d.mu.RUnlock()
	if err != nil {
		return d.explainReading(err)
	}
	defer iter.Close()
	for ok := iter.First(); ok; ok = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return d.explainReading(err)
		}
		if err := visit(iter.Key()[len(dataSpace):], value); err != nil {
			return err
		}
	}
	return d.explainReading(iter.Error())
}

// use returns the current opening, if there is one. The caller must then call its users.Done.
func (d *disk) use() *opening {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.current != nil {
		d.current.users.Add(1)
	}
	return d.current
}

func (d *disk) Status() store.Status {
	status := store.Status{Epoch: d.epoch, Place: d.dir, Dir: d.dir, Bytes: d.reclaiming.size.Load(), Free: math.MaxInt64}
	if usage, err := d.fs.GetDiskUsage(d.path); err == nil {
		status.Free = int64(min(usage.AvailBytes, math.MaxInt64))
	}
	if damage := d.damage.Load(); damage != nil {
		status.Fault = *damage
	}
	if o := d.use(); o != nil {
		status.Fault = cmp.Or(d.explainWriting(o.fence.fault()), status.Fault)
		o.users.Done()
	}
	return status
}

func (d *disk) Close() error {
	d.stop()
	d.committing.Lock()
	d.mu.Lock()
	o := d.current
	d.current = nil
	d.mu.Unlock()
	d.committing.Unlock()
	if o == nil {
		return nil
	}
	o.close()
	d.background.Wait()
	if d.witness != nil {
		_, _ = d.witness.Sync(), d.witness.Close()
	}
	return d.lock.Close()
}

package pebblestore

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/espalier-pubsub/espalier/core"
)

// opening is one run of Pebble on the folder.
type opening struct {
	db    *pebble.DB
	fence *fence
	// safe is what readers see, because Pebble shows a batch before its sync. It is guarded by disk.mu.
	safe  *pebble.Snapshot
	users sync.WaitGroup
}

func (d *disk) openPebble(adjust func(*pebble.Options)) (*opening, error) {
	o := &opening{fence: newFence(d.folder, func() { signal(d.tripped) })}
	options := &pebble.Options{
		FS:                 o.fence,
		FormatMajorVersion: pebble.FormatValueSeparation,         // named, so that a later Pebble does not change the format
		CacheSize:          d.options.Cache + 2*d.options.Buffer, // memtables are charged to the cache
		MemTableSize:       uint64(d.options.Buffer),
		// Compactions stop when the fence trips, and a commit must not be left waiting for them.
		L0StopWritesThreshold: 1000,
		Logger:                pebbleLogger{d, o.fence},
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				if o.fence.fault() == nil { // or else its successor may have deleted the file
					d.noteDamage(info.Path, info.Details)
				}
			},
			BackgroundError: func(err error) {
				if o.fence.fault() == nil && !pebble.IsCorruptionError(err) { // those have been logged
					d.options.Logger.Warn("the store's housekeeping failed", "error", err)
				}
			},
		},
	}
	adjust(options)
	err := o.guard(func() (err error) { o.db, err = pebble.Open(d.path, options); return err })
	if err != nil {
		return nil, err
	}
	o.fence.opened.Store(true)
	return o, nil
}

// guard turns a panic of Pebble's into a fault.
func (o *opening) guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the engine panicked: %v", cause)
			o.fence.trip(err)
		}
	}()
	return call()
}

// closePatience is how long a Pebble that has failed may take to close: after a panic it may hold its own locks.
const closePatience = 5 * time.Second

// close waits for the readers. Afterwards the opening cannot touch the disk.
func (o *opening) close() {
	close(o.fence.released)
	o.users.Wait()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = o.guard(func() error { // all that was acknowledged is synced already
			if o.safe != nil {
				_ = o.safe.Close()
			}
			return o.db.Close()
		})
	}()
	var patience <-chan time.Time
	if o.fence.fault() != nil {
		patience = time.After(closePatience)
	}
	select {
	case <-closed:
	case <-patience:
	}
}

type pebbleLogger struct {
	*disk
	fence *fence
}

func (pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.options.Logger.Warn("the store's engine reports an error", "error", fmt.Sprintf(format, args...))
}

// Fatalf returns, which is harmless once Pebble is fenced off from the disk.
func (l pebbleLogger) Fatalf(format string, args ...any) { l.fence.trip(fmt.Errorf(format, args...)) }

func (d *disk) noteDamage(file string, cause error) {
	if err := d.damaged(file, firstLine(cause)); d.damage.Swap(&err) == nil {
		d.options.Logger.Error("damage found", "error", err)
	}
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func (d *disk) explainReading(err error) error {
	switch damage := d.damage.Load(); {
	case err == nil:
		return nil
	case pebble.IsCorruptionError(err) && damage != nil:
		return *damage
	case pebble.IsCorruptionError(err):
		return d.damaged(d.path, firstLine(err))
	}
	return core.Errorf(core.CodeUnavailable, "the store in %s cannot be read: %w", d.dir, err)
}

// explainOpening takes for damage whatever the system did not cause, since Pebble marks only some of it.
func (d *disk) explainOpening(err error) error {
	var errno syscall.Errno
	switch {
	case errors.As(err, &errno) && !errors.Is(err, fs.ErrNotExist), d.damage.Load() != nil && pebble.IsCorruptionError(err):
		return d.explainReading(err)
	case strings.Contains(err.Error(), "WAL"):
		return d.damaged(d.file("*.log"), firstLine(err))
	}
	return d.damaged(d.newest("MANIFEST-", "")+" or a file that it lists", firstLine(err))
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

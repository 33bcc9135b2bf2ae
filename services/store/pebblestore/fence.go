package pebblestore

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fence stands between one opening of Pebble and the disk. At the first write that fails it trips: the disk
// is left as a power cut would leave it, and Pebble goes on in memory, still able to serve readers. Only
// failures to write tables reach Pebble, since those are the ones that it survives.
type fence struct {
	vfs.FS
	overlay *vfs.MemFS // has the files that were made after the trip
	onTrip  func()

	writing  sync.RWMutex // shared by the changes that are on their way to the disk
	cause    atomic.Pointer[error]
	opened   atomic.Bool // Pebble waits for its compactions while it opens, so until then none may be held
	released chan struct{}
}

func newFence(f folder, onTrip func()) *fence {
	overlay := vfs.NewMem()
	_ = overlay.MkdirAll(f.path, 0o700) // cannot fail in an empty one
	return &fence{FS: f.fs, overlay: overlay, onTrip: onTrip, released: make(chan struct{})}
}

func (f *fence) trip(cause error) {
	if f.cause.CompareAndSwap(nil, &cause) {
		f.onTrip()
	}
}

func (f *fence) fault() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// drain returns once a fence that has tripped has no change under way.
func (f *fence) drain() {
	f.writing.Lock()
	defer f.writing.Unlock()
}

// pass makes a change unless the fence has tripped. It returns why the change was not made.
func (f *fence) pass(change func() error) error {
	f.writing.RLock()
	defer f.writing.RUnlock()
	if err := f.fault(); err != nil {
		return err
	}
	err := change()
	if err != nil {
		f.trip(err)
	}
	return err
}

func (f *fence) create(name string, category vfs.DiskWriteCategory, onDisk func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	err := f.pass(func() (err error) { file, err = onDisk(); return err })
	switch {
	case err == nil:
		return &fencedFile{File: file, fence: f, name: name}, nil
	case category == "pebble-compaction":
		if f.opened.Load() {
			<-f.released // its output could fill the memory, and if it failed now it would start again at once
		}
		return nil, err
	}
	return f.overlay.Create(name, category)
}

func (f *fence) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, category, func() (vfs.File, error) {
		// A marker names the manifest just made. A power cut must not keep the one and lose the other.
		if strings.HasPrefix(f.PathBase(name), "marker.") {
			if err := syncDir(f.FS, f.PathDir(name)); err != nil {
				return nil, err
			}
		}
		return f.FS.Create(name, category)
	})
}

func (f *fence) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, category, func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

// OpenReadWrite is of use only to Pebble's remote storage, and would let it past the fence.
func (*fence) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, errors.ErrUnsupported
}

func (f *fence) holder(name string) vfs.FS {
	if _, err := f.overlay.Stat(name); err == nil && f.fault() != nil {
		return f.overlay
	}
	return f.FS
}

func (f *fence) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	// Pebble's note of its last options has no checksum, and our format number says all that it would.
	if strings.HasPrefix(f.PathBase(name), "OPTIONS-") {
		return vfs.NewMemFile(nil), nil
	}
	return f.holder(name).Open(name, options...)
}

func (f *fence) Stat(name string) (vfs.FileInfo, error) { return f.holder(name).Stat(name) }

func (f *fence) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &fencedFile{File: dir, fence: f}, nil
}

func (f *fence) change(apply func(on vfs.FS) error) error {
	if f.pass(func() error { return apply(f.FS) }) != nil {
		_ = apply(f.overlay) // fails if the file is on the disk, which must stay as it is
	}
	return nil
}

func (f *fence) Rename(old, name string) error {
	return f.change(func(on vfs.FS) error { return on.Rename(old, name) })
}

func (f *fence) Link(old, name string) error {
	return f.change(func(on vfs.FS) error { return on.Link(old, name) })
}

func (f *fence) RemoveAll(name string) error {
	return f.change(func(on vfs.FS) error { return on.RemoveAll(name) })
}

func (f *fence) Remove(name string) error {
	return f.change(func(on vfs.FS) error {
		if err := on.Remove(name); !isAbsent(err) {
			return err
		}
		return nil
	})
}

// MkdirAll has nothing to do: the folder is made before it is locked.
func (*fence) MkdirAll(string, os.FileMode) error { return nil }

// Lock has nothing to do: the store holds the lock from one opening to the next.
func (*fence) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *fence) Unwrap() vfs.FS { return f.FS }

type fencedFile struct {
	vfs.File
	fence  *fence
	name   string // empty for a folder
	synced atomic.Bool
}

// pass deletes a file that fails before anything can depend on it. Each attempt to reopen on a full disk
// would otherwise leave one behind, and eat what space is freed.
func (f *fencedFile) pass(change func() error) error {
	table := strings.HasSuffix(f.name, ".sst")
	err := f.fence.pass(func() error {
		err := change()
		if err != nil && f.name != "" && (table || !f.synced.Load()) {
			_ = f.fence.FS.Remove(f.name)
		}
		return err
	})
	if table {
		return err
	}
	return nil
}

func (f *fencedFile) sync(how func() error) error {
	return f.pass(func() error {
		err := how()
		if err == nil {
			f.synced.Store(true)
		}
		return err
	})
}

func (f *fencedFile) Write(p []byte) (int, error) {
	if err := f.pass(func() error { _, err := f.File.Write(p); return err }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *fencedFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.pass(func() error { _, err := f.File.WriteAt(p, offset); return err }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *fencedFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *fencedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *fencedFile) SyncTo(length int64) (full bool, err error) {
	err = f.pass(func() (err error) { full, err = f.File.SyncTo(length); return err })
	return full, err
}

// Preallocate is only advice, which some file systems refuse.
func (f *fencedFile) Preallocate(offset, length int64) error {
	return f.pass(func() error { _ = f.File.Preallocate(offset, length); return nil })
}

func (f *fencedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fence.trip(err)
	}
	return nil
}

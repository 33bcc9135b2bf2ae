package pebblestore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// format counts changes to anything in the folder that an earlier version could not read.
const format = 1

var errLaterFormat = errors.New("use a later one")

// Our files, beside Pebble's.
const (
	lockFile     = "LOCK"
	identityFile = "FORMAT"
	draftFile    = "FORMAT.new"
	witnessFile  = "COMMITS"
)

// folder holds the files of one store.
type folder struct {
	fs        vfs.FS
	dir, path string // the data directory, and the folder in it
}

func (f folder) file(name string) string { return filepath.Join(f.path, name) }

func (f folder) damaged(file, what string) error {
	return core.Errorf(store.CodeDamaged, "the store is damaged: %s: %s. Restore a backup, or run `espalier salvage --data %s`, "+
		"which keeps what can be read and leaves gap notices", file, what, f.dir)
}

// make syncs each folder that it adds, or a power cut could take the whole store with it.
func (f folder) make(path string) error {
	if _, err := f.fs.Stat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := f.make(filepath.Dir(path)); err != nil {
		return err
	}
	if err := f.fs.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncDir(f.fs, filepath.Dir(path))
}

func syncDir(on vfs.FS, path string) error {
	dir, err := on.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f folder) lock() (io.Closer, error) {
	if err := f.make(f.path); err != nil {
		return nil, core.Errorf(core.CodeUnavailable, "the data directory %s cannot be made: %w", f.dir, err)
	}
	lock, err := f.fs.Lock(f.file(lockFile))
	var creating *fs.PathError
	switch {
	case errors.As(err, &creating) || errors.Is(err, syscall.ENOSPC):
		return nil, core.Errorf(core.CodeUnavailable, "the data directory %s cannot be written: %w", f.dir, err)
	case err != nil:
		return nil, core.Errorf(core.CodeInUse, "the data directory %s is in use by another Espalier: stop that one, or choose another directory (%w)", f.dir, err)
	}
	return lock, nil
}

func (f folder) read(name string, limit int64) ([]byte, error) {
	file, err := f.fs.Open(f.file(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// identity is what the file FORMAT says. Every format begins with the same title and its number.
type identity struct {
	epoch string
	salt  string // never shown, so that no event can pass for the mark of a commit
}

const (
	identityTitle  = "espalier store, format %d\n"
	identityLayout = identityTitle + "epoch %s\nsalt %s\n"
)

func (id identity) text() string {
	text := fmt.Sprintf(identityLayout, format, id.epoch, id.salt)
	return fmt.Sprintf("%scheck %08x\n", text, crc32.ChecksumIEEE([]byte(text)))
}

// identify reads the folder's identity, or gives it one if it is empty.
func (f folder) identify() (id identity, err error) {
	text, err := f.read(identityFile, 1024)
	if errors.Is(err, fs.ErrNotExist) {
		return f.found()
	}
	if err != nil {
		return id, err
	}
	var written int
	_, _ = fmt.Sscanf(string(text), identityLayout, &written, &id.epoch, &id.salt) // the comparison below judges it
	if written > format {
		return id, core.Errorf(store.CodeFormat, "the data directory %s has format %d, and this version of Espalier reads up to format %d: %w",
			f.dir, written, format, errLaterFormat)
	}
	if id.text() != string(text) {
		return id, f.damaged(f.file(identityFile), "its checksum does not match")
	}
	return id, nil
}

func (f folder) isUnused() (bool, error) {
	names, err := f.fs.List(f.path)
	return !slices.ContainsFunc(names, func(name string) bool { return name != lockFile && name != draftFile }), err
}

func (f folder) found() (identity, error) {
	id := identity{rand.Text(), rand.Text()[:12]}
	if unused, err := f.isUnused(); err != nil {
		return id, err
	} else if !unused {
		return id, core.Errorf(store.CodeFormat, "%s holds files but no %s: it is not a store of Espalier, or is one that needs `espalier salvage`", f.path, identityFile)
	}
	file, err := f.fs.Create(f.file(draftFile), vfs.WriteCategoryUnspecified)
	if err != nil {
		return id, err
	}
	_, err = file.Write([]byte(id.text()))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return id, err
	}
	if err := f.fs.Rename(f.file(draftFile), f.file(identityFile)); err != nil {
		return id, err
	}
	return id, syncDir(f.fs, f.path)
}

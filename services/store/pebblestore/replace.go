package pebblestore

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Restore makes the store of a data directory from what [store.Backup] wrote. The directory must have no
// store yet, and has none after an error.
func Restore(dir string, backup io.Reader, options Options) error {
	d := newDisk(dir, options)
	lock, err := d.folder.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if unused, err := d.isUnused(); err != nil {
		return err
	} else if !unused {
		return core.Errorf(core.CodeConflict, "the data directory %s has a store already: restore into another, or move %s away", dir, d.path)
	}
	return d.replace(func(fresh store.Store) error { return store.Restore(fresh, backup) }, func() error { return d.fs.RemoveAll(d.path) })
}

// replace fills a new store beside the folder, has the folder cleared away, and gives the new one its name.
func (d *disk) replace(fill func(store.Store) error, clearAway func() error) error {
	fresh := newDisk(d.dir, d.options)
	fresh.path = d.path + ".new"
	if err := d.fs.RemoveAll(fresh.path); err != nil {
		return err
	}
	err := fresh.open()
	if err == nil {
		err = errors.Join(fill(fresh), fresh.Close())
	}
	if err == nil {
		err = clearAway()
	}
	if err != nil {
		return errors.Join(err, d.fs.RemoveAll(fresh.path))
	}
	if err := d.fs.Rename(fresh.path, d.path); err != nil {
		return err
	}
	return syncDir(d.fs, filepath.Dir(d.path))
}

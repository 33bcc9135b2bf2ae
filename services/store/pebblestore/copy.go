package pebblestore

import (
	"errors"
	"io"
	"path/filepath"
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// A copy has a folder of its own, so that nothing takes it for the directory's store before it is promoted.
// Its replacement is filled in a second folder, and gets a third name once it is whole.
const copyFolder, wholeFolder = "standby", "standby.next"

// Copy is a standby's copy of another store, in a data directory that has no store of its own. One goroutine at
// a time may use it.
type Copy struct {
	own     *disk // never opened
	lock    io.Closer
	current store.Store
}

// Holds reports whether a data directory has a store, and whether it has a [Copy].
func Holds(dir string, options Options) (hasStore, hasCopy bool) {
	d := newDisk(dir, options)
	unused, _ := d.isUnused() // opening it will say why it cannot be listed
	return !unused, d.hasCopy()
}

func (f folder) hasCopy() bool { return f.has(copyFolder) || f.has(wholeFolder) }

func (f folder) has(name string) bool {
	_, err := f.fs.Stat(filepath.Join(f.dir, name))
	return err == nil
}

// checkNoCopy keeps an empty store from being made where a standby's data is.
func (f folder) checkNoCopy() error {
	if unused, _ := f.isUnused(); f.path != folderOf(f.dir) || !unused || !f.hasCopy() {
		return nil
	}
	return core.Errorf(core.CodeConflict, "the data directory %s holds a standby's copy: run it with the service \"standby\", "+
		"and make it master with `espalier admin promote`", f.dir)
}

// OpenCopy opens the copy in a data directory, or makes an empty one. A directory that has a store is refused.
func OpenCopy(dir string, options Options) (*Copy, error) {
	c := &Copy{own: newDisk(dir, options)}
	var err error
	if c.lock, err = c.own.folder.lock(); err != nil {
		return nil, err
	}
	unused, err := c.own.isUnused()
	if err == nil && !unused {
		err = core.Errorf(core.CodeConflict, "the data directory %s has a store of its own, so it cannot hold a standby's copy: "+
			"choose another, or move %s away", dir, c.own.path)
	}
	if err == nil {
		err = c.reopen()
	}
	if err != nil {
		return nil, errors.Join(err, c.lock.Close())
	}
	return c, nil
}

func (c *Copy) in(name string) *disk {
	d := newDisk(c.own.dir, c.own.options)
	d.path = filepath.Join(d.dir, name)
	return d
}

// reopen first puts a whole replacement in place, if there is one.
func (c *Copy) reopen() error {
	d := c.in(copyFolder)
	if d.has(wholeFolder) {
		if err := d.fs.RemoveAll(d.path); err != nil {
			return err
		}
		if err := d.move(c.in(wholeFolder).path, d.path); err != nil {
			return err
		}
	}
	if err := d.open(); err != nil {
		return err
	}
	c.current = d
	return nil
}

func (f folder) move(from, to string) error {
	if err := f.fs.Rename(from, to); err != nil {
		return err
	}
	return syncDir(f.fs, f.dir)
}

// Store returns the copy as it is now. [Copy.Replace] closes it.
func (c *Copy) Store() store.Store { return c.current }

// Replace makes the copy that of a backup. Whatever fails, and whenever the process ends, the directory has
// either the old copy or the new, whole.
func (c *Copy) Replace(backup io.Reader) error {
	if c.own.has(wholeFolder) { // the last replacement could not be put in place
		if err := errors.Join(c.current.Close(), c.reopen()); err != nil {
			return err
		}
	}
	if err := c.in(wholeFolder).replace(func(fresh store.Store) error { return store.Restore(fresh, backup) }, func() error { return nil }); err != nil {
		return err
	}
	return errors.Join(c.current.Close(), c.reopen())
}

// Promote closes the copy, and makes it the directory's store.
func (c *Copy) Promote() error {
	d := c.in(copyFolder)
	err := c.current.Close()
	if err == nil && d.has(wholeFolder) {
		err = core.Errorf(core.CodeUnavailable, "the copy in %s is half replaced: start the standby again", d.dir)
	}
	if err == nil {
		err = errors.Join(d.fs.RemoveAll(c.in(wholeFolder+".new").path), d.fs.RemoveAll(c.own.path))
	}
	if err == nil {
		err = d.move(d.path, c.own.path)
	}
	return errors.Join(err, c.Close())
}

// Close frees the directory. Closing again does nothing.
func (c *Copy) Close() error {
	if c.lock == nil {
		return nil
	}
	err := errors.Join(c.current.Close(), c.lock.Close())
	c.lock = nil
	return err
}

// SetAside makes a data directory a standby's, and moves its store into a new data directory inside it, which
// it returns.
func SetAside(dir string, options Options) (moved string, err error) {
	d := newDisk(dir, options)
	lock, err := d.folder.lock()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	for n := 1; moved == ""; n++ {
		if name := "former-" + strconv.Itoa(n); !d.has(name) {
			moved = filepath.Join(dir, name)
		}
	}
	// The copy's folder comes first, so that a crash never leaves what looks like a new directory.
	if err := errors.Join(d.make(moved), d.make(filepath.Join(dir, copyFolder))); err != nil {
		return "", err
	}
	if err := d.move(d.path, folderOf(moved)); err != nil {
		return "", err
	}
	return moved, syncDir(d.fs, moved)
}

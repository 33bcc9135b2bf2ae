// Package files writes files so that a crash leaves none half written.
package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Replace leaves the file as it was unless write succeeds and all of it is on the disk. Only its owner may
// read the new one.
func Replace(path string, write func(io.Writer) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name()) // it is gone after a success
	if err = write(partial); err == nil {
		err = partial.Sync()
	}
	if err = errors.Join(err, partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // not every system syncs a folder
		_ = folder.Close()
	}
	return nil
}

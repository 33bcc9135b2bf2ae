package pebblestore

import "github.com/cockroachdb/pebble/v2/vfs"

// On returns the options for a store on another file system.
func (o Options) On(fs vfs.FS) Options {
	o.fs = fs
	return o
}

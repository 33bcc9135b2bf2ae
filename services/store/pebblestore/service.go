// Package pebblestore is the store on disk, an embedded Pebble database.
//
// Pebble leaves three things to its user. It ends the process when a write to its log fails, so it writes
// through a fence that hides failures from it, and the store is then opened anew (fence.go, mend.go). It
// takes damage at the end of its log or manifest for a torn write, so commits are numbered and the count
// is checked before each opening (witness.go). And it gives space back only while writes go on (reclaim.go).
package pebblestore

import (
	"path/filepath"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Store is the service that keeps data in a directory or, if it is given none, in memory.
var Store = core.Service{
	Name:    "store",
	Doc:     "Keeps mailboxes and saved state on disk, synced before anything is acknowledged. Without a directory it keeps them in memory.",
	Example: `<service use="store" reserve="1GiB"/>`,
	Params: core.Params{
		core.String("dir").Doc("The data directory, relative to the configuration. It is made if need be."),
		core.Size("reserve").Default("256MiB").Doc("Publishes are refused when the disk has no more than this free."),
		core.Size("cache").Default("16MiB").Positive().Doc("Memory for what was last read from the disk."),
		store.MemoryParam,
	},
	Rules: core.Rules{Brings: []core.Component{store.Reserve}},
	New: func(s *core.Setup) (any, error) {
		dir, err := s.Path("dir")
		if err != nil {
			return nil, err
		} else if dir == "" {
			return store.ServeMemory(s), nil
		}
		options := Options{Cache: int64(s.Int("cache")), Logger: s.Logger()}
		return store.Serve(s, int64(s.Int("reserve")), "reserve", func() (store.Store, error) { return Open(dir, options) }), nil
	},
}

// folderOf leaves the rest of the data directory to others, since Pebble deletes files that look like its own.
func folderOf(dir string) string { return filepath.Join(dir, "store") }

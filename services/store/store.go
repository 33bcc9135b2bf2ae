// Package store is where a broker keeps what must last: the [Store] interface, an engine in memory, and
// backups. The engine on disk is in pebblestore, and the conformance suite for engines in storetest.
//
// Components write with [core.Tx.Put], under a prefix of their own such as "mailbox/", and read from the
// Store that [core.Find] gives them.
package store

import (
	"bytes"
	"errors"

	"github.com/espalier-pubsub/espalier/core"
)

// The codes of a store's errors.
const (
	CodeDamaged core.Code = "damaged"      // what was read is not what was written
	CodeFormat  core.Code = "store-format" // the data is from a later version, or is not ours
)

// Store is an ordered map of bytes with atomic commits. It is safe for concurrent use.
//
// Readers see a commit only once it is safe, and never one that failed. Each Scan or Range sees the store
// as it was at one moment; its visitor may use the store, and must copy the bytes that it keeps. Commit
// keeps none of its argument.
type Store interface {
	core.Ledger
	// Range visits the keys from one up to but not including another, in order. A nil end means no end.
	// It stops at the visitor's first error, and returns that.
	Range(from, to []byte, visit func(key, value []byte) error) error
	// Reclaim says that about so many bytes were deleted between two keys, so that an engine which deletes
	// lazily can give the space back. It does not wait for that.
	Reclaim(from, to []byte, bytes int64)
	// Status does not wait for commits.
	Status() Status
	// Close makes further calls fail with [core.ErrClosed].
	Close() error
}

// Status describes a store.
type Status struct {
	// Epoch stays the same for as long as the store holds every commit that it acknowledged. One that is
	// new, restored or salvaged has another.
	Epoch string
	Place string // the directory, or what else tells people where the data is
	Dir   string // the data directory, in which others may keep folders of their own; empty if there is none
	Bytes int64  // the space that it takes
	Free  int64  // the space that is left to it
	Fault error  // why commits fail at present, or else damage that has been found
}

// Get returns a copy of a key's value, and whether there is one.
func Get(s Store, key []byte) (value []byte, found bool, err error) {
	err = s.Range(key, append(bytes.Clone(key), 0), func(_, v []byte) error {
		value, found = bytes.Clone(v), true
		return nil
	})
	return value, found, err
}

// PrefixEnd returns the first key after all that have the prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(bytes.Clone(prefix[:i]), prefix[i]+1)
		}
	}
	return nil
}

var errFound = errors.New("found a key")

func isEmpty(s Store) (bool, error) {
	err := s.Range(nil, nil, func(_, _ []byte) error { return errFound })
	if errors.Is(err, errFound) {
		return false, nil
	}
	return err == nil, err
}

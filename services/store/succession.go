package store

import "github.com/espalier-pubsub/espalier/core"

var successionKey = []byte("store/succeeds")

// Succession returns the write by which a copy says that it holds all commits of the store with that epoch up to
// some moment, and takes its place. Unlike a restored store it needs no repair, though later commits are lost.
func Succession(s Store, epoch string) core.Write {
	return core.Write{Key: successionKey, Value: []byte(s.Status().Epoch + " " + epoch)}
}

// Succeeds reports whether the store took the place of the one with that epoch, by a [Succession]. A store that
// was restored from it did not.
func Succeeds(s Store, epoch string) (bool, error) {
	value, _, err := Get(s, successionKey)
	return string(value) == string(Succession(s, epoch).Value), err
}

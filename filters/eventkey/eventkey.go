// Package eventkey tells events apart by some of their attributes, for filters that remember something about
// each kind of event.
package eventkey

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Key is a digest of an event's values. Its size is fixed, so that a bound on keys is a bound on memory.
type Key [16]byte

// Reader makes keys. It is not safe for concurrent use.
type Reader struct {
	names  []string
	buffer []byte
}

// envelopeNames may be empty: having no principal or publisher is a value like any other.
var envelopeNames = []string{"@principal", "@publisher"}

// By returns a reader of the attributes that a parameter lists with spaces between them. Besides the names
// that [core.Event.Any] knows, @principal is who the broker found the publisher to be.
func By(a *core.Args, param string) (*Reader, error) {
	names := strings.Fields(a.String(param))
	if strings.Contains(a.String(param), ",") {
		return nil, a.Errorf(param, "the names in %s are separated by spaces, not commas", core.Quote(param))
	}
	if a.Has(param) && len(names) == 0 {
		return nil, a.Errorf(param, "%s names no attribute", core.Quote(param))
	}
	return &Reader{names: names}, nil
}

// Named returns a reader of the attributes, whose names are as for [By].
func Named(names ...string) *Reader { return &Reader{names: names} }

// Of returns the event's key, and whether the event has every one of the attributes.
func (r *Reader) Of(e *core.Event) (key Key, complete bool) {
	if len(r.names) == 0 {
		return key, true
	}
	text, complete := r.buffer[:0], true
	for _, name := range r.names {
		start := len(text)
		if name == "@principal" {
			text = core.StringValue(e.Origin().Principal.Name).AppendKey(text)
		} else {
			e.Any(name, func(v core.Value) bool {
				text = exact(v).AppendKey(text)
				return false
			})
		}
		complete = complete && (len(text) > start || slices.Contains(envelopeNames, name))
		text = binary.BigEndian.AppendUint32(text, uint32(len(text)-start))
	}
	const largestKept = 4096
	if cap(text) <= largestKept {
		r.buffer = text
	}
	digest := sha256.Sum256(text)
	return Key(digest[:len(key)]), complete
}

// exact keeps untyped text from counting as a float that is written differently. Otherwise two long serial
// numbers, or the versions 1.1 and 1.10, would have one key.
func exact(v core.Value) core.Value {
	if v.Type() != core.TypeUntyped {
		return v
	}
	_, isInt := v.Int()
	if f, isNumber := v.Float(); isNumber && !isInt && core.FloatValue(f).String() != v.String() {
		return core.StringValue(v.String())
	}
	return v
}

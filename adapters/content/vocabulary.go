package content

import (
	"math/bits"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// vocabulary is what the leaves ask about, and so all that is worth reading in an event.
type vocabulary struct {
	attributes map[string]*attribute
	envelope   []*attribute // those that a walk over an event's fields may miss
	serial     uint64       // of the newest attribute or family
}

// attribute is a name that some leaf has a demand on.
type attribute struct {
	name     string
	serial   uint64
	uses     int
	ranges   int // how many of the uses are ranges
	families [kinds]*family
	extent   extent // in the event that is being matched
}

// kind says which tokens a value yields.
type kind uint8

const (
	wholeValue kind = iota
	prefixes
	suffixes
	pieces
	presence
	kinds
)

// family is the tokens of one kind on one attribute.
type family struct {
	kind    kind
	serial  uint64
	uses    int
	lengths []lengthInUse     // of the prefixes, suffixes or pieces, ascending
	pieces  map[string]*piece // a text has too many pieces to yield any but these
	lowest  []token           // the lowest few ever demanded, ascending, from which variety is estimated
}

type lengthInUse struct{ length, uses int }

type piece struct {
	uses    int
	foundIn uint64 // the last reading that yielded it
}

func (v *vocabulary) attribute(name string) *attribute {
	a := v.attributes[name]
	if a == nil {
		v.serial++
		a = &attribute{name: name, serial: v.serial}
		v.attributes[name] = a
		if core.MayNameEnvelope(name) {
			v.envelope = append(v.envelope, a)
		}
	}
	return a
}

func (v *vocabulary) family(a *attribute, k kind) *family {
	if a.families[k] == nil {
		v.serial++
		a.families[k] = &family{kind: k, serial: v.serial}
	}
	return a.families[k]
}

func (d *demand) retain() {
	d.attribute.uses++
	if d.family == nil {
		d.attribute.ranges++
		return
	}
	d.family.count(d.part, +1)
	for _, t := range d.tokens {
		d.family.sample(t)
	}
}

func (v *vocabulary) release(d *demand) {
	a := d.attribute
	if d.family == nil {
		a.ranges--
	} else if d.family.count(d.part, -1); d.family.uses == 0 {
		a.families[d.family.kind] = nil
	}
	if a.uses--; a.uses > 0 {
		return
	}
	delete(v.attributes, a.name)
	if core.MayNameEnvelope(a.name) {
		v.envelope = slices.DeleteFunc(v.envelope, func(other *attribute) bool { return other == a })
	}
}

// count notes one demand more or less, with the text that it looks for.
func (f *family) count(part string, change int) {
	f.uses += change
	i, known := slices.BinarySearchFunc(f.lengths, len(part), func(l lengthInUse, length int) int { return l.length - length })
	if !known {
		f.lengths = slices.Insert(f.lengths, i, lengthInUse{length: len(part)})
	}
	if f.lengths[i].uses += change; f.lengths[i].uses == 0 {
		f.lengths = slices.Delete(f.lengths, i, i+1)
	}
	if f.kind != pieces {
		return
	}
	if f.pieces == nil {
		f.pieces = map[string]*piece{}
	}
	if f.pieces[part] == nil {
		f.pieces[part] = new(piece)
	}
	if f.pieces[part].uses += change; f.pieces[part].uses == 0 {
		delete(f.pieces, part)
	}
}

const samples = 8

func (f *family) sample(t token) {
	if i, known := slices.BinarySearch(f.lowest, t); !known && i < samples {
		f.lowest = slices.Insert(f.lowest[:min(len(f.lowest), samples-1)], i, t)
	}
}

// variety estimates log2 of the number of different tokens demanded: the more there are, the lower the lowest.
// It is coarse, so that leaves with like demands keep taking them in the same order and share their branches.
func (f *family) variety() int {
	if len(f.lowest) < samples {
		return bits.Len(uint(len(f.lowest)))
	}
	return bits.Len(samples) + bits.LeadingZeros64(uint64(f.lowest[samples-1]))
}

package content

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// reading is one event in the terms of the vocabulary.
type reading struct {
	serial uint64
	tokens []token
	marks  [1 << markBits / 64]uint64
	ranged []*attribute // those that have an extent
	name   []byte       // of the nested attribute that is being read
}

func (r *reading) has(m mark) bool { return r.marks[m/64%mark(len(r.marks))]&(1<<(m%64)) != 0 }

func (r *reading) read(e *core.Event, v *vocabulary) {
	r.serial++
	for i := range e.Fields {
		if f := &e.Fields[i]; f.Value.Present() {
			r.scalar(v.attributes[f.Name], f.Value)
		} else {
			r.name = append(r.name[:0], f.Name...)
			r.nested(f.Value, v)
		}
	}
	for _, a := range v.envelope {
		e.Any(a.name, func(value core.Value) bool { r.scalar(a, value); return false })
	}
	// A token that came twice would lead down its branch twice, and again at every level.
	mayRepeat := false
	for _, t := range r.tokens {
		m := t.mark()
		mayRepeat = mayRepeat || r.has(m)
		r.marks[m/64] |= 1 << (m % 64)
	}
	if r.marks[0] |= 1; mayRepeat || len(r.tokens) > fewTokens {
		r.tokens = sortedSet(r.tokens)
	}
}

// nested is [core.Event.Walk] without a new string for each name.
func (r *reading) nested(value core.Value, v *vocabulary) {
	if value.Present() {
		r.scalar(v.attributes[string(r.name)], value)
		return
	}
	for _, item := range value.Items() {
		r.nested(item, v)
	}
	outer := len(r.name)
	for _, f := range value.Fields() {
		r.name = append(append(r.name, '.'), f.Name...)
		r.nested(f.Value, v)
		r.name = r.name[:outer]
	}
}

func (r *reading) scalar(a *attribute, v core.Value) {
	if a == nil {
		return
	}
	if a.ranges > 0 {
		wasEmpty := a.extent.empty()
		if a.extent.include(v); wasEmpty && !a.extent.empty() {
			r.ranged = append(r.ranged, a)
		}
	}
	if f := a.families[wholeValue]; f != nil {
		r.tokens = f.appendValueTokens(r.tokens, v)
	}
	if f := a.families[presence]; f != nil {
		r.tokens = append(r.tokens, f.textToken(""))
	}
	text, isText := v.Text()
	if !isText {
		return
	}
	for _, f := range a.families[prefixes : suffixes+1] {
		if f != nil {
			r.ends(f, text)
		}
	}
	if f := a.families[pieces]; f != nil {
		r.pieces(f, text)
	}
}

func (r *reading) ends(f *family, text string) {
	for _, l := range f.lengths {
		switch {
		case l.length > len(text):
			return
		case f.kind == prefixes:
			r.tokens = append(r.tokens, f.textToken(text[:l.length]))
		default:
			r.tokens = append(r.tokens, f.textToken(text[len(text)-l.length:]))
		}
	}
}

func (r *reading) pieces(f *family, text string) {
	const mostSearched = 32 // one search of a text costs far less than a look-up at each of its bytes
	yield := func(part string, p *piece) {
		if p != nil && p.foundIn != r.serial {
			p.foundIn, r.tokens = r.serial, append(r.tokens, f.textToken(part))
		}
	}
	if len(f.pieces) <= mostSearched {
		for part, p := range f.pieces {
			if strings.Contains(text, part) {
				yield(part, p)
			}
		}
		return
	}
	for _, l := range f.lengths {
		for end := l.length; end <= len(text); end++ {
			yield(text[end-l.length:end], f.pieces[text[end-l.length:end]])
		}
	}
}

// clear readies r for the next event, and lets go of this one's text.
func (r *reading) clear() {
	for _, t := range r.tokens {
		r.marks[t.mark()/64] = 0
	}
	for _, a := range r.ranged {
		a.extent = extent{}
	}
	clear(r.ranged)
	r.marks[0], r.tokens, r.ranged = 0, r.tokens[:0], r.ranged[:0]
}

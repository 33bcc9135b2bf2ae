package core

import (
	"encoding/binary"
	"hash/fnv"
	"reflect"
	"slices"
)

// shape is the same for trees that read saved state alike: those whose plug-ins have the same revisions, and
// whose tables hold types of the same structure. Names of types and fields do not count, as none is saved.
func (s *Subscription) shape() uint64 {
	var text []byte
	for _, c := range s.uses.choices() {
		if c.Kind.OwnsTag() && c.Rules.Revision != "" {
			text = appendText(text, c.Rules.Revision)
		}
	}
	for _, t := range s.store.tables {
		text = appendStructure(append(text, ';'), t.valueType, []reflect.Type{valueType, matchType, eventType, timeType})
	}
	hash := fnv.New64a()
	_, _ = hash.Write(text)
	return hash.Sum64()
}

// appendStructure writes the types that are known, which include those round t, as their numbers.
func appendStructure(dst []byte, t reflect.Type, known []reflect.Type) []byte {
	if i := slices.Index(known, t); i >= 0 {
		return binary.AppendUvarint(append(dst, '#'), uint64(i))
	}
	if dst = appendText(dst, t.Kind().String()); t.Kind() == reflect.Array {
		dst = binary.AppendUvarint(dst, uint64(t.Len()))
	}
	for _, part := range partsOf(t) {
		dst = appendStructure(dst, part, append(known, t))
	}
	return append(dst, ')')
}

func partsOf(t reflect.Type) (inner []reflect.Type) {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			inner = append(inner, field.Type)
		}
	case reflect.Map:
		inner = []reflect.Type{t.Key(), t.Elem()}
	case reflect.Slice, reflect.Array, reflect.Pointer:
		inner = []reflect.Type{t.Elem()}
	}
	return inner
}

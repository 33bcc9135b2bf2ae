package core

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

func (v Value) isNumber() bool { return v.reads == TypeInt || v.reads == TypeFloat }

// Compare orders v against w: -1, 0 or +1. It reports false when they have no order, because the types
// differ, one is not a scalar, or one is NaN. Ints and floats compare exactly, by value.
func (v Value) Compare(w Value) (order int, ok bool) {
	switch {
	case v.reads == TypeInt && w.reads == TypeInt:
		return cmp.Compare(int64(v.bits), int64(w.bits)), true
	case v.isNumber() && w.isNumber():
		return compareWithFloat(v, w)
	case v.reads == TypeBool && w.reads == TypeBool:
		return cmp.Compare(v.bits, w.bits), true
	case v.typ == TypeBytes && w.typ == TypeBytes:
		return strings.Compare(v.raw(), w.raw()), true
	}
	a, aIsText := v.Text()
	b, bIsText := w.Text()
	if !aIsText || !bIsText {
		return 0, false
	}
	return strings.Compare(a, b), true
}

func compareWithFloat(v, w Value) (int, bool) {
	a, _ := v.Float()
	b, _ := w.Float()
	switch {
	case math.IsNaN(a) || math.IsNaN(b):
		return 0, false
	case a != b || v.reads == w.reads:
		return cmp.Compare(a, b), true
	case v.reads == TypeInt:
		return compareRounded(int64(v.bits), b), true
	}
	return -compareRounded(int64(w.bits), a), true
}

// compareRounded orders n against the float that it rounds to.
func compareRounded(n int64, rounded float64) int {
	if rounded >= 1<<63 {
		return -1
	}
	return cmp.Compare(n, int64(rounded))
}

// Equal reports whether v and w compare as equal, or are both absent.
func (v Value) Equal(w Value) bool {
	switch {
	case v.typ == TypeAbsent && w.typ == TypeAbsent:
		return true
	case v.typ == TypeString && (w.typ == TypeString || w.typ == TypeUntyped):
		return v.raw() == w.raw()
	}
	order, ok := v.Compare(w)
	return ok && order == 0
}

// Identical reports whether v and w have the same type and content, nested values included.
func (v Value) Identical(w Value) bool {
	if v.typ != w.typ {
		return false
	}
	switch v.typ {
	case TypeString, TypeUntyped, TypeBytes:
		return v.raw() == w.raw()
	case TypeRecord:
		return identicalFields(v.Fields(), w.Fields())
	case TypeList:
		return slices.EqualFunc(v.Items(), w.Items(), Value.Identical)
	}
	return v.bits == w.bits
}

func identicalFields(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(f, g Field) bool { return f.Name == g.Name && f.Value.Identical(g.Value) })
}

// AppendKey appends bytes that are the same for equal scalars, such as 30, 30.0 and untyped "30", for
// use as a map key. Untyped text counts as the number or bool that it reads as, or else as a string.
func (v Value) AppendKey(dst []byte) []byte {
	typ, bits := v.reads, v.bits
	if f := math.Float64frombits(bits); typ == TypeFloat && f == math.Trunc(f) && f >= -1<<63 && f < 1<<63 {
		typ, bits = TypeInt, uint64(int64(f))
	}
	switch {
	case typ != TypeAbsent:
		return binary.BigEndian.AppendUint64(append(dst, byte(typ)), bits)
	case v.typ == TypeBytes:
		return appendText(append(dst, byte(TypeBytes)), v.raw())
	case v.Present():
		return appendText(append(dst, byte(TypeString)), v.raw())
	}
	return append(dst, byte(TypeAbsent))
}

//go:build wasm

package guest

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
)

// Type says what a [Value] holds.
type Type uint8

// The types. Untyped text, as from CSV, also reads as the number or bool that it spells.
const (
	TypeAbsent Type = iota
	TypeString
	TypeInt
	TypeFloat
	TypeBool
	TypeBytes
	TypeUntyped
)

// Value is an attribute's or a parameter's value. The zero Value is absent. Unlike an [Event], it may be
// kept from one call to the next.
type Value struct {
	typ, reads Type // reads is the type of number
	number     uint64
	content    string
}

// StringValue returns a string value, which must be UTF-8.
func StringValue(s string) Value { return Value{typ: TypeString, content: s} }

// BytesValue returns a value that holds a copy of b.
func BytesValue(b []byte) Value { return Value{typ: TypeBytes, content: string(b)} }

// IntValue returns an int value.
func IntValue(n int64) Value { return Value{typ: TypeInt, reads: TypeInt, number: uint64(n)} }

// FloatValue returns a float value.
func FloatValue(f float64) Value {
	return Value{typ: TypeFloat, reads: TypeFloat, number: math.Float64bits(f)}
}

// BoolValue returns a bool value.
func BoolValue(b bool) Value {
	v := Value{typ: TypeBool, reads: TypeBool}
	if b {
		v.number = 1
	}
	return v
}

// Type returns what v holds.
func (v Value) Type() Type { return v.typ }

// Present reports whether v is not absent.
func (v Value) Present() bool { return v.typ != TypeAbsent }

// Text returns the text of a string or of untyped text.
func (v Value) Text() (string, bool) {
	if v.typ != TypeString && v.typ != TypeUntyped {
		return "", false
	}
	return v.content, true
}

// Bytes returns a copy of a bytes value.
func (v Value) Bytes() ([]byte, bool) {
	if v.typ != TypeBytes {
		return nil, false
	}
	return []byte(v.content), true
}

// Int returns an int, or untyped text that reads as one.
func (v Value) Int() (int64, bool) {
	if v.reads != TypeInt {
		return 0, false
	}
	return int64(v.number), true
}

// Float returns any number, or untyped text that reads as one. Ints beyond 2^53 are rounded.
func (v Value) Float() (float64, bool) {
	if v.reads == TypeFloat {
		return math.Float64frombits(v.number), true
	}
	n, ok := v.Int()
	return float64(n), ok
}

// Bool returns a bool, or the untyped text "true" or "false".
func (v Value) Bool() (value, ok bool) {
	return v.reads == TypeBool && v.number != 0, v.reads == TypeBool
}

// String returns v as text, for keys and messages. It is empty if v is absent.
func (v Value) String() string {
	switch v.typ {
	case TypeInt:
		return strconv.FormatInt(int64(v.number), 10)
	case TypeFloat:
		return strconv.FormatFloat(math.Float64frombits(v.number), 'g', -1, 64)
	case TypeBool:
		return strconv.FormatBool(v.number != 0)
	case TypeBytes:
		return hex.EncodeToString([]byte(v.content))
	}
	return v.content
}

// Compare orders v against w as the built-in predicates do: -1, 0 or +1. It reports false when they have
// no order, because the types differ, one is absent, or one is NaN.
func (v Value) Compare(w Value) (order int, ok bool) {
	const unordered = 2
	if !v.Present() || !w.Present() {
		return 0, false
	}
	if order = int(hostCompare(encode(v), encode(w))); order == unordered {
		return 0, false
	}
	return order, true
}

// Equal reports whether v and w compare as equal, or are both absent.
func (v Value) Equal(w Value) bool {
	order, ok := v.Compare(w)
	return ok && order == 0 || !v.Present() && !w.Present()
}

const headerSize = 16

// encode leaves out absent values.
func encode(values ...Value) string {
	data := make([]byte, 0, 4*headerSize)
	for _, v := range values {
		if v.Present() {
			data = binary.LittleEndian.AppendUint32(append(data, byte(v.typ), byte(v.reads), 0, 0), uint32(len(v.content)))
			data = append(binary.LittleEndian.AppendUint64(data, v.number), v.content...)
		}
	}
	return string(data)
}

func decodeFirst(data []byte) Value {
	if len(data) == 0 {
		return Value{}
	}
	content := data[headerSize:][:binary.LittleEndian.Uint32(data[4:])]
	return Value{Type(data[0]), Type(data[1]), binary.LittleEndian.Uint64(data[8:]), string(content)}
}

func decodeAll(data []byte) (values []Value) {
	for len(data) > 0 {
		v := decodeFirst(data)
		values, data = append(values, v), data[headerSize+len(v.content):]
	}
	return values
}

func texts(values []Value) (all []string) {
	for _, v := range values {
		all = append(all, v.String())
	}
	return all
}

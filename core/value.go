package core

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unsafe"
)

// Type says what a [Value] holds. The numbers are part of the binary format.
type Type uint8

// The scalar types are what predicates see. TypeRecord, TypeList and TypeNull only keep the shape that
// an event arrived in.
const (
	TypeAbsent Type = iota
	TypeString
	TypeInt
	TypeFloat
	TypeBool
	TypeBytes
	TypeUntyped
	TypeRecord
	TypeList
	TypeNull
)

var typeNames = [...]string{"absent", "string", "int", "float", "bool", "bytes", "untyped", "record", "list", "null"}

// String returns the type's short name, as written in XML.
func (t Type) String() string { return typeNames[t] }

// Value is an immutable attribute value. The zero Value is absent.
type Value struct {
	_ [0]func() // forbids ==, which would compare addresses

	// One pointer serves text, fields and items, as in log/slog, so that a Value is three words.
	data unsafe.Pointer
	bits uint64
	form
}

// form is a struct of its own because the compiler keeps only structs of up to four fields in registers.
type form struct {
	length uint32
	typ    Type
	reads  Type // the number or bool type that bits holds, if any: untyped text is read once, when made
}

func textValue(t Type, s string) Value {
	return Value{data: unsafe.Pointer(unsafe.StringData(s)), form: form{typ: t, length: uint32(len(s))}}
}

func bitsValue(t Type, bits uint64) Value { return Value{bits: bits, form: form{typ: t, reads: t}} }

// StringValue returns a string value.
func StringValue(s string) Value { return textValue(TypeString, s) }

// BytesValue returns a value that holds a copy of b.
func BytesValue(b []byte) Value { return textValue(TypeBytes, string(b)) }

// IntValue returns an int value.
func IntValue(n int64) Value { return bitsValue(TypeInt, uint64(n)) }

// FloatValue returns a float value.
func FloatValue(f float64) Value { return bitsValue(TypeFloat, math.Float64bits(f)) }

// BoolValue returns a bool value.
func BoolValue(b bool) Value {
	v := bitsValue(TypeBool, 0)
	if b {
		v.bits = 1
	}
	return v
}

// UntypedValue returns text that is a number against a number, a bool against a bool and a string
// against a string.
func UntypedValue(s string) Value {
	v := textValue(TypeUntyped, s)
	if s == "true" || s == "false" {
		v.reads, v.bits = TypeBool, BoolValue(s == "true").bits
	} else if n, ok := ParseNumber(s); ok {
		v.reads, v.bits = n.reads, n.bits
	}
	return v
}

// RecordValue returns a group of nested attributes. The caller must not change fields afterwards.
func RecordValue(fields ...Field) Value {
	return Value{data: unsafe.Pointer(unsafe.SliceData(fields)), form: form{typ: TypeRecord, length: uint32(len(fields))}}
}

// ListValue returns several values under one name. The caller must not change items afterwards.
func ListValue(items ...Value) Value {
	return Value{data: unsafe.Pointer(unsafe.SliceData(items)), form: form{typ: TypeList, length: uint32(len(items))}}
}

// NullValue returns JSON's null: predicates find it absent, and it is written out again.
func NullValue() Value { return Value{form: form{typ: TypeNull}} }

// Type returns what v holds.
func (v Value) Type() Type { return v.typ }

// Present reports whether v is a scalar, and so something that a predicate can see.
func (v Value) Present() bool { return v.typ != TypeAbsent && v.typ < TypeRecord }

func (v Value) raw() string { return unsafe.String((*byte)(v.data), v.length) }

// Text returns the text of a string or of untyped text.
func (v Value) Text() (string, bool) {
	if v.typ != TypeString && v.typ != TypeUntyped {
		return "", false
	}
	return v.raw(), true
}

// Bytes returns a copy of a bytes value.
func (v Value) Bytes() ([]byte, bool) {
	if v.typ != TypeBytes {
		return nil, false
	}
	return []byte(v.raw()), true
}

// Int returns an int, or untyped text that reads as one.
func (v Value) Int() (int64, bool) {
	if v.reads != TypeInt {
		return 0, false
	}
	return int64(v.bits), true
}

// Float returns any number, or untyped text that reads as one. Ints beyond 2^53 are rounded.
func (v Value) Float() (float64, bool) {
	switch v.reads {
	case TypeInt:
		return float64(int64(v.bits)), true
	case TypeFloat:
		return math.Float64frombits(v.bits), true
	}
	return 0, false
}

// Bool returns a bool, or the untyped text "true" or "false".
func (v Value) Bool() (value, ok bool) {
	return v.reads == TypeBool && v.bits == 1, v.reads == TypeBool
}

// Fields returns the attributes of a record, which the caller must not change.
func (v Value) Fields() []Field {
	if v.typ != TypeRecord {
		return nil
	}
	return unsafe.Slice((*Field)(v.data), v.length)
}

// Items returns the values of a list, which the caller must not change.
func (v Value) Items() []Value {
	if v.typ != TypeList {
		return nil
	}
	return unsafe.Slice((*Value)(v.data), v.length)
}

// String returns a scalar as [ParseValue] reads it back, and a short form of anything else.
func (v Value) String() string {
	switch v.typ {
	case TypeString, TypeUntyped:
		return v.raw()
	case TypeInt:
		return strconv.FormatInt(int64(v.bits), 10)
	case TypeFloat:
		return string(AppendFloat(nil, math.Float64frombits(v.bits)))
	case TypeBool:
		return strconv.FormatBool(v.bits == 1)
	case TypeBytes:
		return hex.EncodeToString([]byte(v.raw()))
	case TypeRecord:
		parts := make([]string, v.length)
		for i, f := range v.Fields() {
			parts[i] = f.Name + "=" + f.Value.String()
		}
		return "{" + strings.Join(parts, " ") + "}"
	case TypeList:
		parts := make([]string, v.length)
		for i, item := range v.Items() {
			parts[i] = item.String()
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return v.typ.String()
}

// Clone returns a copy that shares no memory with v. A value's text may be cut from a whole message, and
// whoever keeps the value for long would keep all of that.
func (v Value) Clone() Value {
	switch v.typ {
	case TypeString, TypeUntyped, TypeBytes:
		v.data = unsafe.Pointer(unsafe.StringData(strings.Clone(unsafe.String((*byte)(v.data), v.length))))
	case TypeRecord:
		fields := make([]Field, v.length)
		for i, f := range v.Fields() {
			fields[i] = Field{strings.Clone(f.Name), f.Value.Clone()}
		}
		return RecordValue(fields...)
	case TypeList:
		items := make([]Value, v.length)
		for i, item := range v.Items() {
			items[i] = item.Clone()
		}
		return ListValue(items...)
	}
	return v
}

package core

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ParseNumber reads s if it is a JSON number: an int if it has no fraction or exponent and fits,
// otherwise a float.
func ParseNumber(s string) (Value, bool) {
	whole, ok := scanNumber(s)
	if !ok {
		return Value{}, false
	}
	if whole {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return IntValue(n), true
		}
	}
	f, err := strconv.ParseFloat(s, 64)
	return FloatValue(f), err == nil
}

func scanNumber(s string) (whole, ok bool) {
	i := 0
	accept := func(a, b byte) bool {
		if i < len(s) && (s[i] == a || s[i] == b) {
			i++
			return true
		}
		return false
	}
	digits := func() bool {
		start := i
		for i < len(s) && s[i]-'0' <= 9 {
			i++
		}
		return i > start
	}
	accept('-', '-')
	if !accept('0', '0') && !digits() {
		return false, false
	}
	whole = i == len(s)
	if accept('.', '.') && !digits() {
		return false, false
	}
	if accept('e', 'E') {
		accept('+', '-')
		if !digits() {
			return false, false
		}
	}
	return whole, i == len(s)
}

// AppendFloat appends the shortest text that reads back as the float f, never as an int: 30.0, 1e+21,
// NaN, Infinity, -Infinity.
func AppendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case math.IsNaN(f), size >= 1e21, size < 1e-6 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if !slices.Contains(dst[start:], '.') {
		dst = append(dst, ".0"...)
	}
	return dst
}

var typeSpellings = []struct {
	name string
	typ  Type
}{
	{"string", TypeString}, {"int", TypeInt}, {"float", TypeFloat}, {"bool", TypeBool}, {"bytes", TypeBytes},
	{"untyped", TypeUntyped}, {"long", TypeInt}, {"double", TypeFloat}, {"boolean", TypeBool}, {"hexbinary", TypeBytes},
}

// ParseType reads a scalar type's name in any letter case: a short one such as "int", or the original's
// "yanceesInt" or "sienaDouble". A namespace prefix is ignored.
func ParseType(name string) (Type, error) {
	short := strings.TrimSpace(name[strings.LastIndexByte(name, ':')+1:])
	for _, family := range [...]string{"yancees", "siena"} {
		if len(short) > len(family) && strings.EqualFold(short[:len(family)], family) {
			short = short[len(family):]
		}
	}
	for _, s := range typeSpellings {
		if len(short) == len(s.name) && strings.EqualFold(short, s.name) {
			return s.typ, nil
		}
	}
	known := typeNames[TypeString : TypeUntyped+1]
	return TypeAbsent, Errorf(CodeBadValue, "unknown type %s%s", Quote(name), Suggest(short, known))
}

// ParseValue reads text as a scalar of type t. Bytes are written in hexadecimal.
func ParseValue(t Type, text string) (Value, error) {
	hint := ""
	switch t {
	case TypeString:
		return StringValue(text), nil
	case TypeUntyped:
		return UntypedValue(text), nil
	case TypeInt:
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			return IntValue(n), nil
		}
		if hint = separatorHint(text); errors.Is(err, strconv.ErrRange) {
			hint = ": it does not fit in 64 bits"
		}
	case TypeFloat:
		if f, err := strconv.ParseFloat(text, 64); err == nil && !strings.ContainsAny(text, "_xX") {
			return FloatValue(f), nil
		}
		hint = separatorHint(text)
	case TypeBool:
		if yes := text == "1" || strings.EqualFold(text, "true"); yes || text == "0" || strings.EqualFold(text, "false") {
			return BoolValue(yes), nil
		}
		hint = ": write true or false"
	case TypeBytes:
		if b, err := hex.DecodeString(text); err == nil {
			return BytesValue(b), nil
		}
		hint = ": write two hexadecimal digits for each byte"
	}
	return Value{}, Errorf(CodeBadValue, "%s is not a valid %s%s", Quote(text), t, hint)
}

func separatorHint(text string) string {
	if strings.Contains(text, ",") {
		return ": write a decimal point, not a comma, and no thousands separators"
	}
	return ""
}

package parser

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// AppendStringJSON appends s as a JSON string. A byte that is not UTF-8 becomes U+FFFD.
func AppendStringJSON(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		plain := span(s, classJSONText)
		if dst = append(dst, s[:plain]...); plain == len(s) {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s[plain:])
		s = s[plain+size:]
		if r >= utf8.RuneSelf && !disturbsLine(r) {
			dst = utf8.AppendRune(dst, r)
		} else if short := strings.IndexRune(escapedBytes, r); short >= 0 {
			dst = append(dst, '\\', escapeLetters[short])
		} else {
			dst = appendUnicodeEscape(dst, r)
		}
	}
}

// appendUnicodeEscape appends a character below U+10000 as \uXXXX.
func appendUnicodeEscape(dst []byte, r rune) []byte {
	const digits = "0123456789abcdef"
	return append(dst, '\\', 'u', digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}

// appendComma separates a member from the one before it, if the object or array has one.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func appendKey(dst []byte, name string) []byte {
	return append(AppendStringJSON(appendComma(dst), name), ':')
}

func appendPartJSON(dst []byte, name, text string) []byte {
	dst = append(append(append(appendComma(dst), `"@`...), name...), `":`...)
	return AppendStringJSON(dst, text)
}

func appendEventJSON(dst []byte, e *core.Event) []byte {
	dst = appendEnvelope(append(dst, '{'), e, appendPartJSON)
	dst = appendMembers(dst, mergeRepeats(e.Fields), shadowsEnvelope)
	if e.ContentType != "" {
		dst = appendPartJSON(dst, envelopeNames[partContentType], e.ContentType)
	}
	switch {
	case len(e.Body) == 0:
	case utf8.Valid(e.Body):
		dst = appendPartJSON(dst, envelopeNames[partBody], view(e.Body))
	default:
		dst = appendBase64Member(dst, "@bodyBase64", e.Body)
	}
	return append(dst, '}')
}

func appendBase64Member(dst []byte, name string, content []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(appendKey(dst, name), '"'), content), '"')
}

// appendMembers appends fields, with a further "@" before each name that would be taken for a reserved key.
func appendMembers(dst []byte, fields []core.Field, shadows func(string) bool) []byte {
	for i := range fields {
		name := fields[i].Name
		if shadows(name) {
			name = "@" + name
		}
		dst = appendValueJSON(appendKey(dst, name), fields[i].Value)
	}
	return dst
}

// mergeRepeats returns fields with one list for each name that repeats, where it first stands.
func mergeRepeats(fields []core.Field) []core.Field {
	if firstRepeat(len(fields), func(i int) string { return fields[i].Name }) < 0 {
		return fields
	}
	var merged []core.Field
	values := make(map[string][]core.Value, len(fields))
	for _, f := range fields {
		if values[f.Name] == nil {
			merged = append(merged, f)
		}
		values[f.Name] = append(values[f.Name], f.Value)
	}
	for i, f := range merged {
		if all := values[f.Name]; len(all) > 1 {
			merged[i].Value = core.ListValue(all...)
		}
	}
	return merged
}

func appendValueJSON(dst []byte, v core.Value) []byte {
	switch v.Type() {
	case core.TypeString, core.TypeUntyped:
		text, _ := v.Text()
		return AppendStringJSON(dst, text)
	case core.TypeInt:
		n, _ := v.Int()
		return strconv.AppendInt(dst, n, 10)
	case core.TypeFloat:
		f, _ := v.Float()
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return AppendStringJSON(dst, v.String())
		}
		return core.AppendFloat(dst, f)
	case core.TypeBool:
		b, _ := v.Bool()
		return strconv.AppendBool(dst, b)
	case core.TypeBytes:
		content, _ := v.Bytes()
		return append(appendBase64Member(append(dst, '{'), bytesKey, content), '}')
	case core.TypeRecord:
		fields := mergeRepeats(v.Fields())
		shadows := func(name string) bool { return len(fields) == 1 && shadowsBytes(name) }
		return append(appendMembers(append(dst, '{'), fields, shadows), '}')
	case core.TypeList:
		dst = append(dst, '[')
		for _, item := range v.Items() {
			dst = appendValueJSON(appendComma(dst), item)
		}
		return append(dst, ']')
	}
	return append(dst, "null"...)
}

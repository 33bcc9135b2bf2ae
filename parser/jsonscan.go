package parser

import (
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

type jsonKind uint8

const (
	jsonString jsonKind = iota
	jsonEscapedString
	jsonNumber
	jsonTrue
	jsonFalse
	jsonNull
	jsonObject
	jsonArray
)

// jsonToken is a key or a value, as offsets into the window. The members of an object or array follow it.
type jsonToken struct {
	kind     jsonKind
	from, to int32
	members  int32
	next     int32 // the index of the token after this one and all inside it
}

// jsonScanner checks that JSON is valid and lists its tokens. Its methods take the offset where a construct
// begins and return the offset after it.
type jsonScanner struct {
	*window
	tokens []jsonToken
}

func (s *jsonScanner) add(kind jsonKind, from, to int) {
	s.tokens = append(s.tokens, jsonToken{kind: kind, from: int32(from), to: int32(to), next: int32(len(s.tokens) + 1)})
}

// space is skip for the usual case, in which there is no white space.
func (s *jsonScanner) space(i int) int {
	if i < len(s.data) && s.data[i] > ' ' {
		return i
	}
	return s.skip(i, classSpace)
}

// value scans the value at i, in which objects and arrays may nest levels deep.
func (s *jsonScanner) value(i, levels int) (int, error) {
	switch c := s.at(i); {
	case c == '"':
		return s.string(i)
	case c == '-' || byteClasses[c]&classDigit != 0:
		return s.number(i), nil
	case c == '{':
		return s.container(i, levels, jsonObject, '}')
	case c == '[':
		return s.container(i, levels, jsonArray, ']')
	}
	for k, word := range [...]string{"true", "false", "null"} {
		if s.has(i, word) {
			s.add(jsonTrue+jsonKind(k), i, i+len(word))
			return i + len(word), nil
		}
	}
	return 0, s.unexpected(i, "a value")
}

func (s *jsonScanner) container(start, levels int, kind jsonKind, closing byte) (i int, err error) {
	if levels == 0 {
		return 0, s.locate(start, s.in.Limits.TooDeep())
	}
	index, members := len(s.tokens), int32(0)
	s.add(kind, start, start)
	for i = s.space(start + 1); s.at(i) != closing; members++ {
		if members > 0 {
			if i, err = s.comma(i, closing); err != nil {
				return 0, err
			}
		}
		if kind == jsonObject {
			if i, err = s.key(i); err != nil {
				return 0, err
			}
		}
		if i, err = s.value(i, levels-1); err != nil {
			return 0, err
		}
		i = s.space(i)
	}
	t := &s.tokens[index]
	t.to, t.members, t.next = int32(i+1), members, int32(len(s.tokens))
	return i + 1, nil
}

// comma scans up to the next member.
func (s *jsonScanner) comma(i int, closing byte) (int, error) {
	if s.at(i) != ',' {
		return 0, s.unexpected(i, `"," or "`+string(closing)+`"`)
	}
	next := s.space(i + 1)
	if s.at(next) == closing {
		return 0, s.syntaxf(i, `JSON allows no comma before "%c"; remove it`, closing)
	}
	return next, nil
}

// key scans up to a member's value.
func (s *jsonScanner) key(start int) (int, error) {
	if s.at(start) != '"' {
		return 0, s.unexpected(start, "a name in double quotation marks")
	}
	i, err := s.string(start)
	if err != nil {
		return 0, err
	}
	if i = s.space(i); s.at(i) != ':' {
		return 0, s.unexpected(i, `":" after the name`)
	}
	return s.space(i + 1), nil
}

func (s *jsonScanner) string(start int) (i int, err error) {
	kind := jsonString
	for i = start + 1; err == nil; {
		i = s.skip(skipPlainWords(s.data, i), classJSONText)
		switch c := s.at(i); {
		case c == '"':
			s.add(kind, start, i+1)
			return i + 1, nil
		case c == '\\':
			kind = jsonEscapedString
			i, err = s.escape(i)
		case c >= utf8.RuneSelf:
			_, size := s.runeAt(i)
			if size == 0 {
				err = s.notUTF8(i)
			}
			i += size
		case c == '\n' || c == '\r' || s.ended(i):
			err = s.syntaxf(start, `this string is not closed on its line; add the quotation mark, or write a line break as \n`)
		default:
			err = s.syntaxf(i, `a string cannot hold the control character %U; write \u%04x`, c, c)
		}
	}
	return 0, err
}

// skipPlainWords passes over eight bytes at a time, for as long as all are of classJSONText.
func skipPlainWords(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i:])
		// Subtracting sets the high bit of a byte that is below a space, or that the xor has made zero.
		if (w|(w-' '*ones)|((w^'"'*ones)-ones)|((w^'\\'*ones)-ones))&highs != 0 {
			break
		}
	}
	return i
}

// The letters that may follow a backslash, and what each stands for.
const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

const unicodeEscapeLength = len(`\uXXXX`)

func (s *jsonScanner) escape(i int) (int, error) {
	if strings.IndexByte(escapeLetters, s.at(i+1)) >= 0 {
		return i + 2, nil
	}
	first, ok := s.unicodeEscape(i)
	if !ok {
		return 0, s.syntaxf(i, `this backslash begins no escape; write \\ for a backslash, or \u and four hexadecimal digits`)
	}
	if !utf16.IsSurrogate(first) {
		return i + unicodeEscapeLength, nil
	}
	if second, _ := s.unicodeEscape(i + unicodeEscapeLength); utf16.DecodeRune(first, second) == utf8.RuneError {
		return 0, s.syntaxf(i, `\u%04x is half of a surrogate pair, and so no character`, first)
	}
	return i + 2*unicodeEscapeLength, nil
}

func (s *jsonScanner) unicodeEscape(i int) (rune, bool) {
	if !s.has(i, `\u`) || s.ended(i+unicodeEscapeLength-1) {
		return 0, false
	}
	return codeOfEscape(view(s.data[i:]))
}

// codeOfEscape reads the \uXXXX with which text begins.
func codeOfEscape(text string) (rune, bool) {
	if len(text) < unicodeEscapeLength || text[1] != 'u' {
		return 0, false
	}
	code, err := strconv.ParseUint(text[2:unicodeEscapeLength], 16, 16)
	return rune(code), err == nil
}

// number takes all that could belong to a number, which is checked when it is read.
func (s *jsonScanner) number(start int) int {
	i := s.skip(start+1, className)
	if s.at(i) == '+' {
		i = s.skip(i+1, className)
	}
	s.add(jsonNumber, start, i)
	return i
}

// unexpected is expected, with advice for what other notations allow and JSON does not.
func (s *jsonScanner) unexpected(i int, wanted string) error {
	switch c := s.at(i); {
	case c == '/' || c == '#':
		return s.syntaxf(i, "JSON allows no comments; remove this one")
	case c == '\'':
		return s.syntaxf(i, "JSON needs double quotation marks, not single ones")
	case s.has(i, "NaN"), s.has(i, "Infinity"):
		return s.syntaxf(i, "JSON has no NaN or Infinity; write null, or a string")
	case byteClasses[c]&classNameStart != 0:
		end := s.skip(i, className)
		return s.syntaxf(i, "expected %s, found %s; text needs double quotation marks, and true, false and null are in lower case",
			wanted, core.Quote(string(s.data[i:end])))
	case byteClasses[c]&classDigit != 0 && i > 1 && s.data[i-1] == ',' && byteClasses[s.data[i-2]]&classDigit != 0:
		return s.syntaxf(i-1, "a number cannot hold a comma: write a decimal point, and no thousands separators")
	}
	return s.expected(i, wanted)
}

// unescapeJSON resolves escapes that the scanner has checked.
func unescapeJSON(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			plain.WriteString(text)
			return plain.String()
		}
		plain.WriteString(text[:i])
		if text = text[i:]; text[1] != 'u' {
			plain.WriteByte(escapedBytes[strings.IndexByte(escapeLetters, text[1])])
			text = text[2:]
			continue
		}
		r, _ := codeOfEscape(text)
		if text = text[unicodeEscapeLength:]; utf16.IsSurrogate(r) {
			second, _ := codeOfEscape(text)
			r, text = utf16.DecodeRune(r, second), text[unicodeEscapeLength:]
		}
		plain.WriteRune(r)
	}
}

package link

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Topics is how a broker writes topics and topic filters.
type Topics struct {
	Separator string // between segments
	One, Rest string // the wildcards for any one segment, and for all the rest
	// RestNeedsOne is set if Rest does not match where no segment is left.
	RestNeedsOne bool
	// Reserved are the characters, besides those above and control characters, that a segment cannot hold;
	// ReservedFirst those with which a topic cannot begin.
	Reserved, ReservedFirst string
	Shared                  string // if set, the first segment of a filter whose messages are divided among subscribers
	EmptySegments           bool   // a segment may be empty
}

// emptySegment stands for an empty segment where a broker can have none.
const emptySegment = "%"

func (t *Topics) reserves(r rune) bool {
	return unicode.IsControl(r) || r == utf8.RuneError || unicode.Is(unicode.Noncharacter_Code_Point, r) ||
		strings.ContainsRune(t.Reserved, r) || strings.ContainsRune(t.Separator, r) || strings.ContainsRune(t.One, r) || strings.ContainsRune(t.Rest, r)
}

// escapeAt returns the byte that a %XX at the start of text stands for.
func escapeAt(text string) (b byte, ok bool) {
	if len(text) < 3 || text[0] != '%' {
		return 0, false
	}
	decoded, err := hex.DecodeString(text[1:3])
	if err != nil {
		return 0, false
	}
	return decoded[0], true
}

func percent(text string) string {
	var escaped strings.Builder
	for i := range len(text) {
		escaped.WriteString("%" + strings.ToUpper(hex.EncodeToString([]byte{text[i]})))
	}
	return escaped.String()
}

// escape writes one of our segments for the other broker. A slash, which only its segments can hold, is %2F in ours.
func (t *Topics) escape(segment string, first bool) string {
	switch {
	case segment == "" && !t.EmptySegments:
		return emptySegment
	case segment == emptySegment:
		return percent(segment)
	}
	var escaped strings.Builder
	for i := 0; i < len(segment); {
		r, size := utf8.DecodeRuneInString(segment[i:])
		_, looksEscaped := escapeAt(segment[i:])
		switch {
		case t.Separator != "/" && strings.HasPrefix(segment[i:], "%2F"):
			escaped.WriteByte('/')
			size = len("%2F")
		case looksEscaped, t.reserves(r), first && i == 0 && strings.ContainsRune(t.ReservedFirst, r):
			escaped.WriteString(percent(segment[i : i+size]))
		default:
			escaped.WriteString(segment[i : i+size])
		}
		i += size
	}
	return escaped.String()
}

// unescape undoes escape. What escape would not have written is a native client's own text, and stays as it is.
func (t *Topics) unescape(segment string, first bool) string {
	if !strings.ContainsAny(segment, "%/") {
		return segment
	}
	var plain []byte
	for i := 0; i < len(segment) && segment != emptySegment; i++ {
		if b, ok := escapeAt(segment[i:]); ok {
			plain, i = append(plain, b), i+2
		} else if segment[i] == '/' {
			plain = append(plain, "%2F"...)
		} else {
			plain = append(plain, segment[i])
		}
	}
	if text := string(plain); !strings.Contains(text, "/") && t.escape(text, first) == segment {
		return text
	}
	return strings.ReplaceAll(segment, "/", "%2F")
}

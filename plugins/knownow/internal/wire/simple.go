package wire

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const hexDigits = "0123456789ABCDEF"

// AppendSimple appends a frame of the simple format.
func AppendSimple(dst []byte, headers Form, payload []byte) []byte {
	start := len(dst)
	for _, h := range headers {
		dst = append(appendEscaped(dst, h.Name, ':'), ": "...)
		dst = append(appendEscaped(dst, h.Value, '='), '\n')
	}
	var count [24]byte
	size := len(dst) - start + len("\n") + len(payload)
	dst = slices.Insert(dst, start, append(strconv.AppendInt(count[:0], int64(size), 10), '\n')...)
	return append(append(append(dst, '\n'), payload...), '\n')
}

// appendEscaped escapes control bytes, blanks at either end, the equals sign and one more byte.
func appendEscaped(dst []byte, text string, also byte) []byte {
	plain := 0
	for i := range len(text) {
		c := text[i]
		if c > '=' && c != 0x7F || c > ' ' && c < '=' && c != also || c == ' ' && i > 0 && i < len(text)-1 {
			continue
		}
		dst, plain = append(append(dst, text[plain:i]...), '=', hexDigits[c>>4], hexDigits[c&0xF]), i+1
	}
	return append(dst, text[plain:]...)
}

// CutSimple reads the frame at the start of data, with kn_payload as its last header, and returns what follows.
// The frame is nil if data does not hold all of it yet.
func CutSimple(data []byte) (frame Form, rest []byte, err error) {
	count, rest, found := bytes.Cut(bytes.TrimLeft(data, " "), []byte("\n"))
	size, err := strconv.ParseUint(string(count), 10, 31)
	switch {
	case err != nil && (found || len(count) > 0):
		return nil, data, core.Errorf(core.CodeSyntax, "a frame must begin with its length, not %s", core.Quote(string(count)))
	case !found || len(rest) <= int(size):
		return nil, data, nil
	}
	for text := string(rest[:size]); ; {
		var line string
		if line, text, _ = strings.Cut(text, "\n"); line == "" {
			return append(frame, Param{Payload, text}), rest[size+1:], nil
		}
		name, value, _ := strings.Cut(line, ":")
		frame = append(frame, Param{unescapeSimple(name), unescapeSimple(strings.TrimLeft(value, " "))})
	}
}

func unescapeSimple(text string) string {
	var plain []byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '=' && i+2 < len(text) {
			if coded, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(coded), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

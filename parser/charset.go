package parser

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/espalier-pubsub/espalier/core"
)

const byteOrderMark = "\uFEFF"

// charset is a character encoding. Its decode returns the first character of src and its length: 0 if src
// holds too little, and with a negative character if it is damaged. The decoders of x/text would replace
// damage silently.
type charset struct {
	name   string
	wide   bool
	decode func(src []byte) (rune, int)
}

var (
	utf8Charset = &charset{name: "UTF-8"}
	utf16Little = utf16Charset(binary.LittleEndian)
	utf16Big    = utf16Charset(binary.BigEndian)
	windows1252 = byteCharset("Windows-1252", charmap.Windows1252)
	latin1      = byteCharset("ISO-8859-1", charmap.ISO8859_1)
	latin9      = byteCharset("ISO-8859-15", charmap.ISO8859_15)

	byteOrderMarks = []struct {
		mark    string
		charset *charset
	}{
		{byteOrderMark, utf8Charset},
		{"\xFF\xFE\x00\x00", utf32Charset(binary.LittleEndian)}, {"\x00\x00\xFE\xFF", utf32Charset(binary.BigEndian)},
		{"\xFF\xFE", utf16Little}, {"\xFE\xFF", utf16Big},
	}

	// A declaration that could be read byte by byte is not in UTF-16, whatever it says.
	declaredCharsets = map[string]*charset{
		"utf8": utf8Charset, "usascii": utf8Charset, "ascii": utf8Charset,
		"utf16": utf8Charset, "utf16le": utf8Charset, "utf16be": utf8Charset,
		"iso88591": latin1, "latin1": latin1, "iso885915": latin9, "latin9": latin9,
		"windows1252": windows1252, "cp1252": windows1252,
	}
	withoutDashes = strings.NewReplacer("-", "", "_", "")
)

func byteCharset(name string, table *charmap.Charmap) *charset {
	return &charset{name: name, decode: func(src []byte) (rune, int) {
		if r := table.DecodeByte(src[0]); r != utf8.RuneError {
			return r, 1
		}
		return rune(src[0]), 1 // as Windows reads the five bytes that 1252 leaves open
	}}
}

func utf16Charset(order binary.ByteOrder) *charset {
	return &charset{name: "UTF-16", wide: true, decode: func(src []byte) (rune, int) {
		if len(src) < 2 {
			return 0, 0
		}
		first := rune(order.Uint16(src))
		if !utf16.IsSurrogate(first) {
			return first, 2
		}
		if len(src) < 4 {
			return 0, 0
		}
		if r := utf16.DecodeRune(first, rune(order.Uint16(src[2:]))); r != utf8.RuneError {
			return r, 4
		}
		return -1, 2
	}}
}

func utf32Charset(order binary.ByteOrder) *charset {
	return &charset{name: "UTF-32", wide: true, decode: func(src []byte) (rune, int) {
		if len(src) < 4 {
			return 0, 0
		}
		return rune(order.Uint32(src)), 4
	}}
}

// appendUTF8 converts the whole characters of src and returns what is left of it. Damage becomes a byte that
// is not UTF-8, so that the scanner reports it at its line and column.
func (c *charset) appendUTF8(dst, src []byte) (converted, rest []byte) {
	for len(src) > 0 {
		r, size := c.decode(src)
		if size == 0 {
			break
		}
		if src = src[size:]; utf8.ValidRune(r) {
			dst = utf8.AppendRune(dst, r)
		} else {
			dst = append(dst, damagedByte)
		}
	}
	return dst, src
}

const damagedByte = 0xFF

// convertingReader reads text in some charset as UTF-8.
type convertingReader struct {
	charset *charset
	src     io.Reader
	err     error
	raw     []byte
	ready   bytes.Buffer
}

func (c *convertingReader) Read(p []byte) (int, error) {
	converted, rest := c.charset.appendUTF8(c.ready.AvailableBuffer(), c.raw)
	c.ready.Write(converted)
	c.raw = append(c.raw[:0], rest...)
	switch {
	case c.ready.Len() > 0:
		return c.ready.Read(p)
	case c.err == nil:
		var n int
		n, c.err = c.src.Read(p)
		if c.raw = append(c.raw, p[:n]...); n == 0 && c.err == nil {
			return 0, nil
		}
		return c.Read(p)
	case len(c.raw) > 0 && errors.Is(c.err, io.EOF):
		c.raw, p[0] = nil, damagedByte
		return 1, nil
	}
	return 0, c.err
}

// detectCharset consumes a byte-order mark, and also knows UTF-16 that lacks one by its zero bytes. Either wins
// over the content type, as that does over an XML declaration.
func (w *window) detectCharset() {
	for _, known := range byteOrderMarks {
		if w.has(0, known.mark) && !w.ended(len(known.mark)-1) {
			w.consume(len(known.mark))
			w.latest.offset = len(known.mark)
			w.origin = w.latest
			w.convertFrom(known.charset)
			w.marked = true
			return
		}
	}
	switch {
	case w.ended(1) || (w.data[0] == 0) == (w.data[1] == 0):
		return
	case w.data[0] == 0:
		w.convertFrom(utf16Big)
	default:
		w.convertFrom(utf16Little)
	}
	w.marked = true
}

// convertFrom reads everything that is not yet consumed as text in c.
func (w *window) convertFrom(c *charset) {
	if w.charset = c; c == utf8Charset {
		return
	}
	w.src = &convertingReader{charset: c, src: w.src, err: w.readErr, raw: bytes.Clone(w.data)}
	w.buf = w.buf[:len(w.buf)-len(w.data)]
	w.data, w.readErr, w.starved = w.buf[len(w.buf):], nil, false
}

// declareCharset obeys the XML declaration that has just been consumed.
func (w *window) declareCharset(name string, at core.Position) error {
	declared := declaredCharsets[withoutDashes.Replace(strings.ToLower(name))]
	switch {
	case w.marked, declared != nil && declared == w.charset:
	case declared == nil:
		return at.Errorf(core.CodeSyntax,
			"the encoding %s is not supported; save the file as UTF-8, UTF-16, ISO-8859-1 or Windows-1252", core.Quote(name))
	case w.charset != nil && w.charset != utf8Charset:
		return at.Errorf(core.CodeSyntax,
			"this document is in %s and the one before it in %s; save both as UTF-8", declared.name, w.charset.name)
	default:
		w.convertFrom(declared)
	}
	return nil
}

package wasm

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// The sections of a WebAssembly binary that metering reads or changes.
const (
	sectionCustom    = 0
	sectionImport    = 2
	sectionTable     = 4
	sectionGlobal    = 6
	sectionExport    = 7
	sectionStart     = 8
	sectionCode      = 10
	sectionDataCount = 12
)

var (
	binaryHeader = []byte("\x00asm\x01\x00\x00\x00")
	errMalformed = errors.New("it is cut short or damaged")
)

// cursor reads a WebAssembly binary. After a fault it returns zero values, so callers check once.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.rest = nil
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.fail(errMalformed)
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) byte() byte {
	if b := c.take(1); b != nil {
		return b[0]
	}
	return 0
}

// number reads an unsigned LEB128, and serves to skip a signed one.
func (c *cursor) number() (n uint64) {
	for shift := 0; shift < 70; shift += 7 {
		b := c.byte()
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
	c.fail(errMalformed)
	return 0
}

// count reads a number of items that take at least a byte each.
func (c *cursor) count() uint64 {
	n := c.number()
	if n > uint64(len(c.rest)) {
		c.fail(errMalformed)
		return 0
	}
	return n
}

func (c *cursor) sized() []byte { return c.take(c.number()) }

func appendSized(dst, content []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(content))), content...)
}

// appendSigned appends a signed LEB128 of a number that is not negative.
func appendSigned(dst []byte, n int) []byte {
	for ; n >= 0x40; n >>= 7 {
		dst = append(dst, byte(n)|0x80)
	}
	return append(dst, byte(n))
}

type section struct {
	id      byte
	content []byte
}

// splitSections leaves out the custom sections, which hold names and debugging data.
func splitSections(code []byte) (sections []section, err error) {
	rest, ok := bytes.CutPrefix(code, binaryHeader)
	if !ok {
		return nil, errors.New("it is not a WebAssembly module (build Go with GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared)")
	}
	c := cursor{rest: rest}
	for len(c.rest) > 0 {
		s := section{c.byte(), c.sized()}
		if s.id == sectionCustom {
			continue
		}
		// wazero allocates for as many items as a section claims to have.
		if items := (cursor{rest: s.content}); s.id != sectionStart && s.id != sectionDataCount {
			if items.count(); items.err != nil {
				return nil, items.err
			}
		}
		sections = append(sections, s)
	}
	return sections, c.err
}

func joinSections(sections []section) []byte {
	code := bytes.Clone(binaryHeader)
	for _, s := range sections {
		code = appendSized(append(code, s.id), s.content)
	}
	return code
}

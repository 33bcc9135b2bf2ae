package parser

import (
	"bytes"
	"errors"
	"io"
	"math"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

const (
	windowSize   = 16 << 10
	smallestRead = 1 << 10
	largestUnit  = math.MaxInt32 / 2 // scanners keep offsets in 32 bits
)

// window is the part of an input that is being scanned. Offsets count from the first byte not yet consumed,
// so they stay valid when the window reads more. It reads only when a scanner asks for a byte that it lacks.
type window struct {
	data []byte // read and not consumed: the tail of buf
	buf  []byte
	src  io.Reader
	in   core.Input

	lasting []byte // all that src holds, if that will never change

	reach   int   // how long data may become by reading
	readErr error // what src last returned
	starved bool  // a scanner asked for a byte and did not get it

	charset *charset // nil until a byte-order mark, the content type or a declaration names one
	marked  bool     // the bytes or the content type gave the charset, so declarations do not count

	origin, latest place         // of buf[0], and of the last position asked for
	start          core.Position // of the event being read
	taken          int           // the length of that event's text
}

func (w *window) reset(src io.Reader, in core.Input) {
	in.Limits = in.Limits.OrDefaults()
	in.Limits.Event = min(in.Limits.Event, largestUnit)
	first := place{line: 1, column: 1}
	*w = window{buf: w.buf[:0], src: src, in: in, reach: in.Limits.Event, origin: first, latest: first}
}

// more reads at least one more byte, and reports whether it could.
func (w *window) more() bool {
	const mostEmptyReads = 100
	for tries := 0; w.readErr == nil && len(w.data) < w.reach; tries++ {
		if cap(w.buf)-len(w.buf) < smallestRead {
			w.makeRoom()
		}
		consumed := len(w.buf) - len(w.data)
		n, err := w.src.Read(w.buf[len(w.buf):cap(w.buf)])
		w.buf = w.buf[:len(w.buf)+n]
		w.data, w.readErr = w.buf[consumed:], err
		if n > 0 {
			return true
		}
		if err == nil && tries == mostEmptyReads {
			w.readErr = io.ErrNoProgress
		}
	}
	w.starved = true
	return false
}

func (w *window) makeRoom() {
	w.position(0)
	w.latest.offset = 0
	w.origin = w.latest
	if cap(w.buf) == 0 || len(w.data) > cap(w.buf)/2 {
		w.buf = make([]byte, 0, max(windowSize, 2*len(w.data)))
	}
	w.buf = append(w.buf[:0], w.data...)
	w.data = w.buf
}

func (w *window) consume(n int) { w.data = w.data[n:] }

// at returns the byte at i, or 0 if the input ends before it.
func (w *window) at(i int) byte {
	if i < len(w.data) {
		return w.data[i]
	}
	return w.await(i)
}

func (w *window) await(i int) byte {
	if w.ended(i) {
		return 0
	}
	return w.data[i]
}

// ended reports whether no byte is to be had at i.
func (w *window) ended(i int) bool {
	for i >= len(w.data) {
		if !w.more() {
			return true
		}
	}
	return false
}

func (w *window) has(i int, text string) bool {
	for k := range len(text) {
		if w.at(i+k) != text[k] {
			return false
		}
	}
	return true
}

// hasFold is has for any letter case; lower is in lower case.
func (w *window) hasFold(i int, lower string) bool {
	for k := range len(lower) {
		if lowerASCII(w.at(i+k)) != lower[k] {
			return false
		}
	}
	return true
}

// skip returns the first offset from i on whose byte is not of the class.
func (w *window) skip(i int, class byteClass) int {
	for {
		for data := w.data; uint(i) < uint(len(data)); i++ {
			if byteClasses[data[i]]&class == 0 {
				return i
			}
		}
		if !w.more() {
			return i
		}
	}
}

// consumeSpace drops any amount of white space, and the byte-order marks and Ctrl-Zs that joining files leaves behind.
func (w *window) consumeSpace() {
	for {
		switch c := w.at(0); {
		case isSpace(c), c == endOfFile:
			w.consume(1)
		case c == byteOrderMark[0] && w.has(0, byteOrderMark):
			w.consume(len(byteOrderMark))
		default:
			return
		}
	}
}

// runeAt returns the character at i and its length, which is 0 if the bytes there are not UTF-8.
func (w *window) runeAt(i int) (rune, int) {
	for !utf8.FullRune(w.data[i:]) {
		if !w.more() {
			break
		}
	}
	r, size := utf8.DecodeRune(w.data[i:])
	if r == utf8.RuneError && size <= 1 {
		return r, 0
	}
	return r, size
}

// interruption returns what kept a byte from a scanner, unless that was the end of the input.
func (w *window) interruption() error {
	switch {
	case !w.starved, errors.Is(w.readErr, io.EOF):
		return nil
	case w.readErr == nil:
		return w.tooLarge()
	}
	return w.position(len(w.data)).Errorf(core.CodeOf(w.readErr), "cannot read the input: %w", w.readErr)
}

// end returns the error of a reader that found no further event.
func (w *window) end() error {
	if err := w.interruption(); err != nil {
		return err
	}
	return io.EOF
}

func (w *window) tooLarge() error { return w.locate(0, w.in.Limits.EventTooLarge()) }

// take returns the only copy of an event's text.
func (w *window) take(length int) (string, error) {
	if length > w.in.Limits.Event {
		return "", w.tooLarge()
	}
	w.taken = length
	if text, ok := w.borrow(length); ok {
		return text, nil
	}
	return string(w.data[:length]), nil
}

func (w *window) locate(i int, err error) error { return w.position(i).Locate(err) }

func (w *window) errorf(i int, code core.Code, format string, args ...any) error {
	if err := w.interruption(); err != nil {
		return err
	}
	return w.position(i).Errorf(code, format, args...)
}

func (w *window) syntaxf(i int, format string, args ...any) error {
	return w.errorf(i, core.CodeSyntax, format, args...)
}

// expected reports that what stands at i is not the wanted thing.
func (w *window) expected(i int, wanted string) error {
	if w.ended(i) {
		return w.syntaxf(i, "expected %s, but the input ends", wanted)
	}
	r, size := w.runeAt(i)
	if size == 0 {
		return w.notUTF8(i)
	}
	hint := ""
	switch r {
	case '“', '”', '„', '‘', '’':
		hint = "; write straight quotation marks"
	case '\u00a0':
		hint = "; write a plain space, not a no-break space"
	case 0:
		hint = "; " + mixedEncodings
	}
	return w.syntaxf(i, "expected %s, found %s%s", wanted, core.Quote(string(r)), hint)
}

func (w *window) notUTF8(i int) error {
	if w.charset != nil && w.charset.wide {
		return w.syntaxf(i, "the text is not valid %s (half a character); save the file as UTF-8", w.charset.name)
	}
	if w.has(i, "\xFF\xFE") {
		return w.syntaxf(i, "UTF-16 begins here, in the middle of the file; save all of it as UTF-8")
	}
	return w.syntaxf(i, "the byte 0x%02X is not valid UTF-8; save the file as UTF-8", w.data[i])
}

func (w *window) warn(i int, message string) {
	if w.in.Warn != nil {
		w.in.Warn(w.position(i), message)
	}
}

// position returns the line and column of offset i. Asking in rising order costs one pass over the input.
func (w *window) position(i int) core.Position {
	offset := len(w.buf) - len(w.data) + min(i, len(w.data))
	if offset < w.latest.offset {
		w.latest = w.origin
	}
	w.latest.advance(w.buf[w.latest.offset:offset])
	return core.Position{File: w.in.Name, Line: w.latest.line, Column: w.latest.column}
}

// place is an offset in the buffer with its line and column. LF, CRLF and CR each end a line.
type place struct {
	offset, line, column int
	afterCR              bool
}

func (p *place) advance(text []byte) {
	if len(text) == 0 {
		return
	}
	p.offset += len(text)
	breaks, returns := bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r"))
	if breaks+returns > 0 {
		p.line += breaks + returns
		if returns > 0 {
			p.line -= bytes.Count(text, []byte("\r\n"))
		}
		if p.afterCR && text[0] == '\n' {
			p.line--
		}
		p.column = 1
	}
	p.afterCR = text[len(text)-1] == '\r'
	for i := len(text) - 1; i >= 0 && text[i] != '\n' && text[i] != '\r'; i-- {
		if utf8.RuneStart(text[i]) {
			p.column++
		}
	}
}

package cli

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// excerpt is the part of a line round a problem.
type excerpt struct {
	text  string
	caret int  // how many cells of a terminal lie before the problem
	cut   bool // the line goes on to the left
}

// excerptAt reads the line of a position again. There is none for a pipe, or for a file that is no text.
func (a *app) excerptAt(at core.Position) (excerpt, bool) {
	if at.Line == 0 {
		return excerpt{}, false
	}
	if text, ok := a.texts[at.File]; ok {
		return readExcerpt(bytes.NewReader(text), at)
	}
	if info, err := os.Stat(at.File); err != nil || !info.Mode().IsRegular() {
		return excerpt{}, false
	}
	file, err := os.Open(at.File)
	if err != nil {
		return excerpt{}, false
	}
	defer file.Close()
	return readExcerpt(file, at)
}

func readExcerpt(source io.Reader, at core.Position) (e excerpt, ok bool) {
	const before, after = 70, 40
	r := bufio.NewReader(parser.PlainReader(source, core.Input{Name: at.File}))
	for range at.Line - 1 {
		if !skipLine(r) {
			return e, false
		}
	}
	var line strings.Builder
	for column := 1; ; column++ {
		c, size, err := r.ReadRune()
		if err != nil || c == '\n' || c == '\r' {
			break
		}
		shown := parser.Printable(string(c))
		switch {
		case column > max(at.Column, before)+after:
			line.WriteString("…")
			e.text = line.String()
			return e, true
		case column < at.Column-before:
			e.cut = true
			continue
		case c == '\t':
			shown = " "
		case c == utf8.RuneError && size == 1:
			shown = "?"
		}
		if e.cut && line.Len() == 0 {
			shown = "…"
		}
		if line.WriteString(shown); column < at.Column {
			e.caret += cells(shown)
		}
	}
	e.text = line.String()
	return e, strings.TrimSpace(e.text) != ""
}

// skipLine reads past the next LF, CRLF or CR, as the parser counts lines, and reports whether there was one.
func skipLine(r *bufio.Reader) bool {
	for {
		if _, err := r.Peek(1); err != nil {
			return false
		}
		buffered, _ := r.Peek(r.Buffered())
		end := bytes.IndexAny(buffered, "\r\n")
		if end < 0 {
			_, _ = r.Discard(len(buffered))
			continue
		}
		isReturn := buffered[end] == '\r'
		_, _ = r.Discard(end + 1)
		if next, _ := r.Peek(1); isReturn && string(next) == "\n" {
			_, _ = r.Discard(1)
		}
		return true
	}
}

func cells(text string) (n int) {
	for _, c := range text {
		switch kind := width.LookupRune(c).Kind(); {
		case unicode.In(c, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

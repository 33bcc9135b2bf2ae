package parser

import (
	"bytes"
	"io"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// endOfFile is the Ctrl-Z with which DOS, and the copy command of Windows, end a file.
const endOfFile = 0x1a

// PlainText returns a file of lines as UTF-8, however it was saved. It reads as [PlainReader] does, ends every
// line with LF, and drops the byte-order marks that joining files leaves behind and a final Ctrl-Z.
func PlainText(name string, src []byte) (string, error) {
	decoded, err := io.ReadAll(PlainReader(bytes.NewReader(src), core.Input{Name: name}))
	if err != nil {
		return "", err
	}
	text := strings.ReplaceAll(unifyLineEnds(string(decoded)), "\n"+byteOrderMark, "\n")
	text = strings.TrimRight(text, string(rune(endOfFile)))
	if zero := strings.IndexByte(text, 0); zero >= 0 {
		at := core.Position{File: name, Line: 1 + strings.Count(text[:zero], "\n")}
		return "", at.Errorf(core.CodeSyntax, "the line has a zero byte; %s", mixedEncodings)
	}
	return text, nil
}

// PlainReader returns a reader of r in UTF-8 and without a byte-order mark. It converts UTF-16, UTF-32 and the
// charset of the content type, and refuses archives, workbooks and their like by name. What is damaged, or in
// another encoding, comes out as bytes that are not UTF-8, for the caller to refuse or mend. It reads nothing
// until it is read.
func PlainReader(r io.Reader, in core.Input) io.Reader { return &plainReader{in: in, src: r} }

type plainReader struct {
	in    core.Input
	src   io.Reader
	begun bool
}

func (p *plainReader) Read(buf []byte) (int, error) {
	if !p.begun {
		work := openWorkspace(p.src, p.in)
		if err := work.beginText(); err != nil {
			p.src = failedReader{err}
		} else {
			p.src = work.unread()
		}
		work.release()
		p.begun = true
	}
	return p.src.Read(buf)
}

const mixedEncodings = "if a part of the file is in UTF-16, as PowerShell's >> appends it, save all of it as UTF-8"

// otherKinds are how the files begin that people give in place of text, with what to do about each.
var otherKinds = []struct{ start, advice string }{
	{"\x1f\x8b", "this is compressed with gzip; unpack it first"},
	{"\x28\xb5\x2f\xfd", "this is compressed with zstd; unpack it first"},
	{"\xfd7zXZ", "this is compressed with xz; unpack it first"},
	{"BZh91AY&SY", "this is compressed with bzip2; unpack it first"},
	{"7z\xbc\xaf", "this is a 7-Zip archive; unpack it first"},
	{"PK\x03\x04", "this is a ZIP archive, a workbook or a Word document; unpack it, or save it as CSV or plain text"},
	{"\xd0\xcf\x11\xe0", "this is an Excel workbook or a Word document; save it as CSV or plain text"},
	{`{\rtf`, "this is rich text, as WordPad and TextEdit save it; save it as plain text"},
	{"%PDF-", "this is a PDF document; copy its text into a plain file"},
	{"ElfFile\x00", "this is a Windows event log; save it as XML or CSV"},
}

// beginText refuses a file of another kind, and finds the encoding of any other.
func (w *window) beginText() error {
	if w.at(0) != '<' && !w.has(0, `{"`) { // which spares most messages the search
		for _, other := range otherKinds {
			if w.has(0, other.start) {
				return w.syntaxf(0, "%s", other.advice)
			}
		}
	}
	if w.detectCharset(); w.marked {
		return nil
	}
	return w.obeyContentType()
}

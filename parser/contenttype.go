package parser

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// labelledCharsets are the names that a content type may give, in lower case and without dashes.
var labelledCharsets = map[string]*charset{
	"utf8": utf8Charset, "usascii": utf8Charset, "ascii": utf8Charset,
	"utf16": utf16Big, "utf16be": utf16Big, "utf16le": utf16Little,
	// As in browsers: senders that say ISO-8859-1 mean € and curly quotes by its control codes.
	"iso88591": windows1252, "latin1": windows1252, "windows1252": windows1252, "cp1252": windows1252,
	"iso885915": latin9, "latin9": latin9,
}

// mediaTypeOf and charsetLabel stand in for package mime, which would allocate for every publish.
func mediaTypeOf(contentType string) string {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return trimSpace(mediaType)
}

func charsetLabel(contentType string) string {
	for _, rest, more := strings.Cut(contentType, ";"); more; {
		var parameter string
		parameter, rest, more = strings.Cut(rest, ";")
		if name, value, _ := strings.Cut(parameter, "="); named(trimSpace(name), "charset") {
			return strings.Trim(value, " \t\"'")
		}
	}
	return ""
}

// obeyContentType reads the input in the charset that its content type names, if that names one.
func (w *window) obeyContentType() error {
	label, labelled := charsetLabel(w.in.ContentType), utf8Charset
	if label == "" {
		return nil
	} else if !named(label, "utf-8") {
		labelled = labelledCharsets[withoutDashes.Replace(strings.ToLower(label))]
	}
	whole := core.Position{File: w.in.Name}
	switch {
	case labelled == nil:
		return whole.Errorf(core.CodeSyntax, "the content type's charset %s is not supported; send UTF-8, UTF-16, ISO-8859-1 or Windows-1252", core.Quote(label))
	case labelled != utf8Charset && w.plainlyUTF8(labelled):
		return whole.Errorf(core.CodeSyntax, "the content type says charset %s, but the text is UTF-8; say charset=utf-8", core.Quote(label))
	}
	w.convertFrom(labelled)
	w.marked = true
	return nil
}

// plainlyUTF8 reads as far as the window reaches, and reports whether that is UTF-8 which c would garble.
func (w *window) plainlyUTF8(c *charset) bool {
	for w.more() {
	}
	text := w.data
	if w.readErr == nil { // the reach may end inside a character
		text = bytes.TrimRight(text, string(utf8.RuneError))
	}
	if c.wide {
		return len(text) > 0 && utf8.Valid(text) && bytes.IndexByte(text, 0) < 0
	}
	return utf8.Valid(text) && utf8.RuneCount(text) < len(text)
}

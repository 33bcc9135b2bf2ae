package parser

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// byteClass is a set of ASCII bytes that a scanner or writer passes over without a closer look.
type byteClass uint8

const (
	classSpace byteClass = 1 << iota
	classDigit
	classNameStart
	className     // of an XML name, without the colon
	classXMLText  // stands for itself between tags
	classXMLValue // stands for itself in an XML attribute
	classJSONText // stands for itself in a JSON string
)

var byteClasses = func() (classes [256]byteClass) {
	for c := range byte(utf8.RuneSelf) {
		among := func(set string) bool { return strings.IndexByte(set, c) >= 0 }
		printable, digit, start := c >= ' ', unicode.IsDigit(rune(c)), unicode.IsLetter(rune(c)) || c == '_'
		for class, holds := range map[byteClass]bool{
			classSpace:     among(" \t\r\n"),
			classDigit:     digit,
			classNameStart: start,
			className:      start || digit || among("-."),
			classXMLText:   among("\t\n") || printable && !among("<>&"),
			classXMLValue:  printable && !among(`<>&"'`),
			classJSONText:  printable && !among(`"\`),
		} {
			if holds {
				classes[c] |= class
			}
		}
	}
	return classes
}()

func isSpace(c byte) bool { return byteClasses[c]&classSpace != 0 }

// span returns how many bytes at the start of s are of the class.
func span(s string, class byteClass) int {
	for i := range len(s) {
		if byteClasses[s[i]]&class == 0 {
			return i
		}
	}
	return len(s)
}

// trimSpace removes the white space of XML and JSON only: a no-break space is text.
func trimSpace(s string) string {
	s = s[span(s, classSpace):]
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func lowerASCII(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// named reports whether name is the ASCII keyword, in any letter case.
func named(name, keyword string) bool {
	return len(name) == len(keyword) && (name == keyword || strings.EqualFold(name, keyword))
}

func isXMLChar(r rune) bool {
	if r < ' ' {
		return isSpace(byte(r))
	}
	return utf8.ValidRune(r) && r != 0xFFFE && r != 0xFFFF
}

// disturbsLine reports whether a terminal may obey r, or a reader of lines may end a line at it.
func disturbsLine(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' }

// fitsXML reports whether XML can hold every character of s.
func fitsXML(s string) bool {
	rest := s[span(s, classXMLText):]
	return rest == "" || utf8.ValidString(rest) && !strings.ContainsFunc(rest, func(r rune) bool { return !isXMLChar(r) })
}

// The characters beyond ASCII that may begin a name in XML 1.0, and those that may only continue one.
var (
	nameStarts = &unicode.RangeTable{
		R16: []unicode.Range16{
			{Lo: 0xC0, Hi: 0xD6, Stride: 1}, {Lo: 0xD8, Hi: 0xF6, Stride: 1}, {Lo: 0xF8, Hi: 0x2FF, Stride: 1},
			{Lo: 0x370, Hi: 0x37D, Stride: 1}, {Lo: 0x37F, Hi: 0x1FFF, Stride: 1}, {Lo: 0x200C, Hi: 0x200D, Stride: 1},
			{Lo: 0x2070, Hi: 0x218F, Stride: 1}, {Lo: 0x2C00, Hi: 0x2FEF, Stride: 1}, {Lo: 0x3001, Hi: 0xD7FF, Stride: 1},
			{Lo: 0xF900, Hi: 0xFDCF, Stride: 1}, {Lo: 0xFDF0, Hi: 0xFFFD, Stride: 1},
		},
		R32: []unicode.Range32{{Lo: 0x10000, Hi: 0xEFFFF, Stride: 1}},
	}
	nameMarks = &unicode.RangeTable{R16: []unicode.Range16{
		{Lo: 0xB7, Hi: 0xB7, Stride: 1}, {Lo: 0x300, Hi: 0x36F, Stride: 1}, {Lo: 0x203F, Hi: 0x2040, Stride: 1},
	}}
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// unifyLineEnds turns CRLF and CR into LF.
func unifyLineEnds(s string) string {
	if strings.IndexByte(s, '\r') < 0 {
		return s
	}
	return lineEnds.Replace(s)
}

package parser

import (
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// AppendElement appends e as XML on one line, which [Document] reads back as an equal tree. A character
// that XML cannot hold becomes U+FFFD.
func AppendElement(dst []byte, e *core.Element) []byte {
	return appendTree(dst, e, compact, hasSchemaType(e))
}

// AppendIndented is [AppendElement] with a line for each element. It ends without a newline.
func AppendIndented(dst []byte, e *core.Element) []byte {
	return appendTree(dst, e, 0, hasSchemaType(e))
}

// compact is the level of an element that is written without indentation.
const compact = -1

const preserveSpace = ` xml:space="preserve"`

func hasSchemaType(e *core.Element) bool {
	return e.SchemaType != "" || slices.ContainsFunc(e.Children, hasSchemaType)
}

func appendTree(dst []byte, e *core.Element, level int, declaresXSI bool) []byte {
	dst = append(append(dst, '<'), e.Name...)
	if declaresXSI {
		dst = appendXMLAttr(dst, "xmlns:xsi", schemaInstance)
	}
	for _, a := range e.Attrs {
		dst = appendXMLAttr(dst, a.Name, a.Value)
	}
	if e.SchemaType != "" {
		dst = appendXMLAttr(dst, "xsi:type", e.SchemaType)
	}
	if e.Text == "" && len(e.Children) == 0 {
		return append(dst, "/>"...)
	}
	if trimSpace(e.Text) != e.Text {
		dst, level = append(dst, preserveSpace...), compact // indentation would now be text
	}
	dst = appendXMLEscaped(append(dst, '>'), e.Text)
	for _, child := range e.Children {
		if level == compact {
			dst = appendTree(dst, child, compact, false)
		} else {
			dst = appendTree(appendIndent(dst, level+1), child, level+1, false)
		}
	}
	if level != compact && len(e.Children) > 0 {
		dst = appendIndent(dst, level)
	}
	return appendEndTag(dst, e.Name)
}

func appendIndent(dst []byte, level int) []byte {
	dst = append(dst, '\n')
	for range level {
		dst = append(dst, "  "...)
	}
	return dst
}

func appendEndTag(dst []byte, name string) []byte {
	return append(append(append(dst, "</"...), name...), '>')
}

func appendXMLAttr(dst []byte, name, value string) []byte {
	dst = append(append(append(dst, ' '), name...), `="`...)
	return append(appendXMLEscaped(dst, value), '"')
}

// appendXMLEscaped appends s as text or as a value in double quotation marks, on one line.
func appendXMLEscaped(dst []byte, s string) []byte {
	for {
		plain := span(s, classXMLValue)
		if dst = append(dst, s[:plain]...); plain == len(s) {
			return dst
		}
		r, size := utf8.DecodeRuneInString(s[plain:])
		switch s = s[plain+size:]; {
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '"':
			dst = append(dst, "&quot;"...)
		case !isXMLChar(r):
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case disturbsLine(r):
			dst = append(strconv.AppendInt(append(dst, "&#"...), int64(r), 10), ';')
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}

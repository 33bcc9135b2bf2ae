package wire

import (
	"html"
	"strings"
	"unicode/utf8"
)

// AppendPageStart begins a page of the js format, which loads whoami from the router at a path. The page of a
// tunnel tells its parent when it ends.
func AppendPageStart(dst []byte, router string, tunnel bool) []byte {
	dst = append(dst, `<!DOCTYPE html><html><head><meta charset="utf-8"><title>KnowNow events</title><script src="`...)
	dst = append(append(dst, html.EscapeString(router)...), `?do_method=whoami"></script></head><body`...)
	if tunnel {
		dst = append(dst, ` onload="if(parent.kn_tunnelLoadCallback)parent.kn_tunnelLoadCallback(window)"`...)
	}
	return append(dst, ">\n"...)
}

// AppendScript appends an event of the js format.
func AppendScript(dst []byte, headers Form, payload []byte) []byte {
	dst = append(dst, "<script>if(parent.kn_sendCallback)parent.kn_sendCallback({elements:["...)
	for _, h := range headers {
		dst = append(appendElement(dst, h), ',')
	}
	return append(appendElement(dst, Param{Payload, string(payload)}), "]},window)</script>\n"...)
}

func appendElement(dst []byte, p Param) []byte {
	dst = appendProperty(append(dst, '{'), "name", p.Name)
	return append(appendProperty(append(dst, ','), "value", p.Value), '}')
}

func appendProperty(dst []byte, key, text string) []byte {
	if dst = append(dst, key...); strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		dst = append(dst, 'U')
	}
	return AppendLiteral(append(dst, ':'), text)
}

// AppendLiteral appends a JavaScript string that has one character for each byte of the text, and is safe
// inside a script element.
func AppendLiteral(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c < ' ' || c > '~' || c == '<':
			dst = append(dst, '\\', 'x', hexDigits[c>>4], hexDigits[c&0xF])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

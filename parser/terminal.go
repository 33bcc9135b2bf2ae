package parser

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// AppendNotificationText appends n for a person at a terminal, without a final newline: one line for a gap or
// a single event, and otherwise a heading and a line for each event. Control characters are escaped.
func AppendNotificationText(dst []byte, n core.Notification) []byte {
	dst = append(appendWord(append(dst, '['), n.Subscription), ']')
	if n.Unobserved {
		dst = append(dst, " (unobserved)"...)
	}
	if n.Gap == 0 {
		dst = appendReason(dst, n.Reason)
	}
	switch {
	case n.Gap == core.UnknownCount:
		return appendReason(append(dst, " gap: an unknown number lost"...), n.Reason)
	case n.Gap != 0:
		return appendReason(fmt.Appendf(dst, " gap: %d lost", n.Gap), n.Reason)
	case len(n.Events) == 1:
		return appendEventText(dst, n.Events[0])
	}
	dst = fmt.Appendf(dst, " %d events", len(n.Events))
	for _, e := range n.Events {
		dst = appendEventText(append(dst, "\n "...), e)
	}
	return dst
}

func appendReason(dst []byte, reason string) []byte {
	if reason == "" {
		return dst
	}
	if !printable(reason) {
		reason = strconv.Quote(reason)
	}
	return fmt.Appendf(dst, " (%s)", reason)
}

// appendEventText appends the parts of an event, each after a space.
func appendEventText(dst []byte, e *core.Event) []byte {
	pair := func(name, text string) {
		if text != "" {
			dst = appendWord(append(append(append(dst, ' '), name...), '='), text)
		}
	}
	if !e.Time.IsZero() {
		dst = e.Time.UTC().AppendFormat(append(dst, ' '), "2006-01-02T15:04:05.000Z")
	}
	if e.Topic != "" {
		dst = appendWord(append(dst, ' '), e.Topic)
	}
	e.Walk(func(name string, v core.Value) {
		dst = append(appendWord(append(dst, ' '), name), '=')
		if v.Type() == core.TypeBytes {
			dst = append(append(dst, "0x"...), v.String()...)
		} else if text := v.String(); v.Type() == core.TypeString && typedLiteral(text).Type() != core.TypeString {
			dst = strconv.AppendQuote(dst, text)
		} else {
			dst = appendWord(dst, text)
		}
	})
	pair("@recipient", e.Recipient)
	pair("@publisher", e.Publisher)
	pair("@id", e.ID)
	pair("@contentType", e.ContentType)
	switch {
	case len(e.Body) == 0:
		return dst
	case utf8.Valid(e.Body):
		dst = append(append(dst, " @body="...), core.Quote(view(e.Body))...)
	default:
		dst = append(dst, " @body=binary"...)
	}
	return fmt.Appendf(dst, " (%d bytes)", len(e.Body))
}

// appendWord appends text bare if it is one harmless word, and otherwise quoted.
func appendWord(dst []byte, text string) []byte {
	if text == "" || strings.ContainsAny(text, ` "=`) || !printable(text) {
		return strconv.AppendQuote(dst, text)
	}
	return append(dst, text...)
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

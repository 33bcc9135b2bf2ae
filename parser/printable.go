package parser

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// Printable returns text with an escape for each character that could disturb a terminal or a line of a log.
func Printable(text string) string {
	if printable(text) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case unicode.IsPrint(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		text = text[size:]
	}
	return safe.String()
}

// EventText returns e on one line, as [AppendNotificationText] shows it.
func EventText(e *core.Event) string {
	return strings.TrimPrefix(string(appendEventText(nil, e)), " ")
}

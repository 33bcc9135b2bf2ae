package parser_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestTheContentTypeGivesTheCharset(t *testing.T) {
	const word = "Zürich€"
	for parameters, e := range map[string]encoding.Encoding{
		"; charset=utf-8": unicode.UTF8, `;x=1;CHARSET="ISO-8859-1"`: charmap.Windows1252, "; charset=iso-8859-15": charmap.ISO8859_15,
		"; charset=UTF-16":   unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"; charset=utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"; charset=latin1":   unicode.UTF8BOM, "; charset=koi8-r": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), // a mark wins
	} {
		for text, mediaType := range map[string]string{
			`{"€":"` + word + `"}`: "application/json", "€,b\n" + word + ",1\n": "text/csv",
			`<?xml version="1.0" encoding="ISO-8859-1"?><event><attribute name="€" value="` + word + `"/></event>`: "text/xml",
		} {
			events, err := drain(parser.Events(iotest.OneByteReader(strings.NewReader(encode(t, e, text))), core.Input{ContentType: mediaType + parameters}))
			if err != nil || len(events) != 1 || events[0].Get("€").String() != word {
				t.Errorf("%s%s: got %s, %v", mediaType, parameters, describe(events...), err)
			}
		}
	}
}

func TestAWrongCharsetIsRefusedAndNotGarbled(t *testing.T) {
	long := `{"a":"` + strings.Repeat("€", 10_000) + `"}`
	for _, c := range []struct{ label, text, says string }{
		{"ISO-8859-1", `{"a":1}{"a":"ü"}`, "but the text is UTF-8"},
		{"ISO-8859-1", long, "but the text is UTF-8"},
		{"ISO-8859-1", " " + long, "but the text is UTF-8"},
		{"utf-16", `{"a":12}`, "but the text is UTF-8"},
		{"utf-8", "a,b\n\xfc,1\n", "not valid UTF-8"},
		{"Shift_JIS", `{}`, `"Shift_JIS" is not supported`},
	} {
		events, err := drain(parser.Events(strings.NewReader(c.text), core.Input{ContentType: "text/csv; charset=" + c.label, Limits: core.Limits{Event: 1 << 10}}))
		if len(events) > 0 || err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.20q as %s: got %s, %v", c.text, c.label, describe(events...), err)
		}
	}
}

func TestALabelledTextMayBeLongerThanWhatIsChecked(t *testing.T) {
	in := core.Input{ContentType: "text/plain; charset=latin1", Limits: core.Limits{Event: 1 << 10}}
	text, err := io.ReadAll(parser.PlainReader(strings.NewReader(strings.Repeat("\xfcb\n", 50_000)), in))
	if err != nil || string(text) != strings.Repeat("üb\n", 50_000) {
		t.Errorf("got %d bytes, %v", len(text), err)
	}
}

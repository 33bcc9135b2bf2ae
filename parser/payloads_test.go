package parser_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestPayloadsReadsWhatEventsDoes(t *testing.T) {
	outcome := func(reader core.EventReader) (text string) {
		for {
			e, err := reader.Next()
			if err != nil {
				return text + err.Error()
			}
			text += string(parser.XML.Append(nil, e))
		}
	}
	var payloads parser.Payloads
	for _, text := range []string{
		`{"a":"x"}`, "{\"a\":\"x\"}\r\n", ` {"a":"x"}`, `[{"a":"x"}]`, `{}{"b":2}`, "\ufeff{}", `{"a":`, ``, `<event><a>x</a></event>`,
		"{\x00}\x00", `<?xml version="1.0" encoding="ISO-8859-1"?><event><a>` + "\xe9" + `</a></event>`,
	} {
		got, want := outcome(payloads.Events([]byte(text), core.Input{})), outcome(parser.Events(strings.NewReader(text), core.Input{}))
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestOnlyAnEventThatIsAWholePayloadSharesItsMemory(t *testing.T) {
	for text, want := range map[string]string{`{"a":"x"}`: "y", `{"a":"x"}{"b":1}`: "x"} {
		payload := []byte(text)
		e, err := new(parser.Payloads).Events(payload, core.Input{}).Next()
		if payload[bytes.IndexByte(payload, 'x')] = 'y'; err != nil || e.Get("a").String() != want {
			t.Errorf("%s: got %v, %v", text, e, err)
		}
	}
}

func TestEachByteOfALongJSONStringIsLookedAt(t *testing.T) {
	for place := range 20 {
		for c := range 256 {
			text := strings.Repeat("x", place) + string([]byte{byte(c)}) + strings.Repeat("q", 20-place)
			e, err := parser.Events(strings.NewReader(fmt.Sprintf(`{"a":"%s"}`, text)), core.Input{}).Next()
			plain := c >= ' ' && c < 0x80 && c != '"' && c != '\\'
			if plain != (err == nil) || plain && e.Get("a").String() != text {
				t.Fatalf("%q: got %v, %v", text, e, err)
			}
		}
	}
}

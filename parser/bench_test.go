package parser_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/fixture"
	"github.com/espalier-pubsub/espalier/parser"
)

const (
	quoteXML  = fixture.QuoteXML
	quoteJSON = `{"@id":"q-10420","@topic":"/quotes/nyse","@time":"2026-01-05T09:30:00Z","symbol":"ACME","price":101.5,` +
		`"volume":12000,"open":true,"venue":"New York","note":"Opening sale today"}` + "\n"
	quoteHeader = "@id,@topic,@time,symbol,price,volume,open,venue,note\n"
	quoteRow    = "q-10420,/quotes/nyse,2026-01-05T09:30:00Z,ACME,101.5,12000,true,New York,Opening sale today\n"
)

func TestBenchmarkedEventsAreAlike(t *testing.T) {
	if len(quoteXML) != 600 {
		t.Errorf("the XML event has %d bytes", len(quoteXML))
	}
	checkText(t, describe(mustRead(t, "", quoteXML)...), describe(mustRead(t, "", quoteJSON)...))
}

// Each turn reads one event of a long stream, as a replay does.
func BenchmarkDecodeJSON(b *testing.B) {
	b.Run("ours", func(b *testing.B) { measureStream(b, "quotes.jsonl", "", quoteJSON) })
	b.Run("encoding-json", func(b *testing.B) {
		decoder := json.NewDecoder(&repeater{text: quoteJSON})
		measure(b, len(quoteJSON), func() error { return decoder.Decode(new(map[string]any)) })
	})
}

func BenchmarkDecodeCSV(b *testing.B) { measureStream(b, "quotes.csv", quoteHeader, quoteRow) }

func measureStream(b *testing.B, name, head, event string) {
	in := core.Input{Name: name, Warn: func(p core.Position, s string) { b.Fatal(p, s) }}
	r := parser.Events(io.MultiReader(strings.NewReader(head), &repeater{text: event}), in)
	measure(b, len(event), func() error {
		_, err := r.Next()
		return err
	})
}

func measure(b *testing.B, size int, decode func() error) {
	b.ReportAllocs()
	b.SetBytes(int64(size))
	for b.Loop() {
		if err := decode(); err != nil {
			b.Fatal(err)
		}
	}
}

// repeater gives its text again and again, and counts what it has given.
type repeater struct {
	text  string
	given int
}

func (r *repeater) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		copied := copy(p[n:], r.text[r.given%len(r.text):])
		n, r.given = n+copied, r.given+copied
	}
	return n, nil
}

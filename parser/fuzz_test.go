package parser_test

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func addSeeds(f *testing.F, reads []readCase, faults []faultCase) {
	for _, c := range reads {
		f.Add(c.src)
	}
	for _, c := range faults {
		f.Add(c.src)
	}
}

// referenceValue reads the next value with encoding/json, keeping the order and repeats of keys.
func referenceValue(decoder *json.Decoder) core.Value {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case string:
		return core.StringValue(token)
	case bool:
		return core.BoolValue(token)
	case json.Number:
		if n, err := strconv.ParseInt(string(token), 10, 64); err == nil {
			return core.IntValue(n)
		}
		f, _ := token.Float64()
		return core.FloatValue(f)
	case json.Delim:
		defer decoder.Token() //nolint:errcheck // the text is valid
		var items []core.Value
		for decoder.More() {
			items = append(items, referenceValue(decoder))
		}
		if token == '[' {
			return core.ListValue(items...)
		}
		var fields []core.Field
		for pair := range slices.Chunk(items, 2) {
			fields = append(fields, core.Field{Name: pair[0].String(), Value: pair[1]})
		}
		return core.RecordValue(fields...)
	}
	return core.NullValue()
}

// referenceEvents returns the objects that stand in src by themselves or in arrays, if nothing else does.
func referenceEvents(src string) (events []*core.Event, ok bool) {
	for stream := json.NewDecoder(strings.NewReader(src)); ; {
		var raw json.RawMessage
		if err := stream.Decode(&raw); err != nil {
			return events, errors.Is(err, io.EOF)
		}
		decoder := json.NewDecoder(strings.NewReader(string(raw)))
		decoder.UseNumber()
		values := []core.Value{referenceValue(decoder)}
		if values[0].Type() == core.TypeList {
			values = values[0].Items()
		}
		for _, v := range values {
			if v.Type() != core.TypeRecord {
				return nil, false
			}
			events = append(events, &core.Event{Fields: v.Fields()})
		}
	}
}

var (
	reservedKey = regexp.MustCompile(`@|\\u0040`)
	// encoding/json replaces what is no character, and we refuse it.
	damagedText = regexp.MustCompile(`not valid UTF-8|UTF-16 begins here|half of a surrogate pair`)
)

func FuzzJSONAgainstEncodingJSON(f *testing.F) {
	f.Add(quoteJSON)
	addSeeds(f, jsonReads, jsonFaults)
	f.Fuzz(func(t *testing.T, src string) {
		got := readInput(t, core.Input{}, src)
		if strings.HasPrefix(strings.TrimSpace(src), "<") || strings.ContainsAny(src, "\x00\ufeff\x1a") ||
			strings.HasPrefix(src, "\xff\xfe") || strings.HasPrefix(src, "\xfe\xff") {
			return // XML, another encoding, or the marks that joined files leave
		}
		want, valid := referenceEvents(src)
		switch {
		case got.err == nil && !valid:
			t.Fatalf("we take what encoding/json refuses: %s", describe(got.events...))
		case valid && core.CodeOf(got.err) == core.CodeSyntax && !damagedText.MatchString(got.err.Error()):
			t.Fatalf("we refuse what encoding/json takes: %v", got.err)
		case got.err == nil && !reservedKey.MatchString(src) && !slices.EqualFunc(got.events, want, (*core.Event).Identical):
			t.Fatalf("we read %q, encoding/json %q", describe(got.events...), describe(want...))
		}
		for _, e := range got.events {
			if written := parser.JSON.Append(nil, e); !json.Valid(written) {
				t.Fatalf("we write %q", written)
			}
		}
	})
}

// A table has no reference reader, since its header and separator are guessed. Whatever is guessed must not
// depend on how the bytes arrive, and must give valid events or an error with a place.
func FuzzCSV(f *testing.F) {
	addSeeds(f, csvReads, csvFaults)
	f.Fuzz(func(t *testing.T, src string) {
		got := readInput(t, core.Input{Name: "e.csv"}, src)
		if got.err != nil && core.Problems(got.err)[0].Line == 0 {
			t.Fatalf("no place in %v", got.err)
		}
		for _, e := range got.events {
			if err := core.DefaultLimits().CheckEvent(e); err != nil {
				t.Fatalf("%q: %v", describe(e), err)
			}
		}
	})
}

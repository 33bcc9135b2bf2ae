package parser_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// forExamples checks a property on the values that fixed seeds give, so that every run tests the same.
func forExamples[T any](t *testing.T, values *rapid.Generator[T], property func(T)) {
	for seed := 0; seed < 1000 && !t.Failed(); seed++ {
		property(values.Example(seed))
	}
}

func textOf(pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4), func(parts []string) string { return strings.Join(parts, "") })
}

var (
	xmlText = textOf(" ", "\t", "\r", "\n", "<", ">", "&", "&amp;", `"`, "'", "]]>", "a", "é", "😀", "\u0085", "\u2028", "\u00a0")
	anyText = rapid.OneOf(xmlText, rapid.String(), textOf("\x00", "\x1b", `\`, `\u0041`, "\uffff", "\ufeff", " ", "1", "true"))
	anyName = rapid.OneOf(anyText, rapid.SampledFrom([]string{"@id", "@@id", "@body", "@bytes", "@@bytes", "a", "a.b", "name", "value"}))
	anyBody = rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(
		rapid.OneOf(anyText, textOf("<a/>", "<p:b x='1'>\n</p:b>", "<attribute/>", "</body>", "<!--c-->", "<?xml version='1.0'?>", " ", "\r")),
		func(s string) []byte { return []byte(s) }))
)

// eventMaker draws events. JSON has no untyped text, no infinities and no repeated keys, so it gets none.
type eventMaker struct {
	*rapid.T
	forJSON bool
}

func events(forJSON bool) *rapid.Generator[*core.Event] {
	return rapid.Custom(func(t *rapid.T) *core.Event {
		e := &core.Event{
			ID: anyText.Draw(t, "id"), Topic: anyText.Draw(t, "topic"), Recipient: anyText.Draw(t, "to"), Publisher: anyText.Draw(t, "from"),
			ContentType: rapid.OneOf(rapid.Just("application/xml"), anyText).Draw(t, "type"), Body: anyBody.Draw(t, "body"),
			Fields: eventMaker{t, forJSON}.fields(3),
		}
		if rapid.Bool().Draw(t, "timed") {
			e.Time = time.Unix(0, rapid.Int64().Draw(t, "time")).In(time.FixedZone("", 3600))
		}
		return e
	})
}

func (m eventMaker) fields(depth int) (fields []core.Field) {
	names := rapid.SliceOfN(anyName, 0, 4)
	if m.forJSON {
		names = rapid.SliceOfNDistinct(anyName, 0, 4, rapid.ID)
	}
	for _, name := range names.Draw(m.T, "names") {
		fields = append(fields, core.Field{Name: name, Value: m.value(depth)})
	}
	return fields
}

func (m eventMaker) value(depth int) core.Value {
	switch kind := rapid.IntRange(0, 9).Draw(m.T, "kind"); {
	case kind == 0 && depth > 0:
		return core.RecordValue(m.fields(depth - 1)...)
	case kind == 1 && depth > 0:
		items := make([]core.Value, rapid.IntRange(0, 3).Draw(m.T, "items"))
		for i := range items {
			items[i] = m.value(depth - 1)
		}
		return core.ListValue(items...)
	case kind == 2:
		return core.IntValue(rapid.Int64().Draw(m.T, "int"))
	case kind == 3:
		return core.FloatValue(rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(m.T, "float"))
	case kind == 4:
		return core.BytesValue(rapid.SliceOf(rapid.Byte()).Draw(m.T, "bytes"))
	case kind == 5:
		return rapid.SampledFrom([]core.Value{
			core.NullValue(), core.BoolValue(true), core.BoolValue(false), core.FloatValue(math.Copysign(0, -1)),
		}).Draw(m.T, "constant")
	case kind == 6 && !m.forJSON:
		return core.UntypedValue(anyText.Draw(m.T, "untyped"))
	case kind == 7 && !m.forJSON:
		return core.FloatValue(rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}).Draw(m.T, "odd"))
	}
	return core.StringValue(anyText.Draw(m.T, "string"))
}

func checkRoundTrip(t *testing.T, format core.Format, e *core.Event) []byte {
	t.Helper()
	written := format.Append(nil, e)
	if back := mustRead(t, "", string(written)); len(back) != 1 || !back[0].Identical(e) {
		t.Fatalf("%q\nwritten as %q\ncame back %q", describe(e), written, describe(back...))
	}
	return written
}

func TestEventsRoundTripThroughXML(t *testing.T) {
	forExamples(t, events(false), func(e *core.Event) {
		if _, err := referenceTree(checkRoundTrip(t, parser.XML, e)); err != nil {
			t.Errorf("encoding/xml refuses %q: %v", parser.XML.Append(nil, e), err)
		}
	})
}

func TestEventsRoundTripThroughJSON(t *testing.T) {
	forExamples(t, events(true), func(e *core.Event) {
		if written := checkRoundTrip(t, parser.JSON, e); !json.Valid(written) || bytes.ContainsAny(written, "\r\n\u0085\u2028") {
			t.Errorf("%q is not one line of JSON", written)
		}
	})
}

func drawElement(t *rapid.T, depth int) *core.Element {
	names := rapid.SampledFrom([]string{"a", "Bc", "é", "x-1.y", "type"})
	e := &core.Element{Name: names.Draw(t, "name"), Text: xmlText.Draw(t, "text"), SchemaType: xmlText.Draw(t, "type")}
	for _, name := range rapid.SliceOfNDistinct(names, 0, 3, rapid.ID).Draw(t, "attrs") {
		e.Attrs = append(e.Attrs, core.Attr{Name: name, Value: xmlText.Draw(t, "value")})
	}
	for range rapid.IntRange(0, depth).Draw(t, "children") {
		e.Add(drawElement(t, depth-1))
	}
	return e
}

func TestElementsRoundTrip(t *testing.T) {
	trees := rapid.Custom(func(t *rapid.T) *core.Element { return drawElement(t, 3) })
	forExamples(t, trees, func(tree *core.Element) { checkTreeRoundTrip(t, tree) })
}

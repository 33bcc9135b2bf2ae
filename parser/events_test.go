package parser_test

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestUnicodeEncodings(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF8BOM, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		for file, src := range map[string]string{
			"e.xml": `<?xml version="1.0" encoding="UTF-8"?><event id="é😀" topic="t"/>`, "e.json": `{"@id":"é😀","@topic":"t"}`,
			"e.tsv": "@id\t@topic\r\né😀\tt\r\n",
		} {
			checkText(t, describe(mustRead(t, file, encode(t, e, src))...), "id:é😀 topic:t")
		}
	}
	checkFaults(t, core.Input{Name: "e"}, []faultCase{{"\xff\xfe{\x00\"\x00\x3d\xd8\"\x00", "1:3", core.CodeSyntax, "not valid UTF-16"}})
}

func TestDeclaredEncodings(t *testing.T) {
	for _, c := range []struct {
		name, text string
		encoding   encoding.Encoding
	}{{"iso-8859-1", "é", charmap.ISO8859_1}, {"Windows-1252", "é€", charmap.Windows1252}, {"UTF-16", "é€", unicode.UTF8}} {
		src := encode(t, c.encoding, `<?xml version="1.0" encoding="`+c.name+`"?><event id="`+c.text+`"/>`)
		checkText(t, describe(mustRead(t, "", src)...), "id:"+c.text)
		root, err := parser.Document("", []byte(src), core.Limits{})
		if err != nil || !root.Equal(core.NewElement("event", "id", c.text)) {
			t.Errorf("%s as a document: %v, %v", c.name, root, err)
		}
	}
}

func TestContentTellsTheFormat(t *testing.T) {
	for _, c := range []struct{ name, contentType, src, mediaType string }{
		{"e.json", "application/json", "\n<event id='a'/>", "application/xml"},
		{"e.xml", "application/x-www-form-urlencoded", ` {"@id":"a"}`, "application/json"},
		{"", "Text/CSV; charset=utf-8", "@id,b\na,", "text/csv"},
		{"", "text/tab-separated-values", "@id\tb\na\t", "text/csv"},
	} {
		in := core.Input{Name: c.name, ContentType: c.contentType}
		checkText(t, describe(readInput(t, in, c.src).events...), "id:a")
		for _, format := range []core.Format{parser.XML, parser.JSON, parser.CSV} {
			if claims := format.Claims(in, []byte(c.src)); claims != (format.MediaType == c.mediaType) {
				t.Errorf("%s claims %q: %v", format.MediaType, c.src, claims)
			} else if claims {
				events, _ := drain(format.Read(strings.NewReader(c.src), in))
				checkText(t, describe(events...), "id:a")
			}
		}
	}
	checkFaults(t, core.Input{Name: "e"}, []faultCase{
		{"a,b\n1,2", "1:1", core.CodeSyntax, "CSV needs a name"},
		{"```json\n{}", "1:1", core.CodeSyntax, "Markdown"},
		{"\n// note\n{}", "2:1", core.CodeSyntax, "comment"},
		{"\x1f\x8b\x08", "1:1", core.CodeSyntax, "gzip"},
		{"PK\x03\x04", "1:1", core.CodeSyntax, "workbook"},
	})
}

func TestExtraFormatGetsTheWholeInput(t *testing.T) {
	lines := core.Format{
		Claims: func(_ core.Input, head []byte) bool { return bytes.HasPrefix(head, []byte("@")) },
		Read:   parser.CSV.Read,
	}
	for src, want := range map[string]string{"@id,b\na,1": "id:a b=‹1›", `{"b":1}`: "b=1"} {
		events, err := drain(parser.Events(iotest.HalfReader(strings.NewReader(src)), core.Input{}, lines))
		if err != nil {
			t.Fatal(err)
		}
		checkText(t, describe(events...), want)
	}
}

func TestTheFirstIntegerThatIsRoundedIsMentioned(t *testing.T) {
	const exact = `{"a":9223372036854775807,"b":0.12345678901234567890,"c":"9223372036854775808"}` + "\n"
	for range 2 { // the second input reuses the first's memory
		got := readInput(t, core.Input{Name: "e"}, exact+`{"id":9223372036854775808} {"id":-9223372036854775809}`)
		if got.err != nil || strings.Count(got.warnings, "\n") != 1 || !strings.HasPrefix(got.warnings, `e:2:7: the integer "9223372036854775808" in "id"`) {
			t.Errorf("%+v", got)
		}
	}
}

func TestEmptyInputIsNoErrorButIsMentioned(t *testing.T) {
	for _, src := range []string{"", " \n", "[]", "<events/>", "<!-- c -->"} {
		if got := readInput(t, core.Input{Name: "e"}, src); got.err != nil || got.events != nil || got.warnings != "e: the input holds no events\n" {
			t.Errorf("%q: %+v", src, got)
		}
	}
}

// pipe gives what has been written to it. A read of more, which would block on a real pipe, fails the test.
type pipe struct {
	bytes.Buffer
	t *testing.T
}

func (p *pipe) Read(b []byte) (int, error) {
	if p.Len() == 0 {
		p.t.Fatal("the reader waits for input that the event does not need")
	}
	return p.Buffer.Read(b)
}

func TestEachEventComesAsSoonAsItIsWhole(t *testing.T) {
	wide := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	for file, writes := range map[string][]string{
		"bare.xml":    {`<event/>`, "\n<event><a>é</a></event>"},
		"wrapped.xml": {`<?xml version="1.0" encoding="latin1"?><events><event/>`, `<event></event >`},
		"lines.json":  {`{}`, "\n{\"a\":1}"},
		"array.json":  {`[{}`, `,{"a":"é"}`},
		"wide.json":   {"\xff\xfe" + encode(t, wide, `{}`), encode(t, wide, `{}`)},
		"lf.csv":      {"a,b\n1,\"x\"\n", "2,y\n"},
		"cr.csv":      {"a;b\r1,5;x\r", "2;y\r"},
		"text.tsv":    {"a\tb\tc\r\nx\ty\t\r\n", "x\ty\tz\r\n"},
	} {
		t.Run(file, func(t *testing.T) {
			input := &pipe{t: t}
			r := parser.Events(input, core.Input{Name: file})
			for _, text := range writes {
				input.WriteString(text)
				if _, err := r.Next(); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func TestLongInputKeepsItsPlacesAndItsEvents(t *testing.T) {
	const count = 5000 // many times the window, and more in all than one event may be
	for file, c := range map[string]struct{ head, line string }{
		"e.xml": {"<events>\r\n", " <event id='é'/>\r\n"}, "e.json": {"\n", " {\"@id\":\"é\"}\r"}, "e.csv": {"@id,b\r\n", "é,\r\n"},
	} {
		r := parser.Events(io.MultiReader(strings.NewReader(c.head), &repeater{text: c.line}), core.Input{Name: file, Limits: core.Limits{Event: 100}})
		var events []*core.Event
		for i := range count {
			e, err := r.Next()
			if want := (core.Position{File: file, Line: i + 2, Column: 1 + strings.Count(c.line[:1], " ")}); err != nil || r.Position() != want {
				t.Fatalf("event at %v, want %v: %v", r.Position(), want, err)
			}
			events = append(events, e)
		}
		checkText(t, describe(events...), strings.Repeat(" | id:é", count)[len(" | "):])
	}
}

func TestFailedReadIsNotTakenForTheEnd(t *testing.T) {
	broken := errors.New("disk on fire")
	for _, c := range [][2]string{
		{"", ""}, {"", "{}"}, {"", `{"a":1`}, {"", "<event/>"}, {"", "<event><a>"},
		{"e.csv", ""}, {"e.csv", "# note\n"}, {"e.csv", "a,b\n"}, {"e.csv", "a,b\n1,2"}, {"e.csv", "a\n1\n"},
	} {
		r := parser.Events(io.MultiReader(strings.NewReader(c[1]), iotest.ErrReader(broken)), core.Input{Name: c[0]})
		_, err := drain(r)
		if _, again := r.Next(); !errors.Is(err, broken) || !errors.Is(again, broken) {
			t.Errorf("%q: %v, then %v", c, err, again)
		}
	}
}

func TestLimitsHoldExactly(t *testing.T) {
	nest := func(open, inner, closing string, n int) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(closing, n)
	}
	pad := func(before, after string, n int) string {
		return before + strings.Repeat("x", n-len(before+after)) + after
	}
	for _, c := range []struct {
		file, limit string
		build       func(n int) string
	}{
		{"e.xml", "event", func(n int) string { return pad("<event><a>", "</a></event>", n) }},
		{"e.json", "event", func(n int) string { return pad(`{"a":"`, `"}`, n) }},
		{"e.csv", "event", func(n int) string { return "a,b\n" + pad("1, ", "", n) + "\n" }},
		{"e.xml", "depth", func(n int) string { return inEvent(nest("<a>", "1", "</a>", n)) }},
		{"e.json", "depth", func(n int) string { return nest(`{"a":`, "1", "}", n) }},
		{"e.json", "depth", func(n int) string { return `{"a":` + nest("[", "1", "]", n-1) + "}" }},
		{"e.xml", "attributes", func(n int) string { return inEvent(strings.Repeat("<a>1</a>", n)) }},
		{"e.json", "attributes", func(n int) string { return `{"a":[` + strings.Repeat("1,", n-1) + "1]}" }},
		{"e.csv", "attributes", func(n int) string { return strings.Repeat("a,", n) + "\n" + strings.Repeat("1,", n) }},
	} {
		for _, limits := range []core.Limits{{}, {Event: 200, Depth: 5, Attributes: 7}} {
			set := limits.OrDefaults()
			n := map[string]int{"event": set.Event, "depth": set.Depth, "attributes": set.Attributes}[c.limit]
			in := core.Input{Name: c.file, Limits: limits}
			if events, err := drain(parser.Events(strings.NewReader(c.build(n)), in)); err != nil || len(events) != 1 || set.CheckEvent(events[0]) != nil {
				t.Errorf("%s at the %s limit of %d: %d events, %v", c.file, c.limit, n, len(events), err)
			}
			_, err := drain(parser.Events(strings.NewReader(c.build(n+1)), in))
			if core.CodeOf(err) != core.CodeTooLarge || !strings.Contains(err.Error(), "<limits "+c.limit+">") {
				t.Errorf("%s past the %s limit of %d: %v", c.file, c.limit, n, err)
			}
		}
	}
}

func TestEndlessEventIsRefusedEarly(t *testing.T) {
	const limit = 50_000
	for _, c := range [][2]string{
		{"", "<event><a>"}, {"", "<event id='"}, {"", "<"}, {"", "<!--"}, {"", "<!DOCTYPE "}, {"", "<event><![CDATA["},
		{"", `{"a":"`}, {"", `{"a":1`}, {"e.csv", ""}, {"e.csv", "a,b\n1,\""},
	} {
		endless := &repeater{text: "x"}
		src := io.MultiReader(strings.NewReader(c[1]), io.LimitReader(endless, 100*limit))
		_, err := drain(parser.Events(src, core.Input{Name: c[0], Limits: core.Limits{Event: limit}}))
		if core.CodeOf(err) != core.CodeTooLarge || endless.given > 3*limit {
			t.Errorf("%q: after %d bytes, %v", c, endless.given, err)
		}
	}
}

func TestShortTextCannotSpellHugeEvents(t *testing.T) {
	tag := strings.Repeat("n", 200)
	checkFaults(t, core.Input{Name: "e"}, []faultCase{
		{inEvent(strings.Repeat("<"+tag+">x", 60) + strings.Repeat("<a/>", 9000) + strings.Repeat("</"+tag+">", 60)),
			"1:1", core.CodeTooLarge, "<limits event>"},
		{`<events xmlns="` + strings.Repeat("u", 5000) + `"><event><body><a/></body></event></events>`,
			"1:1", core.CodeTooLarge, "over 4KiB"},
	})
}

func TestSmallEventDoesNotKeepItsLongText(t *testing.T) {
	const count = 32
	padding := strings.Repeat(" ", 1<<20)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, c := range []struct{ file, head, event, want string }{
		{"e.xml", "", "<event id='i'><r><a>b</a></r><!--" + padding + "--></event>", "id:i r={a=‹b›}"},
		{"e.json", "", `{"l":[{"a":"b"}]` + padding + "}", `l=[{a="b"}]`},
		{"e.csv", "a,b\n", "1,x" + padding + "\n", "a=‹1› b=‹x›"},
	} {
		before := heap()
		src := io.MultiReader(strings.NewReader(c.head), io.LimitReader(&repeater{text: c.event}, int64(count*len(c.event))))
		events, err := drain(parser.Events(src, core.Input{Name: c.file}))
		if kept := heap() - before; err != nil || len(events) != count || kept > count*len(padding)/4 {
			t.Fatalf("%s: %d events keep %d bytes: %v", c.file, len(events), kept, err)
		}
		checkText(t, describe(events[0]), c.want)
	}
}

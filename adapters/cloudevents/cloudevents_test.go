package cloudevents_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

const (
	structured = "application/cloudevents+json"
	batch      = "application/cloudevents-batch+json"
	head       = `"id":"1","specversion":"1.0","source":"/shop","type":"order.placed"`
)

var format, _ = cloudevents.Codec.New(nil)

func headers(pairs ...string) http.Header {
	h := http.Header{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		h.Add(pairs[0], pairs[1])
	}
	return h
}

func binaryHead(more ...string) http.Header {
	return headers(append([]string{"ce-specversion", "1.0", "ce-id", "1", "ce-source", "/shop", "ce-type", "order.placed"}, more...)...)
}

func read(header http.Header, body string) (events []*core.Event, err error) {
	in := core.Input{ContentType: header.Get("Content-Type"), Headers: header, Limits: core.Limits{Event: 4 << 10}}
	for reader := parser.Events(strings.NewReader(body), in, format); ; {
		e, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		events = append(events, e)
	}
}

func one(t *testing.T, header http.Header, body string) *core.Event {
	t.Helper()
	events, err := read(header, body)
	ct.Must(t, err)
	ct.Equal(t, len(events), 1)
	return events[0]
}

func written(e *core.Event) string { return string(format.Append(nil, e)) }

func asBinary(e *core.Event) cloudevents.Message {
	return cloudevents.Binary(core.Notification{Events: []*core.Event{e}})[0]
}

var rests = []string{
	``,
	`,"time":"2026-01-05T10:30:00.120+01:00","subject":"é \"%41\" 😀","dataschema":"urn:x","n":-7,"ok":true,"text":"7","none":""`,
	`,"time":"2016-12-31T23:59:60Z"`,
	`,"datacontenttype":"text/plain"`,
	`,"data":{"z":9223372036854775807,"a":[1,2.0,null,{}],"n":{"m":[]},"a.b":"\u0000"}`,
	`,"data":{"@id":"urn:x","@@topic":1,"@body":[],"@ce":{"type":"forged"},"@ce.type":"forged","@@ce":2,"ce":3,"":4}`,
	`,"datacontenttype":"application/ld+json; charset=utf-8","data":{"id":2,"type":"inner"}`,
	`,"data":{}`, `,"data":null`, `,"data":[1,{"a":2}]`, `,"data":"{\"a\":1}"`, `,"data":""`, `,"data":1.5`, `,"data":false`,
	`,"datacontenttype":"application/xml","data":"<a b=\"c\"/>"`,
	`,"datacontenttype":"text/plain","data":""`,
	`,"datacontenttype":"text/plain","data_base64":"aGk="`,
	`,"datacontenttype":"application/json","data_base64":"eyJhIjogMX0="`,
	`,"data_base64":"AP8="`, `,"data_base64":""`,
}

func TestAStructuredEventComesOutAsItWentInEvenByWayOfOtherFormats(t *testing.T) {
	for _, rest := range rests {
		given := "{" + head + rest + "}"
		e := one(t, headers("Content-Type", "Application/CloudEvents+JSON; charset=UTF-8"), given)
		ct.Equal(t, written(e), given)
		ct.Equal(t, e.ID+" "+e.Publisher+" "+e.Topic, "1 /shop order.placed")
		ct.Equal(t, e.Any("@ce.type", func(v core.Value) bool { return v.String() != "order.placed" }), false)
		for _, other := range []core.Format{parser.JSON, parser.XML} {
			ct.Equal(t, written(one(t, nil, string(other.Append(nil, e)))), given)
		}
	}
}

func TestRandomEventsSurviveEveryMode(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	pieces := []string{"a", "%", "41", `"`, `\`, " ", "é", "😀", "@", "ce", ".", "id", ",", "<"}
	word := func() (text string) {
		for range 1 + random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	var value func(depth int) any
	value = func(depth int) any {
		if depth == 0 {
			return []any{word(), random.Int64(), 1 + random.Float64(), true, nil}[random.IntN(5)]
		}
		return []any{map[string]any{word(): value(depth - 1), word(): value(0)}, []any{value(depth - 1)}}[random.IntN(2)]
	}
	exactly := func(text string) (v any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		ct.Must(t, decoder.Decode(&v))
		return v
	}
	for range 500 {
		given, err := json.Marshal(map[string]any{
			"specversion": "1.0", "id": word(), "source": word(), "type": word(), "ext": word(), "datacontenttype": "application/json", "data": value(random.IntN(4)),
		})
		ct.Must(t, err)
		e := one(t, headers("Content-Type", structured), string(given))
		n := core.Notification{Events: []*core.Event{e}}
		for _, m := range []cloudevents.Message{cloudevents.Structured(n)[0], cloudevents.Binary(n)[0], cloudevents.Batched(n)[0]} {
			got := written(one(t, m.Header, string(m.Body)))
			if !reflect.DeepEqual(exactly(got), exactly(string(given))) {
				t.Fatalf("%s\nbecame %s\nby %v", given, got, m.Header)
			}
		}
	}
}

func TestHeadersAreTextAndBodiesKeepTheirBytes(t *testing.T) {
	for sent, want := range map[string]string{
		"007": "007", "true": "true", "Euro%20%e2%82%AC": "Euro €", `"a \"b\" %2541"`: `a "b" %41`, "100%": "100%", "%zz%4": "%zz%4", "a+b": "a+b",
	} {
		got := one(t, binaryHead("ce-note", sent), "").Get("@ce.note")
		ct.Equal(t, got.Type().String()+" "+got.String(), "string "+want)
	}
	for _, c := range [][3]string{
		{"text/plain", " hi\r\n", `"data":" hi\r\n"`},
		{"text/plain; charset=latin1", "\xe9", `"data_base64":"6Q=="`},
		{"text/csv", "a,b\n1,2", `"data":"a,b\n1,2"`},
		{"application/octet-stream", "hi", `"data_base64":"aGk="`},
		{"application/json", "[ 1.50,\n18446744073709551615 ]", `"data":[1.50,18446744073709551615]`},
		{"application/json", `{"@id":"x","n":9007199254740993}`, `"data":{"@id":"x","n":9007199254740993}`},
	} {
		e := one(t, binaryHead("Content-Type", c[0], "ce-subject", "a%20%22%25%C3%A9"), c[1])
		ct.Says(t, written(e), `"datacontenttype":"`+c[0]+`",`+c[2]+"}")
		m := asBinary(e)
		ct.Equal(t, fmt.Sprint(m.Header), fmt.Sprint(binaryHead("Content-Type", c[0], "ce-subject", "a%20%22%25%C3%A9")))
		ct.Equal(t, string(m.Body), c[1])
	}
	ct.Equal(t, asBinary(one(t, binaryHead(), "")).Header.Get("Content-Type"), structured+"; charset=utf-8")
}

func TestAnOrdinaryEventBecomesAValidCloudEvent(t *testing.T) {
	const start = `{"id":"1","specversion":"1.0","source":"/espalier","type":"espalier.event",`
	for given, want := range map[string]string{
		`"@topic":"/q","@publisher":"my shop","@time":0,"n":1`: `{"id":"1","specversion":"1.0","source":"my%20shop","type":"/q","time":"1970-01-01T00:00:00Z","datacontenttype":"application/json","data":{"n":1}}`,
		`"@topic":"a\nb","@publisher":"1:%","@recipient":"r"`:  `{"id":"1","specversion":"1.0","source":"1%3A%25","type":"a%0Ab","recipient":"r"}`,
		`"@body":"hi"`: start + `"datacontenttype":"text/plain; charset=utf-8","data":"hi"}`,
		`"@body":"{","@contentType":"application/json"`: start + `"datacontenttype":"application/json","data_base64":"ew=="}`,
		`"@bodyBase64":"/w==","@contentType":"x\r\ny"`:  start + `"data_base64":"/w=="}`,
		`"n":1,"@body":"hi"`:                            start + `"datacontenttype":"application/json","data":{"n":1,"@body":"hi"}}`,
		`"@ce":{"Bad Name":1}`:                          start + `"datacontenttype":"application/json","data":{"@ce":{"Bad Name":1}}}`,
	} {
		ct.Equal(t, written(one(t, nil, `{"@id":"1",`+given+`}`)), want)
		one(t, headers("Content-Type", structured), want)
	}
}

func TestWhatAFilterRemovesIsGone(t *testing.T) {
	e := one(t, headers("Content-Type", structured), "{"+head+`,"token":"t","data":{"card":"4111","n":1}}`)
	ct.Equal(t, written(e.Without("card").Without("@ce.token")), "{"+head+`,"data":{"n":1}}`)
}

func TestAFaultIsNamedAndPlaced(t *testing.T) {
	for body, want := range map[string]string{
		`{"specversion":"1.0","type":"t","id":null}`:                 `lacks the required "id" and "source"`,
		`{"specversion":"0.3"}`:                                      `specversion is "0.3"`,
		`{"specversion":1.0,"id":"1","source":"s","type":"t"}`:       `"specversion" must be a string`,
		`{"specversion":"1.0","id":"","source":"s","type":"t"}`:      `"id" must be a string that is not empty`,
		"{" + head + `,"id":"2"}`:                                    `has "id" twice`,
		"{" + head + `,"@topic":"x"}`:                                `no members such as "@id"`,
		"{" + head + `,"myExt":1}`:                                   `"myExt" is no name`,
		"{" + head + `,"n":2147483648}`:                              `"n" must be a string, a boolean or an integer of 32 bits`,
		"{" + head + `,"n":{}}`:                                      `"n" must be a string`,
		"{" + head + `,"subject":"a\r\nb"}`:                          "control character",
		"{" + head + `,"time":"2026-01-05 09:30"}`:                   "RFC 3339",
		"{" + head + `,"datacontenttype":"json"}`:                    "must be a media type",
		"{" + head + `,"data":1,"data_base64":""}`:                   "has both",
		"{" + head + `,"data_base64":"!"}`:                           "base64",
		"{" + head + `,"datacontenttype":"text/plain","data":{}}`:    `"data" must be a string`,
		"{" + head + `,"data":"` + strings.Repeat("x", 5<<10) + `"}`: "<limits event>",
	} {
		_, err := read(headers("Content-Type", batch), "[{"+head+"},\n"+body+"]")
		ct.Says(t, fmt.Sprint(err), want)
		ct.Equal(t, core.Problems(err)[0].Line, 2)
	}
	asJSON := binaryHead("Content-Type", "application/json")
	for _, c := range []struct {
		header     http.Header
		body, want string
	}{
		{headers("ce-id", "1", "ce-type", "t"), "{}", `lacks the required "ce-specversion" and "ce-source"`},
		{binaryHead("ce-id", "2"), "", `has "ce-id" twice`},
		{binaryHead("ce-subject", "%C0%A0"), "", `"ce-subject" is not UTF-8`},
		{binaryHead("ce-subject", "a%0D%0AX:%20y"), "", "control character"},
		{binaryHead("ce-data", "base64"), "", `"ce-data" is no name`},
		{binaryHead("ce-datacontenttype", "text/plain"), "", "as Content-Type"},
		{binaryHead("Content-Type", "plain"), "x", "Content-Type must be a media type"},
		{binaryHead(), strings.Repeat("x", 5<<10), "<limits event>"},
		{binaryHead(), strings.Repeat(" ", 5<<10), "<limits event>"},
		{asJSON, "{\n \"é\":x}", "2:6: the CloudEvent's data is not the JSON"},
		{asJSON, `1,"more":2`, "1:2: the CloudEvent's data is not the JSON"},
		{asJSON, `{"a":1e999}`, "1:6: in the CloudEvent's data"},
		{headers("Content-Type", "application/cloudevents+avro"), "", "are not read as"},
	} {
		_, err := read(c.header, c.body)
		ct.Says(t, fmt.Sprint(err), c.want)
	}
}

func TestOtherInputIsLeftAlone(t *testing.T) {
	e := one(t, headers("Content-Type", "application/json", "ce-other", "x"), "{"+head+"}")
	ct.Equal(t, string(parser.JSON.Append(nil, e)), "{"+head+"}")
}

func FuzzWhatIsReadIsWrittenAsACloudEvent(f *testing.F) {
	for _, rest := range rests {
		f.Add(structured, "", "{"+head+rest+"}")
	}
	f.Add("application/json", `"%41\"`, `{"a":[1]}`)
	f.Add("text/plain", "%", "hi")
	f.Fuzz(func(t *testing.T, contentType, note, body string) {
		events, _ := read(binaryHead("Content-Type", contentType, "ce-note", note), body)
		for _, e := range events {
			again, err := read(headers("Content-Type", structured), written(e))
			if core.CodeOf(err) == core.CodeTooLarge {
				return
			}
			ct.Must(t, err)
			ct.Equal(t, again[0].ID+again[0].Get("@ce.note").String(), e.ID+e.Get("@ce.note").String())
		}
	})
}

// BenchmarkOtherInput shows what having the codec costs a request that is no CloudEvent.
func BenchmarkOtherInput(b *testing.B) {
	in := core.Input{ContentType: "application/xml", Headers: headers("Content-Type", "application/xml", "User-Agent", "x", "Accept-Encoding", "gzip")}
	body := "<event>" + strings.Repeat(`<attribute name="price" type="float" value="101.5"/>`, 10) + "</event>"
	for name, formats := range map[string][]core.Format{"without": nil, "with": {format}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				reader := parser.Events(strings.NewReader(body), in, formats...)
				_, err := reader.Next()
				if _, end := reader.Next(); err != nil || !errors.Is(end, io.EOF) {
					b.Fatal(err, end)
				}
			}
		})
	}
}

package cloudevents

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

// What an event gets that has no publisher or no topic.
const (
	usualSource = "/espalier"
	usualType   = "espalier.event"
)

// form is how the JSON format holds some data.
type form uint8

const (
	formNone form = iota
	formJSON
	formText
	formBase64
)

// cloudEvent is an event that is ready to be written in any mode.
type cloudEvent struct {
	context attributes
	data    []byte
	form    form
}

func convert(e *core.Event) cloudEvent {
	context, p := split(e)
	c, declared := cloudEvent{context: context, data: p.body}, context.text(contentTypeName)
	switch {
	case len(p.members) > 0 || p.givenAs == asObject:
		c.data, c.form = appendValue(nil, core.RecordValue(withBody(p)...)), formJSON
		if p.contentType = declared; !hasSyntax(declared, "json") {
			p.contentType = web.JSON
		}
	case len(p.body) == 0 && p.givenAs == "":
		return c
	case p.givenAs == asBase64 || !utf8.Valid(p.body) || hasSyntax(p.contentType, "json") && !json.Valid(p.body):
		c.form = formBase64
	case hasSyntax(p.contentType, "json"):
		c.form = formJSON
	default:
		c.form = formText
	}
	if !isMediaType(p.contentType) {
		p.contentType = map[form]string{formJSON: web.JSON, formText: "text/plain; charset=utf-8"}[c.form]
	}
	cameWithContext := len(p.members) < len(e.Fields)
	implied := cameWithContext && declared == "" && p.contentType == web.JSON && c.form == formJSON
	if p.contentType != declared && p.contentType != "" && !implied {
		c.context = append(context.without(contentTypeName), text(contentTypeName, p.contentType))
	}
	return c
}

// split returns the context that an event came with or, if it has no valid one, a context made of its envelope.
func split(e *core.Event) (attributes, payload) {
	id := text("id", printable(e.ID))
	p := payload{members: e.Fields, body: e.Body, contentType: e.ContentType}
	if i := slices.IndexFunc(e.Fields, func(f core.Field) bool { return f.Name == contextName }); i >= 0 {
		kept := attributes(e.Fields[i].Value.Fields())
		if context := append(attributes{id}, kept.without(dataName)...); context.check("") == nil {
			p.givenAs, p.members = kept.text(dataName), slices.Concat(e.Fields[:i], e.Fields[i+1:])
			for i, f := range p.members {
				if shadowsContext(f.Name) && f.Name[1] == '@' {
					p.members[i].Name = f.Name[1:]
				}
			}
			return context, p
		}
	}
	context := attributes{id, text("specversion", version), text("source", reference(e.Publisher)), text("type", printable(cmp.Or(e.Topic, usualType)))}
	if !e.Time.IsZero() {
		context = append(context, text("time", e.Time.UTC().Format(time.RFC3339Nano)))
	}
	if e.Recipient != "" {
		context = append(context, text("recipient", printable(e.Recipient)))
	}
	return context, p
}

// printable escapes a text only if an attribute could not hold it.
func printable(value string) string {
	if utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl) {
		return value
	}
	return percentEncode(value, "%")
}

// reference makes a URI reference of a publisher's name.
func reference(publisher string) string {
	escaped := percentEncode(cmp.Or(publisher, usualSource), "\"<>\\^`{|}")
	if _, err := url.Parse(escaped); err != nil {
		return url.QueryEscape(publisher)
	}
	return escaped
}

// withBody returns the members of the data. A CloudEvent has one payload, so a body beside them goes among them.
func withBody(p payload) []core.Field {
	if len(p.body) == 0 {
		return p.members
	}
	body := text("@body", string(p.body))
	if !utf8.Valid(p.body) {
		body = text("@bodyBase64", base64.StdEncoding.EncodeToString(p.body))
	}
	if p.contentType == "" {
		return append(slices.Clip(p.members), body)
	}
	return append(slices.Clip(p.members), text("@contentType", p.contentType), body)
}

// appendValue appends a value as the JSON of ordinary events has it.
func appendValue(dst []byte, v core.Value) []byte {
	const opening = `{"v":`
	start := len(dst)
	dst = parser.JSON.Append(dst, &core.Event{Fields: []core.Field{{Name: "v", Value: v}}})
	return append(dst[:start], dst[start+len(opening):len(dst)-1]...)
}

// structured is kept on each event, so that a further subscriber costs no further encoding.
var structured = core.NewMemo(func(e *core.Event) []byte {
	c := convert(e)
	object := appendValue(nil, core.RecordValue(c.context...))
	switch object = object[:len(object)-1]; c.form {
	case formNone:
	case formJSON:
		line := bytes.NewBuffer(append(object, `,"data":`...))
		_ = json.Compact(line, c.data) // it is valid, but may have line ends
		object = line.Bytes()
	case formText:
		object = parser.AppendStringJSON(append(object, `,"data":`...), string(c.data))
	case formBase64:
		object = append(base64.StdEncoding.AppendEncode(append(object, `,"data_base64":"`...), c.data), '"')
	}
	return append(object, '}')
})

func appendStructured(dst []byte, e *core.Event) []byte { return append(dst, structured.Of(e)...) }

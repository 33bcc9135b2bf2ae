package cloudevents

import (
	"cmp"
	"encoding/base64"
	"io"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

// payload is the data of a CloudEvent as an event holds it.
type payload struct {
	members     []core.Field
	body        []byte
	contentType string // of the body
	givenAs     string
}

// jsonPayload is that of any JSON value.
func jsonPayload(v core.Value, contentType string) payload {
	switch {
	case v.Type() != core.TypeRecord:
		return payload{body: appendValue(nil, v), contentType: cmp.Or(contentType, web.JSON)}
	case len(v.Fields()) == 0:
		return payload{givenAs: asObject}
	}
	return payload{members: v.Fields()}
}

// newEvent takes a context that has been checked.
func newEvent(context attributes, data payload) *core.Event {
	e := &core.Event{
		ID: context.text("id"), Publisher: context.text("source"), Topic: context.text("type"),
		Body: data.body, ContentType: data.contentType,
	}
	e.Time, _ = parseTime(context.text("time")) // with none, the broker gives it one
	if context = context.without("id"); data.givenAs != "" {
		context = append(context, text(dataName, data.givenAs))
	}
	e.Fields = append(make([]core.Field, 0, 1+len(data.members)), core.Field{Name: contextName, Value: core.RecordValue(context...)})
	for _, f := range data.members {
		if shadowsContext(f.Name) {
			f.Name = "@" + f.Name
		}
		e.Fields = append(e.Fields, f)
	}
	return e
}

// structuredReader leaves the JSON, with its limits and positions, to the reader of ordinary events.
type structuredReader struct {
	core.EventReader
	err error
}

func newStructuredReader(r io.Reader, in core.Input) *structuredReader {
	s := &structuredReader{EventReader: parser.JSON.Read(r, in)}
	if name := essence(in.ContentType); name != structuredType && name != batchType {
		s.err = core.Errorf(web.CodeUnsupported, "CloudEvents are not read as %s; send %s, %s or ce- headers", core.Quote(name), structuredType, batchType)
	}
	return s
}

func (s *structuredReader) Next() (e *core.Event, err error) {
	if s.err != nil {
		return nil, s.err
	}
	object, err := s.EventReader.Next()
	if err != nil {
		return nil, err
	}
	if e, err = fromObject(object); err != nil {
		s.err = s.Position().Locate(err)
	}
	return e, s.err
}

func fromObject(object *core.Event) (*core.Event, error) {
	if !object.Identical(&core.Event{Fields: object.Fields}) {
		return nil, core.Errorf(core.CodeBadStructure, `a CloudEvent has no members such as "@id" or "@topic"; its "id" and "type" give those`)
	}
	var context attributes
	var data []core.Field
	for _, f := range object.Fields {
		switch {
		case f.Value.Type() == core.TypeNull && f.Name != dataName: // as if it were left out
		case f.Name == dataName || f.Name == base64Name:
			data = append(data, f)
		default:
			context = append(context, f)
		}
	}
	if err := context.check(""); err != nil {
		return nil, err
	}
	switch len(data) {
	case 0:
		return newEvent(context, payload{}), nil
	case 1:
		p, err := memberPayload(data[0], context.text(contentTypeName))
		if err != nil {
			return nil, err
		}
		return newEvent(context, p), nil
	}
	return nil, core.Errorf(core.CodeBadStructure, "the CloudEvent has both %q and %q; give the data once", data[0].Name, data[1].Name)
}

func memberPayload(member core.Field, contentType string) (payload, error) {
	content, isText := member.Value.Text()
	switch {
	case member.Name == base64Name:
		body, err := base64.StdEncoding.DecodeString(content)
		if err != nil || !isText {
			return payload{}, core.Errorf(core.CodeBadValue, "the CloudEvent's %q must be a string of base64, not %s", base64Name, core.Quote(member.Value.String()))
		}
		return payload{body: body, contentType: contentType, givenAs: asBase64}, nil
	case contentType == "" || hasSyntax(contentType, "json"):
		return jsonPayload(member.Value, contentType), nil
	case member.Value.Type() == core.TypeNull:
		return payload{}, nil
	case !isText:
		return payload{}, core.Errorf(core.CodeBadValue, "the CloudEvent's %q must be a string, since its %s %s is not JSON", dataName, contentTypeName, core.Quote(contentType))
	case content == "":
		return payload{contentType: contentType, givenAs: asText}, nil
	}
	return payload{body: []byte(content), contentType: contentType}, nil
}

package link

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

const (
	// valueAttribute holds a payload that is no event but short text, such as a sensor's reading.
	valueAttribute = "value"
	longestValue   = 1024

	retainedAttribute = "@retained"
)

// readPayload appends the events in a payload or, if it is anything else, one event with it as the body.
// Only a limit makes it fail.
func readPayload(payloads *parser.Payloads, events []*core.Event, m *Message, in core.Input, formats []core.Format) ([]*core.Event, error) {
	in.ContentType = m.ContentType
	before, size := len(events), 0
	for reader := payloads.Events(m.Payload, in, formats...); ; {
		e, err := reader.Next()
		switch {
		case err == nil:
			if events = append(events, e); len(events) > before+1 {
				size += e.Size()
			}
			if size > in.Limits.Request {
				return events[:before], core.TooLarge("the size of the message's events", "request", core.FormatSize(in.Limits.Request))
			}
		case errors.Is(err, io.EOF) && len(events) > before:
			return events, nil
		case core.CodeOf(err) == core.CodeTooLarge:
			return events[:before], err
		default:
			return append(events[:before], rawEvent(m)), nil
		}
	}
}

func rawEvent(m *Message) *core.Event {
	e := &core.Event{Body: m.Payload, ContentType: m.ContentType}
	if e.ContentType == "" && parser.RootTag(m.Payload) != "" {
		e.ContentType = parser.XML.MediaType
	}
	if text, ok := shortText(m.Payload); ok {
		e.Fields = []core.Field{{Name: valueAttribute, Value: core.UntypedValue(text)}}
	}
	return e
}

func shortText(payload []byte) (text string, ok bool) {
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	if len(payload) > longestValue || !utf8.Valid(payload) || bytes.ContainsFunc(payload, unprintable) {
		return "", false
	}
	text = strings.TrimSpace(string(payload))
	return text, text != ""
}

// The values of the parameter format.
const (
	formatAuto = "auto"
	formatJSON = "json"
	formatXML  = "xml"
	formatRaw  = "raw"
)

// writePayload sets a message's payload and content type. It appends to a buffer, which it returns.
func writePayload(m *Message, e *core.Event, format string, buffer []byte) []byte {
	if format == formatRaw {
		m.Payload, m.ContentType = e.Body, e.ContentType
		if value := e.Get(valueAttribute); len(e.Body) == 0 && value.Present() {
			m.Payload = []byte(value.String())
		}
		return buffer
	}
	chosen := &parser.JSON
	if format == formatXML || format == formatAuto && changedByJSON(core.RecordValue(e.Fields...)) {
		chosen = &parser.XML
	}
	start := len(buffer)
	buffer = chosen.Append(buffer, e)
	m.Payload, m.ContentType = buffer[start:len(buffer):len(buffer)], chosen.MediaType
	return buffer
}

// changedByJSON reports whether predicates could tell a value from what JSON makes of it, which is a string for
// untyped text and for a float that is no number.
func changedByJSON(v core.Value) bool {
	switch v.Type() {
	case core.TypeUntyped:
		_, isNumber := v.Float()
		_, isBool := v.Bool()
		return isNumber || isBool
	case core.TypeFloat:
		f, _ := v.Float()
		return math.IsNaN(f) || math.IsInf(f, 0)
	case core.TypeRecord:
		for _, f := range v.Fields() {
			if changedByJSON(f.Value) {
				return true
			}
		}
	case core.TypeList:
		for _, item := range v.Items() {
			if changedByJSON(item) {
				return true
			}
		}
	}
	return false
}

// cameRaw reports whether an event is just what rawEvent makes of its body, so that a bridge can pass that on.
func cameRaw(e *core.Event, limits core.Limits) bool {
	if len(e.Body) == 0 || len(e.Fields) > 1 || e.Publisher != "" {
		return false
	}
	read, err := readPayload(new(parser.Payloads), nil, &Message{Payload: e.Body, ContentType: e.ContentType}, core.Input{Limits: limits}, nil)
	return err == nil && bytes.Equal(read[0].Body, e.Body) && core.RecordValue(read[0].Fields...).Identical(core.RecordValue(e.Fields...))
}

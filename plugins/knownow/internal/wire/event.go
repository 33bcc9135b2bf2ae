package wire

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// Event makes an event of headers that each have their own name. They become untyped attributes, or bytes if
// they are not UTF-8, and kn_payload the body.
func Event(topic string, headers Form) *core.Event {
	e := &core.Event{Topic: topic, Fields: make([]core.Field, 0, len(headers))}
	for _, h := range headers {
		if h.Name == Payload {
			e.Body = []byte(h.Value)
			continue
		}
		value := valueOf(h.Value)
		if h.Name == ContentType && value.Type() == core.TypeUntyped {
			e.ContentType = h.Value
		}
		e.Fields = append(e.Fields, core.Field{Name: h.Name, Value: value})
	}
	return e
}

func valueOf(text string) core.Value {
	if utf8.ValidString(text) {
		return core.UntypedValue(text)
	}
	return core.BytesValue([]byte(text))
}

func textOf(v core.Value) string {
	if text, ok := v.Text(); ok {
		return text
	}
	if raw, ok := v.Bytes(); ok {
		return string(raw)
	}
	return v.String()
}

// Header returns one of the headers whose names begin with kn_, or "". An event that was not published through
// KnowNow has its id and time as kn_id and kn_time_t.
func Header(e *core.Event, name string) string {
	for i := range e.Fields {
		if f := &e.Fields[i]; f.Name == name && f.Value.Present() {
			return textOf(f.Value)
		}
	}
	switch {
	case name == ID:
		return e.ID
	case name == Time && !e.Time.IsZero():
		return strconv.FormatInt(e.Time.Unix(), 10)
	}
	return ""
}

// AppendHeaders appends an event's headers but for kn_payload, each name once, and returns the payload too.
// Nested attributes get dotted names, and the values of one name are joined by commas. The extra headers replace
// any of their names.
func AppendHeaders(dst Form, e *core.Event, extra Form) (headers Form, payload []byte) {
	start := len(dst)
	dst, payload = appendAttributes(dst, e), e.Body
	set := func(name, value string) {
		if i := slices.IndexFunc(dst[start:], func(p Param) bool { return p.Name == name }); i >= 0 {
			dst[start+i].Value = value
		} else {
			dst = append(dst, Param{name, value})
		}
	}
	if i := slices.IndexFunc(dst[start:], func(p Param) bool { return p.Name == Payload }); i >= 0 {
		if len(payload) == 0 {
			payload = []byte(dst[start+i].Value)
		}
		dst = slices.Delete(dst, start+i, start+i+1)
	}
	for _, required := range [...]string{ID, Time} {
		if !dst[start:].Has(required) {
			dst = append(dst, Param{required, Header(e, required)})
		}
	}
	if e.ContentType != "" {
		set(ContentType, e.ContentType)
	}
	for _, p := range extra {
		set(p.Name, p.Value)
	}
	return dst, payload
}

func appendAttributes(dst Form, e *core.Event) Form {
	const few = 24
	start := len(dst)
	for i := range e.Fields {
		f := &e.Fields[i]
		if i == few || !f.Value.Present() || dst[start:].Has(f.Name) {
			return append(dst[:start], flatten(e)...)
		}
		dst = append(dst, Param{f.Name, textOf(f.Value)})
	}
	return dst
}

func flatten(e *core.Event) (headers Form) {
	values := map[string][]string{}
	e.Walk(func(name string, v core.Value) {
		if values[name] == nil {
			headers = append(headers, Param{Name: name})
		}
		values[name] = append(values[name], textOf(v))
	})
	for i := range headers {
		headers[i].Value = strings.Join(values[headers[i].Name], ",")
	}
	return headers
}

// FormOf returns all of an event's headers, with extra ones as for [AppendHeaders].
func FormOf(e *core.Event, extra Form) Form {
	headers, payload := AppendHeaders(nil, e, extra)
	return append(headers, Param{Payload, string(payload)})
}

// Amend returns a new event, for a topic, that is e with some headers changed. It keeps the types of the other
// attributes, and e's kn_id and kn_time_t.
func Amend(e *core.Event, topic string, changes Form) *core.Event {
	for _, kept := range [...]string{ID, Time} {
		if !changes.Has(kept) {
			changes = append(slices.Clip(changes), Param{kept, Header(e, kept)})
		}
	}
	next := Event(topic, changes)
	changed := make(map[string]bool, len(changes))
	for _, p := range changes {
		changed[p.Name] = true
	}
	if next.Time, next.Publisher = e.Time, e.Publisher; !changed[Payload] {
		next.Body = e.Body
	}
	if !changed[ContentType] {
		next.ContentType = e.ContentType
	}
	next.Fields = append(slices.DeleteFunc(slices.Clone(e.Fields), func(f core.Field) bool { return changed[f.Name] }), next.Fields...)
	return next
}

// Same reports whether two events say the same, whenever they were sent and whichever routes they took.
func Same(a, b *core.Event) bool {
	return bytes.Equal(a.Body, b.Body) && maps.Equal(content(a), content(b))
}

func content(e *core.Event) map[string]string {
	headers, payload := AppendHeaders(nil, e, nil)
	said := make(map[string]string, len(headers))
	for _, h := range headers {
		if h.Name != Time && h.Name != RoutedFrom && !strings.HasPrefix(h.Name, "kn_route_") {
			said[h.Name] = h.Value
		}
	}
	if len(e.Body) == 0 {
		said[Payload] = string(payload)
	}
	return said
}

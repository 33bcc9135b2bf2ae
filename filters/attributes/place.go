package attributes

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// place is an attribute with all that is nested under it, or a part of the envelope. Its content is a list of
// fields, each named by what follows the place's own name: nothing, or a dot and more.
type place struct {
	name     string
	envelope func(*core.Event) *string // nil for an attribute
}

var envelope = map[string]func(*core.Event) *string{
	"@id":          func(e *core.Event) *string { return &e.ID },
	"@topic":       func(e *core.Event) *string { return &e.Topic },
	"@publisher":   func(e *core.Event) *string { return &e.Publisher },
	"@recipient":   func(e *core.Event) *string { return &e.Recipient },
	"@contentType": func(e *core.Event) *string { return &e.ContentType },
}

var readOnly = []string{"@time", "@body", "@bodyBase64", "yancees.id", "yancees.version", "yancees.date.created", "yancees.date.received"}

func placeOf(a *core.Args, param, name string) (place, error) {
	if slices.Contains(readOnly, name) || strings.HasPrefix(name, "@topic.") {
		return place{name: name}, a.Errorf(param,
			"%s cannot be changed: of the envelope, only @id, @topic, @publisher, @recipient and @contentType can", core.Quote(name))
	}
	return place{name, envelope[name]}, nil
}

func (p place) read(e *core.Event) []core.Field {
	if p.envelope == nil {
		return appendUnder(nil, e.Fields, p.name)
	}
	if text := *p.envelope(e); text != "" {
		return []core.Field{{Value: core.StringValue(text)}}
	}
	return nil
}

// hasValue does not count null and the empty list, which are absent.
func (p place) hasValue(e *core.Event) bool {
	return slices.ContainsFunc(p.read(e), func(f core.Field) bool {
		return f.Value.Present() || len(f.Value.Items())+len(f.Value.Fields()) > 0
	})
}

func appendUnder(found, fields []core.Field, name string) []core.Field {
	for _, f := range fields {
		if rest, ok := strings.CutPrefix(f.Name, name); ok && (rest == "" || rest[0] == '.') {
			found = append(found, core.Field{Name: rest, Value: f.Value})
		} else if rest, ok := strings.CutPrefix(name, f.Name); ok && rest[0] == '.' {
			found = appendNested(found, f.Value, rest[1:])
		}
	}
	return found
}

func appendNested(found []core.Field, v core.Value, name string) []core.Field {
	for _, item := range v.Items() {
		found = appendNested(found, item, name)
	}
	return appendUnder(found, v.Fields(), name)
}

// clear returns a copy of e.
func (p place) clear(e *core.Event) *core.Event {
	if p.envelope == nil {
		return e.Without(p.name)
	}
	e = e.Derive()
	*p.envelope(e) = ""
	return e
}

// write returns a copy of e.
func (p place) write(e *core.Event, content []core.Field) (*core.Event, error) {
	e = p.clear(e)
	if p.envelope == nil {
		for _, f := range content {
			e.Fields = append(e.Fields, core.Field{Name: p.name + f.Name, Value: f.Value})
		}
		return e, nil
	}
	switch only := content[0]; {
	case len(content) == 1 && only.Value.Type() == core.TypeNull:
	case len(content) > 1 || only.Name != "" || !only.Value.Present():
		return nil, core.Errorf(core.CodeRejected, "%s takes one value, not a list or a record", p.name)
	default:
		*p.envelope(e) = only.Value.String()
	}
	return e, nil
}

// Package types has the input filter that holds events to the types that the configuration declares.
package types

import (
	"errors"
	"maps"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// Types refuses a publish in which an event does not fit its type. It changes no event.
var Types = core.InputFilter{
	Name: "types",
	Doc:  "Refuses events that do not fit their declared type, and tells the publisher what is wrong.",
	Example: `<filter use="types" by="@topic">
  <type name="/quotes">
    <attribute name="symbol" type="string"/>
    <attribute name="price" type="float"/>
    <attribute name="volume" type="int" optional="true"/>
  </type>
</filter>`,
	Params: core.Params{
		core.String("by").Default("@topic").Doc("The attribute whose value names the event's type."),
		core.Choice("unknown", "reject", "allow").Default("reject").Doc("What becomes of an event whose type is missing or not declared."),
		core.Part("type", typeParams...).Required().Repeated().Doc("A type of event."),
	},
	New: func(s *core.Setup) (core.Admit, error) {
		c, err := newCatalogue(s.Args)
		refused := s.Counter("ill_typed_events_total", "Events that did not fit their type.")
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			if err := c.check(e); err != nil {
				refused.Add(1)
				return nil, err
			}
			return e, nil
		}, err
	},
}

// catalogue is the declared types, and the way from an event to its own.
type catalogue struct {
	by           string
	allowUnknown bool
	types        map[string]*eventType
}

func newCatalogue(a *core.Args) (*catalogue, error) {
	c := &catalogue{by: a.String("by"), allowUnknown: a.String("unknown") == "allow", types: map[string]*eventType{}}
	var problems []error
	if c.by == "" {
		problems = append(problems, a.Errorf("by", `"by" names no attribute`))
	}
	for _, part := range a.Parts("type") {
		t, err := newEventType(part, c.by)
		key := t.name
		if c.by == "@topic" {
			key = core.TopicKey(key)
		}
		if c.types[key] != nil {
			problems = append(problems, part.Errorf("name", "the type %s is declared twice", core.Quote(t.name)))
		}
		c.types[key], problems = t, append(problems, err)
	}
	return c, errors.Join(problems...)
}

func (c *catalogue) check(e *core.Event) error {
	var first core.Value
	// A subscription would take an event that names two types for either.
	ambiguous := e.Any(c.by, func(v core.Value) bool {
		if !first.Present() {
			first = v
		}
		return !v.Identical(first)
	})
	if ambiguous {
		return core.Errorf(core.CodeRejected, "the event's %s names more than one type", core.Quote(c.by))
	}
	switch t := c.types[first.String()]; {
	case t != nil && first.Present():
		return t.check(e)
	case c.allowUnknown:
		return nil
	case !first.Present():
		return core.Errorf(core.CodeRejected, "the event has no %s to name its type", core.Quote(c.by))
	}
	return core.Errorf(core.CodeRejected, "the event's %s is %s, which is not a declared type%s",
		core.Quote(c.by), core.Quote(first.String()), core.Suggest(first.String(), slices.Collect(maps.Keys(c.types))))
}

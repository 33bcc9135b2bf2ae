package parser

import (
	"bytes"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// shedSource copies an event's parts out of the text that they were cut from, if that is much longer than they
// are. Buffers are charged the event's size, so one name must not keep megabytes of comments alive.
func shedSource(e *core.Event, sourceLength int) {
	const mostUncharged = 1 << 10
	if sourceLength <= mostUncharged || sourceLength <= e.Size()+mostUncharged {
		return
	}
	for _, part := range [...]*string{&e.ID, &e.Topic, &e.Recipient, &e.Publisher, &e.ContentType} {
		*part = strings.Clone(*part)
	}
	e.Body = bytes.Clone(e.Body)
	cloneFields(e.Fields)
}

// cloneFields works in place, since nobody else has seen the event yet.
func cloneFields(fields []core.Field) {
	for i, f := range fields {
		fields[i] = core.Field{Name: strings.Clone(f.Name), Value: cloneValue(f.Value)}
	}
}

func cloneValue(v core.Value) core.Value {
	switch v.Type() {
	case core.TypeString:
		return core.StringValue(strings.Clone(v.String()))
	case core.TypeUntyped:
		return core.UntypedValue(strings.Clone(v.String()))
	}
	cloneFields(v.Fields())
	for i, item := range v.Items() {
		v.Items()[i] = cloneValue(item)
	}
	return v
}

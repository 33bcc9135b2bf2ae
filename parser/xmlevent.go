package parser

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// event builds the event whose nodes have been scanned.
func (x *xmlEvents) event() (*core.Event, error) {
	x.values, x.dotted = 0, 0
	env := envelope{event: new(core.Event)}
	if err := x.refuseText(0); err != nil {
		return nil, err
	}
	escaped, err := x.isEscaped(0)
	if err != nil {
		return nil, err
	}
	for i, n := range x.inside(0) {
		switch n.kind {
		case xmlAttr:
			err = x.envelopeAttribute(&env, n, escaped)
		case xmlElement:
			err = x.topLevel(&env, i)
		}
		if err != nil {
			return nil, err
		}
	}
	env.event.Fields = x.popFields(0)
	return env.event, nil
}

func (x *xmlEvents) envelopeAttribute(env *envelope, n *xmlNode, escaped bool) error {
	switch part := partNamed(x.name(n), named); {
	case part <= partPublisher:
		return x.setPart(env, part, n, escaped)
	case named(x.name(n), escapedParameter):
		return nil
	}
	return x.unknownParameter(0, n, envelopeNames[:partPublisher+1]...)
}

func (x *xmlEvents) setPart(env *envelope, part envelopePart, n *xmlNode, escaped bool) error {
	text, err := unescapeIf(escaped, x.value(n))
	if err == nil {
		err = env.set(part, text)
	}
	return x.placed(n, err)
}

// placed gives an error, if there is one, the place of n.
func (t *xmlTree) placed(n *xmlNode, err error) error {
	if err == nil {
		return nil
	}
	return t.locate(t.offset(n), err)
}

// topLevel reads a child of <event>, where <header> and <body> have meanings of their own.
func (x *xmlEvents) topLevel(env *envelope, element int) error {
	node := &x.nodes[element]
	isBody := named(x.name(node), "body")
	if !isBody && !named(x.name(node), "header") {
		return x.field(element)
	}
	var declared, hasAttr, hasTuple bool
	for _, n := range x.inside(element) {
		switch n.kind {
		case xmlAttr:
			hasAttr = true
			declared = declared || named(x.name(n), "contentType") || named(x.name(n), "encoding")
		case xmlElement:
			hasTuple = hasTuple || named(x.name(n), "attribute")
		}
	}
	switch {
	case isBody && (declared || node.hasChild && !hasTuple):
		return x.body(env, element)
	case hasTuple || !hasAttr && !node.hasChild && !node.hasText:
		if err := x.refuseParameters(element); err != nil {
			return err
		}
		if err := x.refuseText(element); err != nil {
			return err
		}
		return x.childFields(element)
	}
	return x.field(element)
}

func (x *xmlEvents) childFields(element int) error {
	for i, n := range x.inside(element) {
		if n.kind == xmlElement {
			if err := x.field(i); err != nil {
				return err
			}
		}
	}
	return nil
}

// field adds a tuple or a record to the pending fields.
func (x *xmlEvents) field(element int) error {
	if !named(x.name(&x.nodes[element]), "attribute") {
		return x.record(element)
	}
	f, err := x.tuple(element)
	x.pending = append(x.pending, f)
	return err
}

// popFields takes the fields added since there were mark of them.
func (x *xmlEvents) popFields(mark int) []core.Field {
	if len(x.pending) == mark {
		return nil
	}
	fields := make([]core.Field, len(x.pending)-mark)
	copy(fields, x.pending[mark:])
	clear(x.pending[mark:])
	x.pending = x.pending[:mark]
	return fields
}

// count notes one more value in the event.
func (x *xmlEvents) count(n *xmlNode) error {
	if x.values++; x.values > x.in.Limits.Attributes {
		return x.placed(n, x.in.Limits.TooManyAttributes())
	}
	return nil
}

// record adds an element that is named after its attribute. Its XML attributes and children nest under it.
// If it has text as well, that is its value, and they follow it under dotted names.
func (x *xmlEvents) record(element int) error {
	node, mark := &x.nodes[element], len(x.pending)
	name, typ := x.name(node), core.TypeAbsent
	for _, n := range x.inside(element) {
		if declared := x.recordType(node, n); declared != core.TypeAbsent {
			typ = declared
		} else if n.kind == xmlAttr {
			if err := x.count(n); err != nil {
				return err
			}
			x.pending = append(x.pending, core.Field{Name: x.name(n), Value: core.UntypedValue(x.value(n))})
		}
	}
	if err := x.childFields(element); err != nil {
		return err
	}
	if len(x.pending) > mark && typ == core.TypeAbsent && !node.hasText {
		value := core.RecordValue(x.popFields(mark)...)
		x.pending = append(x.pending, core.Field{Name: name, Value: value})
		return nil
	}
	value, err := x.leaf(node, name, typ, x.textOf(element))
	if err != nil {
		return err
	}
	for i := mark; i < len(x.pending); i++ {
		x.pending[i].Name = name + "." + x.pending[i].Name
		if x.dotted += len(x.pending[i].Name); x.dotted > x.in.Limits.Event { // a short text can spell very long names
			return x.tooLarge()
		}
	}
	x.pending = slices.Insert(x.pending, mark, core.Field{Name: name, Value: value})
	return nil
}

// recordType returns the type that n gives to a record's element, if any. A type such as "mobile" is data.
func (x *xmlEvents) recordType(element, n *xmlNode) core.Type {
	switch {
	case element.hasChild:
	case n.kind == xmlSchemaNil && x.saysNil(element, n):
		return core.TypeNull
	case n.kind == xmlSchemaType, n.kind == xmlAttr && named(x.name(n), "type"):
		if typ, err := parseType(x.value(n)); err == nil {
			return typ
		}
	}
	return core.TypeAbsent
}

// saysNil reports whether an element's xsi:nil is true, and no text gainsays it.
func (t *xmlTree) saysNil(element, attr *xmlNode) bool {
	return !element.hasText && (t.value(attr) == "true" || t.value(attr) == "1")
}

// leaf reads the text of the named attribute as a value of the type, which is TypeAbsent if none is given.
func (x *xmlEvents) leaf(n *xmlNode, name string, typ core.Type, text string) (core.Value, error) {
	if err := x.count(n); err != nil {
		return core.Value{}, err
	}
	switch typ {
	case core.TypeAbsent, core.TypeUntyped:
		return core.UntypedValue(text), nil
	case core.TypeString:
		return core.StringValue(text), nil
	case core.TypeNull:
		if trimSpace(text) == "" {
			return core.NullValue(), nil
		}
	}
	value, err := core.ParseValue(typ, trimSpace(text))
	if err != nil {
		return value, x.placed(n, inAttribute(name, err))
	}
	return value, nil
}

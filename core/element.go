package core

import (
	"slices"
	"strings"
)

// Element is a tag of a subscription, protocol message or configuration, free of XML's syntax: names
// have no prefix, namespace declarations and xsi attributes are gone, and references are resolved.
type Element struct {
	Name       string
	Attrs      []Attr
	SchemaType string // the local name in xsi:type, which may name the type of a value
	Text       string // all text directly inside, trimmed unless xml:space="preserve" was in force
	Children   []*Element
	Position   Position
}

// Attr is an XML attribute of an [Element].
type Attr struct {
	Name, Value string
	Position    Position
}

// NewElement returns an element with attributes given as name, value, name, value.
func NewElement(name string, attrs ...string) *Element {
	e := &Element{Name: name}
	for pair := range slices.Chunk(attrs, 2) {
		e.Attrs = append(e.Attrs, Attr{Name: pair[0], Value: pair[1]})
	}
	return e
}

// Add appends children and returns e.
func (e *Element) Add(children ...*Element) *Element {
	e.Children = append(e.Children, children...)
	return e
}

// Is reports whether e has the name, in any letter case.
func (e *Element) Is(name string) bool { return strings.EqualFold(e.Name, name) }

// Attr returns the value of the attribute with the name, in any letter case.
func (e *Element) Attr(name string) (string, bool) {
	for _, a := range e.Attrs {
		if strings.EqualFold(a.Name, name) {
			return a.Value, true
		}
	}
	return "", false
}

// Child returns the first child with the name, in any letter case, or nil.
func (e *Element) Child(name string) *Element {
	for _, child := range e.Children {
		if child.Is(name) {
			return child
		}
	}
	return nil
}

// Without returns a copy of e that lacks the named attributes.
func (e *Element) Without(attrs ...string) *Element {
	rest := *e
	rest.Attrs = slices.DeleteFunc(slices.Clone(e.Attrs), func(a Attr) bool { return containsFold(attrs, a.Name) })
	return &rest
}

// Equal reports whether two elements say the same, wherever they stand and whatever the order of their
// attributes.
func (e *Element) Equal(other *Element) bool {
	if e == nil || other == nil {
		return e == other
	}
	for _, a := range e.Attrs {
		if value, ok := other.Attr(a.Name); !ok || value != a.Value {
			return false
		}
	}
	return e.Is(other.Name) && len(e.Attrs) == len(other.Attrs) && e.SchemaType == other.SchemaType &&
		e.Text == other.Text && slices.EqualFunc(e.Children, other.Children, (*Element).Equal)
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// elementSize is about the length of e as XML.
func elementSize(e *Element) int {
	size := len("</>") + len(e.Name) + len(e.Text)
	for _, attr := range e.Attrs {
		size += len(` =""`) + len(attr.Name) + len(attr.Value)
	}
	for _, child := range e.Children {
		size += elementSize(child)
	}
	return size
}

package xpath

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// builder makes a document from tokens, without recursion however deep they nest.
type builder struct {
	document
	written    []byte
	pending    []byte // adjacent text and CDATA, which are one node
	open       []scope
	namespaces map[string][]string // by prefix, the innermost last
	hasElement bool
}

// scope is an element whose end tag is yet to come.
type scope struct {
	id, lastChild     nodeID
	declared          []string // prefixes
	preserve, hasTags bool
}

func (b *builder) inner() *scope { return &b.open[len(b.open)-1] }

func (b *builder) add(n node) {
	s, id := b.inner(), nodeID(len(b.nodes))
	if n.parent, n.end = s.id, id+1; n.kind != attributeNode {
		n.previous, s.lastChild = s.lastChild, id
	}
	b.nodes = append(b.nodes, n)
}

// take reports false for an end tag that does not close the innermost open element.
func (b *builder) take(token xml.Token) bool {
	switch t := token.(type) {
	case xml.CharData:
		b.pending = append(b.pending, t...)
	case xml.StartElement:
		b.start(t)
	case xml.EndElement:
		if len(b.open) == 1 || b.nodes[b.inner().id].name != t.Name {
			return false
		}
		b.end()
	case xml.Comment:
		b.addMarkup(node{kind: commentNode, value: string(t)})
	case xml.ProcInst:
		b.addMarkup(node{kind: instructionNode, name: xml.Name{Local: t.Target}, value: string(t.Inst)})
	}
	return true
}

func (b *builder) addMarkup(n node) {
	b.inner().hasTags = true
	b.flushText()
	n.textFrom = int32(len(b.written))
	b.add(n)
}

// flushText trims the text of an element that holds nothing else, as every other reader of events does.
func (b *builder) flushText() {
	text, s := b.pending, b.inner()
	if s.id == 0 || !s.hasTags && !s.preserve {
		text = bytes.Trim(text, whitespace)
	}
	if from := len(b.written); len(text) > 0 {
		b.written = append(b.written, text...)
		b.add(node{kind: textNode, textFrom: int32(from), textTo: int32(len(b.written))})
	}
	b.pending = b.pending[:0]
}

func (b *builder) start(t xml.StartElement) {
	b.addMarkup(node{kind: elementNode, name: t.Name})
	b.open, b.hasElement = append(b.open, scope{id: nodeID(len(b.nodes) - 1), preserve: b.inner().preserve}), true
	attributes := slices.DeleteFunc(t.Attr, b.declare)
	b.nodes[b.inner().id].namespace = b.resolve(t.Name.Space)
	for _, a := range attributes {
		n := node{kind: attributeNode, name: a.Name, value: a.Value}
		if a.Name.Space != "" {
			n.namespace = b.resolve(a.Name.Space)
		}
		if b.add(n); a.Name == (xml.Name{Space: "xml", Local: "space"}) {
			b.inner().preserve = a.Value == "preserve"
		}
	}
}

// declare reports whether the attribute declares a namespace, and puts that in force.
func (b *builder) declare(a xml.Attr) bool {
	prefix := a.Name.Local
	if a.Name == (xml.Name{Local: "xmlns"}) {
		prefix = ""
	} else if a.Name.Space != "xmlns" {
		return false
	}
	if b.namespaces == nil {
		b.namespaces = map[string][]string{}
	}
	b.namespaces[prefix] = append(b.namespaces[prefix], a.Value)
	b.inner().declared = append(b.inner().declared, prefix)
	return true
}

func (b *builder) resolve(prefix string) string {
	if inForce := b.namespaces[prefix]; len(inForce) > 0 {
		return inForce[len(inForce)-1]
	}
	if prefix == "xml" {
		return "http://www.w3.org/XML/1998/namespace"
	}
	return ""
}

func (b *builder) end() {
	b.flushText()
	s := b.inner()
	b.nodes[s.id].end, b.nodes[s.id].textTo = nodeID(len(b.nodes)), int32(len(b.written))
	for _, prefix := range s.declared {
		b.namespaces[prefix] = b.namespaces[prefix][:len(b.namespaces[prefix])-1]
	}
	b.open = b.open[:len(b.open)-1]
}

func (b *builder) finish() (*document, error) {
	if len(b.open) > 1 {
		return nil, fmt.Errorf("the element %s is never closed", core.Quote(b.nodes[b.inner().id].name.Local))
	}
	if !b.hasElement {
		return nil, errors.New("it has no element")
	}
	b.end()
	return &document{b.nodes, string(b.written), b.bytes}, nil
}

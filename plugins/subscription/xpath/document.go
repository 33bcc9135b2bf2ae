package xpath

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// document is a body's nodes in document order: the root first, and each element before its attributes and
// then its descendants.
type document struct {
	nodes []node
	text  string // of all text nodes in a row, so that an element's string value is a slice of it
	bytes int    // of the body
}

type nodeID int32

type nodeKind uint8

const (
	rootNode nodeKind = 1 << iota
	elementNode
	attributeNode
	textNode
	commentNode
	instructionNode
	anyNode = instructionNode<<1 - 1
)

type node struct {
	kind             nodeKind
	parent, end      nodeID // end is the first node that is not inside this one
	previous         nodeID // its sibling, or 0
	textFrom, textTo int32
	name             xml.Name // its Space is the prefix
	namespace        string
	value            string // of an attribute, comment or instruction
}

const whitespace = " \t\r\n"

func (d *document) stringValue(id nodeID) string {
	n := &d.nodes[id]
	if n.kind&(rootNode|elementNode|textNode) != 0 {
		return d.text[n.textFrom:n.textTo]
	}
	return n.value
}

// readDocument refuses a body that is not well formed. It takes a fragment with several outermost elements
// too, since <body> may hold one.
func readDocument(body []byte) (*document, error) {
	body, err := parser.UTF8("", body)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(body))
	b := builder{open: []scope{{}}, document: document{nodes: []node{{kind: rootNode, parent: -1}}, bytes: len(body)}}
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return b.finish()
		}
		if err != nil {
			return nil, err
		}
		if !b.take(token) {
			line, _ := decoder.InputPos()
			return nil, fmt.Errorf("line %d has an end tag %s where none of that name is due", line, core.Quote(token.(xml.EndElement).Name.Local))
		}
	}
}

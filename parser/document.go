package parser

import (
	"bytes"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Document reads an XML document into the neutral tree, with a line and column on every element and
// attribute. Of the limits it applies only the depth: the caller knows which size applies.
func Document(name string, src []byte, limits core.Limits) (*core.Element, error) {
	return readDocument(name, src, limits, copyOf)
}

func copyOf(text []byte) string { return string(text) }

// readDocument cuts the tree's text from the string that keep returns for the root element's bytes.
func readDocument(name string, src []byte, limits core.Limits, keep func(root []byte) string) (*core.Element, error) {
	limits.Event = largestUnit
	work := openWorkspace(bytes.NewReader(src), core.Input{Name: name, Limits: limits})
	defer work.release()
	t := &work.xml.xmlTree
	if err := t.findRoot(); err != nil {
		return nil, err
	}
	end, err := t.element(0, t.in.Limits.Depth-1, false)
	if err != nil {
		return nil, err
	}
	t.src = keep(t.data[:end])
	root, err := t.neutral(0)
	if err != nil {
		return nil, err
	}
	t.consume(end)
	if err := t.consumeProlog(true); err != nil {
		return nil, err
	}
	if !t.ended(0) {
		return nil, t.expected(0, "nothing after the root element "+core.Quote(root.Name))
	}
	return root, nil
}

// UTF8 returns an XML document in UTF-8 and without its declaration, for a library that would otherwise
// choose an encoding by rules of its own. Lines keep their numbers. The result may be src itself.
func UTF8(name string, src []byte) ([]byte, error) {
	work := openWorkspace(bytes.NewReader(src), core.Input{Name: name, Limits: core.Limits{Event: largestUnit}})
	defer work.release()
	s := &work.xml.xmlScanner
	s.detectCharset()
	if s.consumeSpace(); s.atDeclaration() {
		if err := s.consumeDeclaration(); err != nil {
			return nil, err
		}
	} else if s.charset == nil {
		return src, nil
	}
	for s.more() {
	}
	if err := s.interruption(); err != nil {
		return nil, err
	}
	return append(bytes.Repeat([]byte("\n"), s.position(0).Line-1), s.data...), nil
}

// RootTag returns the local name of the root element if head is the beginning of XML, and otherwise "".
func RootTag(head []byte) string {
	work := openWorkspace(bytes.NewReader(head), core.Input{})
	defer work.release()
	s := &work.xml.xmlScanner
	if s.findRoot() != nil {
		return ""
	}
	end, err := s.addName(xmlElement, 1, "a tag name")
	if err != nil || s.ended(end) {
		return ""
	}
	return string(s.data[s.nodes[0].local:end])
}

func (s *xmlScanner) findRoot() error {
	if err := s.beginText(); err != nil {
		return err
	}
	if err := s.consumeProlog(true); err != nil {
		return err
	}
	if s.at(0) != '<' {
		return s.expected(0, "an XML element")
	}
	return nil
}

func (t *xmlTree) neutral(element int) (*core.Element, error) {
	node := &t.nodes[element]
	e := &core.Element{Name: t.name(node), Text: t.textOf(element), Position: t.position(t.offset(node))}
	for i, n := range t.inside(element) {
		switch n.kind {
		case xmlAttr:
			e.Attrs = append(e.Attrs, core.Attr{Name: t.name(n), Value: t.value(n), Position: t.position(t.offset(n))})
		case xmlSchemaType:
			qualified := t.value(n)
			e.SchemaType = qualified[strings.LastIndexByte(qualified, ':')+1:]
		case xmlElement:
			child, err := t.neutral(i)
			if err != nil {
				return nil, err
			}
			e.Add(child)
		}
	}
	folded := func(i int) string { return strings.ToLower(strings.ToUpper(e.Attrs[i].Name)) }
	if i := firstRepeat(len(e.Attrs), folded); i >= 0 {
		return nil, e.Attrs[i].Position.Errorf(core.CodeSyntax,
			"the attribute %s is given twice (prefixes and letter case do not count)", core.Quote(e.Attrs[i].Name))
	}
	return e, nil
}

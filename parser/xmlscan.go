package parser

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

type xmlKind uint8

const (
	xmlElement xmlKind = iota
	xmlText
	xmlCDATA
	xmlAttr
	xmlNamespace  // xmlns, xmlns:*
	xmlSchemaType // xsi:type
	xmlSchemaNil  // xsi:nil
	xmlIgnored    // the rest of xsi:* and xml:*
)

const schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"

// xmlNode is an element, an attribute or a run of text, as offsets into the window. An element's attributes
// follow it in the list of nodes, and then its content.
type xmlNode struct {
	kind     xmlKind
	encoded  bool // the value holds references or white space to be normalised
	preserve bool // xml:space="preserve" is in force
	hasText  bool // it is, or directly holds, text that is not just white space
	hasChild bool

	name, local, nameEnd int32 // the name with its prefix, and where its local part begins
	from, to             int32 // the value or content
	next                 int32 // the index of the node after this one and all inside it
}

// xmlScanner checks that XML is well-formed and lists its nodes. Its methods take the offset where a
// construct begins and return the offset after it.
type xmlScanner struct {
	*window
	nodes      []xmlNode
	xsiAliases []string // prefixes other than xsi that stand for its namespace
}

// element scans the element at i, which may hold levels more levels of elements.
func (s *xmlScanner) element(i, levels int, preserve bool) (int, error) {
	if levels < 0 {
		return 0, s.locate(i, s.in.Limits.TooDeep())
	}
	index, aliases := len(s.nodes), len(s.xsiAliases)
	i, empty, err := s.startTag(i, preserve)
	if err == nil && !empty {
		i, err = s.content(index, i, levels)
	}
	s.xsiAliases = s.xsiAliases[:aliases]
	return i, err
}

// startTag adds an element and its attributes to the nodes, and reports whether the tag also ends it.
func (s *xmlScanner) startTag(i int, preserve bool) (end int, empty bool, err error) {
	index := len(s.nodes)
	if end, err = s.addName(xmlElement, i+1, `a tag name after "<" (in text, write &lt;)`); err != nil {
		return 0, false, err
	}
	if s.at(end) != '>' {
		if end, err = s.attributes(end); err != nil {
			return 0, false, err
		}
		if empty = s.at(end) == '/'; empty {
			end++
		}
		if s.at(end) != '>' {
			return 0, false, s.expected(end, `">"`)
		}
		if preserve, err = s.classifyAttributes(s.nodes[index+1:], preserve); err != nil {
			return 0, false, err
		}
	}
	end++
	n := &s.nodes[index]
	n.preserve, n.from, n.to, n.next = preserve, int32(end), int32(end), int32(len(s.nodes))
	return end, empty, nil
}

// addName adds a node with the name at i, which may have a prefix.
func (s *xmlScanner) addName(kind xmlKind, i int, wanted string) (int, error) {
	data := view(s.data)
	local, end := i, i+span(data[min(i, len(data)):], className)
	if end >= len(data) || data[end] == ':' || data[end] >= utf8.RuneSelf || byteClasses[data[i]]&classNameStart == 0 {
		if end = s.nameEnd(i); end > i && s.at(end) == ':' { // it is not a plain ASCII name that is all here
			local, wanted = end+1, "a name after the prefix"
			end = s.nameEnd(local)
		}
		if end == local {
			return 0, s.expected(end, wanted)
		}
	}
	n := s.addNode(kind)
	n.name, n.local, n.nameEnd = int32(i), int32(local), int32(end)
	return end, nil
}

// addNode returns a node to be filled in where it lies, which is much faster than copying one there.
func (s *xmlScanner) addNode(kind xmlKind) *xmlNode {
	s.nodes = append(s.nodes, xmlNode{})
	n := &s.nodes[len(s.nodes)-1]
	n.kind, n.next = kind, int32(len(s.nodes))
	return n
}

// nameEnd returns the end of the name without a colon that begins at start, or start if none does.
func (s *xmlScanner) nameEnd(start int) int {
	if c := s.at(start); c < utf8.RuneSelf && byteClasses[c]&classNameStart == 0 {
		return start
	}
	for i := start; ; {
		if i = s.skip(i, className); s.at(i) < utf8.RuneSelf {
			return i
		}
		r, size := s.runeAt(i)
		if size == 0 || !unicode.Is(nameStarts, r) && (i == start || !unicode.Is(nameMarks, r)) {
			return i
		}
		i += size
	}
}

// attributes scans up to the "/", "?" or ">" that ends a tag.
func (s *xmlScanner) attributes(i int) (int, error) {
	for {
		start := s.skip(i, classSpace)
		if c := s.at(start); c == '>' || c == '/' || c == '?' {
			return start, nil
		}
		if start == i {
			return 0, s.expected(i, `a space or ">"`)
		}
		var err error
		if i, err = s.addName(xmlAttr, start, `an attribute or ">"`); err != nil {
			return 0, err
		}
		if s.at(i) != '=' {
			if i = s.skip(i, classSpace); s.at(i) != '=' {
				return 0, s.expected(i, `"=" after the attribute's name`)
			}
		}
		if i, err = s.attributeValue(&s.nodes[len(s.nodes)-1], s.skip(i+1, classSpace)); err != nil {
			return 0, err
		}
	}
}

func (s *xmlScanner) attributeValue(n *xmlNode, open int) (i int, err error) {
	quote := s.at(open)
	if quote != '"' && quote != '\'' {
		return 0, s.expected(open, "a value in quotation marks")
	}
	for i = open + 1; err == nil; {
		i = s.skip(i, classXMLValue)
		switch c := s.at(i); c {
		case quote:
			n.from, n.to = int32(open+1), int32(i)
			return i + 1, nil
		case '<':
			err = s.syntaxf(i, `an attribute's value cannot hold "<": write &lt;, or add the missing quotation mark`)
		case '&':
			n.encoded = true
			i, err = s.reference(i)
		default:
			n.encoded = n.encoded || c < ' '
			i, err = s.character(i, "the quotation mark that ends the value")
		}
	}
	return 0, err
}

// classifyAttributes refuses duplicates, marks the attributes that belong to XML itself, and returns whether
// white space is preserved.
func (s *xmlScanner) classifyAttributes(attrs []xmlNode, preserve bool) (bool, error) {
	if len(attrs) == 1 && attrs[0].name == attrs[0].local && int(attrs[0].nameEnd-attrs[0].name) != len("xmlns") {
		return preserve, nil // the usual case, such as a lone type
	}
	name := func(k int) string { return view(s.data[attrs[k].name:attrs[k].nameEnd]) }
	if k := firstRepeat(len(attrs), name); k >= 0 {
		return false, s.syntaxf(int(attrs[k].name), "the attribute %s is given twice", core.Quote(name(k)))
	}
	for k := range attrs {
		a := &attrs[k]
		prefix, local, value := s.parts(a)
		if !named(prefix, "xmlns") && !named(local, "xmlns") {
			continue
		}
		a.kind = xmlNamespace
		if value == schemaInstance && !s.isXSI(local) {
			const mostAliases = 64
			if len(s.xsiAliases) == mostAliases {
				return false, s.errorf(int(a.name), core.CodeTooLarge, "over %d prefixes stand for xsi", mostAliases)
			}
			s.xsiAliases = append(s.xsiAliases, string(s.data[a.local:a.nameEnd]))
		}
	}
	for k := range attrs {
		a := &attrs[k]
		if a.kind != xmlAttr || a.name == a.local {
			continue
		}
		switch prefix, local, value := s.parts(a); {
		case named(prefix, "xml"):
			if a.kind = xmlIgnored; named(local, "space") {
				preserve = named(value, "preserve")
			}
		case !s.isXSI(prefix):
		case named(local, "type"):
			a.kind = xmlSchemaType
		case named(local, "nil"):
			a.kind = xmlSchemaNil
		default:
			a.kind = xmlIgnored
		}
	}
	return preserve, nil
}

// parts returns views of an attribute, which last until the window reads again.
func (s *xmlScanner) parts(a *xmlNode) (prefix, local, value string) {
	text := view(s.data)
	return text[a.name:max(a.name, a.local-1)], text[a.local:a.nameEnd], text[a.from:a.to]
}

func (s *xmlScanner) isXSI(prefix string) bool {
	return named(prefix, "xsi") || slices.Contains(s.xsiAliases, prefix)
}

// content scans from after the start tag of nodes[index] to after its end tag.
func (s *xmlScanner) content(index, i, levels int) (int, error) {
	for {
		var err error
		if s.at(i) != '<' {
			if i, err = s.text(index, i); err != nil {
				return 0, err
			}
		}
		switch s.at(i + 1) {
		case '/':
			return s.endElement(index, i)
		case '?':
			i, err = s.instruction(i)
		case '!':
			if s.at(i+2) == '[' {
				i, err = s.cdata(index, i)
			} else {
				i, err = s.comment(i)
			}
		default:
			s.nodes[index].hasChild = true
			i, err = s.element(i, levels-1, s.nodes[index].preserve)
		}
		if err != nil {
			return 0, err
		}
	}
}

func (s *xmlScanner) endElement(index, i int) (int, error) {
	n := &s.nodes[index]
	n.to, n.next = int32(i), int32(len(s.nodes))
	if end := i + 2 + int(n.nameEnd-n.name); end < len(s.data) && s.data[end] == '>' &&
		bytes.Equal(s.data[i+2:end], s.data[n.name:n.nameEnd]) {
		return end + 1, nil
	}
	name := string(s.data[n.name:n.nameEnd])
	end, ok := s.endTag(i, name)
	if !ok {
		return 0, s.unclosed(i, name, s.position(int(n.name)))
	}
	return end, nil
}

// endTag reports whether the end tag at i has the name.
func (s *xmlScanner) endTag(i int, name string) (int, bool) {
	if !s.has(i+2, name) {
		return 0, false
	}
	end := s.skip(i+2+len(name), classSpace)
	return end + 1, s.at(end) == '>'
}

// unclosed reports that what stands at i is not the end tag of an open element.
func (s *xmlScanner) unclosed(i int, name string, opened core.Position) error {
	found := "the end of the input"
	if !s.ended(i) {
		end := s.nameEnd(i + 2)
		if s.at(end) == ':' {
			end = s.nameEnd(end + 1)
		}
		if s.at(end) == '>' {
			end++
		}
		found = core.Quote(string(s.data[i:end]))
	}
	return s.syntaxf(i, "expected %s for the tag opened on line %d, found %s", core.Quote("</"+name+">"), opened.Line, found)
}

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
	local, end := i, s.nameEnd(i)
	if end > i && s.at(end) == ':' {
		local, wanted = end+1, "a name after the prefix"
		end = s.nameEnd(local)
	}
	if end == local {
		return 0, s.expected(end, wanted)
	}
	s.nodes = append(s.nodes, xmlNode{
		kind: kind, name: int32(i), local: int32(local), nameEnd: int32(end), next: int32(len(s.nodes) + 1),
	})
	return end, nil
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
		switch c := s.at(i); {
		case c == quote:
			n.from, n.to = int32(open+1), int32(i)
			return i + 1, nil
		case c == '<':
			err = s.syntaxf(i, `an attribute's value cannot hold "<": write &lt;, or add the missing quotation mark`)
		case c == '&':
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

// text scans up to the next "<".
func (s *xmlScanner) text(parent, start int) (i int, err error) {
	visible := s.skip(start, classSpace)
	n := xmlNode{kind: xmlText, hasText: s.at(visible) != '<'}
	n.encoded = visible > start && bytes.IndexByte(s.data[start:visible], '\r') >= 0
	for i = visible; err == nil; {
		i = s.skip(i, classXMLText)
		switch c := s.at(i); {
		case c == '<':
			s.addText(parent, n, start, i)
			return i, nil
		case c == '&':
			n.encoded = true
			i, err = s.reference(i)
		case c == '>' && bytes.HasSuffix(s.data[start:i], []byte("]]")):
			err = s.syntaxf(i-2, `text cannot hold "]]>": write ]]&gt;`)
		case c == 0 && s.ended(i):
			p := &s.nodes[parent]
			err = s.unclosed(i, string(s.data[p.name:p.nameEnd]), s.position(int(p.name)))
		default:
			n.encoded = n.encoded || c == '\r'
			i, err = s.character(i, "text")
		}
	}
	return 0, err
}

func (s *xmlScanner) addText(parent int, n xmlNode, from, to int) {
	n.from, n.to, n.next = int32(from), int32(to), int32(len(s.nodes)+1)
	s.nodes[parent].hasText = s.nodes[parent].hasText || n.hasText
	s.nodes = append(s.nodes, n)
}

func (s *xmlScanner) cdata(parent, i int) (int, error) {
	const opening, closing = "<![CDATA[", "]]>"
	if !s.has(i, opening) {
		return 0, s.syntaxf(i, "expected %q", opening)
	}
	end, err := s.until(i+len(opening), closing)
	if err != nil {
		return 0, err
	}
	s.addText(parent, xmlNode{kind: xmlCDATA, hasText: true}, i+len(opening), end-len(closing))
	return end, nil
}

// character checks that XML allows the character at i.
func (s *xmlScanner) character(i int, wanted string) (int, error) {
	r, size := s.runeAt(i)
	if size == 0 {
		return 0, s.expected(i, wanted)
	}
	if !isXMLChar(r) {
		return 0, s.syntaxf(i, "XML does not allow the character %U", r)
	}
	return i + size, nil
}

func (s *xmlScanner) reference(i int) (int, error) {
	end := i + 1
	if s.at(end) == '#' {
		end++
	}
	if end = s.skip(end, className); s.at(end) != ';' {
		return 0, s.syntaxf(i, `"&" begins no reference here; write &amp;`)
	}
	name := view(s.data[i+1 : end])
	if _, ok := resolveReference(name); ok {
		return end + 1, nil
	}
	if s.at(i+1) == '#' {
		return 0, s.syntaxf(i, "%s is not a character that XML allows", core.Quote("&"+name+";"))
	}
	return 0, s.syntaxf(i, "unknown entity %s; write the character itself or its number, as in &#233;", core.Quote("&"+name+";"))
}

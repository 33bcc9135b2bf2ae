package parser

import (
	"bytes"
	"html"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// text scans up to the next "<".
func (s *xmlScanner) text(parent, start int) (i int, err error) {
	visible := start
	if isSpace(s.at(start)) {
		visible = s.skip(start, classSpace)
	}
	n := s.addNode(xmlText)
	n.from, n.hasText = int32(start), s.at(visible) != '<'
	n.encoded = visible > start && bytes.IndexByte(s.data[start:visible], '\r') >= 0
	for i = visible; err == nil; {
		i += span(view(s.data[i:]), classXMLText)
		switch c := s.at(i); {
		case c == '<':
			if n.to = int32(i); n.hasText && s.data[visible] == '&' { // some writers end every line in &#13;
				n.hasText = trimSpace(resolveReferences(view(s.data[visible:i]))) != ""
			}
			s.noteText(parent, n)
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

func (s *xmlScanner) noteText(parent int, n *xmlNode) {
	if n.hasText {
		s.nodes[parent].hasText = true
	}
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
	n := s.addNode(xmlCDATA)
	n.from, n.to = int32(i+len(opening)), int32(end-len(closing))
	n.hasText = trimSpace(view(s.data[n.from:n.to])) != ""
	s.noteText(parent, n)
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
	if reference := "&" + name + ";"; utf8.RuneCountInString(html.UnescapeString(reference)) > 1 { // it may be part of a password
		return 0, s.syntaxf(i, "unknown entity; write & as &amp;")
	}
	return 0, s.syntaxf(i, "unknown entity %s; write the character itself or its number, as in &#233;", core.Quote("&"+name+";"))
}

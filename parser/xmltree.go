package parser

import (
	"iter"
	"strconv"
	"strings"
)

// xmlTree gives the names and values of scanned nodes, as parts of a lasting copy of their text.
type xmlTree struct {
	xmlScanner
	src string
}

// inside yields the attributes, text and child elements of an element, with their indexes.
func (t *xmlTree) inside(element int) iter.Seq2[int, *xmlNode] {
	return func(yield func(int, *xmlNode) bool) {
		for i, end := element+1, int(t.nodes[element].next); i < end; i = int(t.nodes[i].next) {
			if !yield(i, &t.nodes[i]) {
				return
			}
		}
	}
}

func (t *xmlTree) name(n *xmlNode) string { return t.src[n.local:n.nameEnd] }

// offset returns where a node begins: for text, at its first visible character.
func (t *xmlTree) offset(n *xmlNode) int {
	switch n.kind {
	case xmlElement:
		return int(n.name) - 1
	case xmlText, xmlCDATA:
		return int(n.from) + span(t.src[n.from:n.to], classSpace)
	}
	return int(n.name)
}

// value returns what an attribute or a run of text says.
func (t *xmlTree) value(n *xmlNode) string {
	raw := t.src[n.from:n.to]
	switch {
	case n.kind == xmlCDATA:
		return unifyLineEnds(raw)
	case !n.encoded:
		return raw
	case n.kind == xmlText:
		return resolveReferences(unifyLineEnds(raw))
	}
	return resolveReferences(spacesInValue.Replace(raw))
}

var spacesInValue = strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ", "\t", " ")

// textOf returns all text directly inside an element, trimmed unless it is to be preserved.
func (t *xmlTree) textOf(element int) string {
	e := &t.nodes[element]
	if !e.hasText && !e.preserve {
		return ""
	}
	if last := &t.nodes[e.next-1]; last.kind == xmlText && last.from == e.from && !last.encoded && !e.preserve {
		return trimSpace(t.src[last.from:last.to]) // the usual case: one plain run
	}
	var text string
	var joined []byte
	for _, n := range t.inside(element) {
		switch {
		case n.kind != xmlText && n.kind != xmlCDATA:
		case text == "":
			text = t.value(n)
		case joined == nil:
			joined = append([]byte(text), t.value(n)...)
		default:
			joined = append(joined, t.value(n)...)
		}
	}
	if joined != nil {
		text = string(joined)
	}
	if e.preserve {
		return text
	}
	return trimSpace(text)
}

// resolveReferences replaces references that the scanner has checked.
func resolveReferences(text string) string {
	if strings.IndexByte(text, '&') < 0 {
		return text
	}
	var resolved strings.Builder
	resolved.Grow(len(text))
	for {
		plain, rest, found := strings.Cut(text, "&")
		if resolved.WriteString(plain); !found {
			return resolved.String()
		}
		var name string
		name, text, _ = strings.Cut(rest, ";")
		r, _ := resolveReference(name)
		resolved.WriteRune(r)
	}
}

// resolveReference returns the character that "&name;" stands for.
func resolveReference(name string) (rune, bool) {
	switch name {
	case "lt":
		return '<', true
	case "gt":
		return '>', true
	case "amp":
		return '&', true
	case "quot":
		return '"', true
	case "apos":
		return '\'', true
	}
	digits, numeric := strings.CutPrefix(name, "#")
	base := 10
	if hexadecimal, ok := strings.CutPrefix(digits, "x"); ok {
		digits, base = hexadecimal, 16
	}
	code, err := strconv.ParseUint(digits, base, 31)
	return rune(code), numeric && err == nil && isXMLChar(rune(code))
}

package parser

import (
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// holder is an <attribute> or a <value>, taken apart.
type holder struct {
	element int
	isTuple bool // an <attribute>, which has a name of its own
	name    string
	typ     core.Type
	escaped bool
	isNil   bool

	nameAt, valueAt, schemaType *xmlNode
	items, firstItem            int // the <value> children
}

func (x *xmlEvents) tuple(element int) (core.Field, error) {
	if name, valueElement, typ := x.classicTuple(element); typ != core.TypeAbsent {
		value, err := x.leaf(&x.nodes[valueElement], name, typ, x.textOf(valueElement))
		return core.Field{Name: name, Value: value}, err
	}
	h := holder{element: element, isTuple: true}
	value, err := x.held(&h)
	return core.Field{Name: h.name, Value: value}, err
}

// classicTuple is a short cut for the original's <attribute><name>…</name><value type="…">…</value></attribute>.
// For anything more or less, it returns no type.
func (t *xmlTree) classicTuple(element int) (name string, valueElement int, typ core.Type) {
	nodes := t.nodes
	pastSpace := func(i int) int {
		if i < len(nodes) && nodes[i].kind == xmlText && !nodes[i].hasText {
			return i + 1
		}
		return i
	}
	holdsOnlyText := func(i, parameters int, tag string) bool {
		return i < int(nodes[element].next) && nodes[i].kind == xmlElement && int(nodes[i].next) == i+parameters+2 &&
			nodes[i+parameters+1].kind == xmlText && t.name(&nodes[i]) == tag
	}
	nameElement := pastSpace(element + 1)
	valueElement = pastSpace(nameElement + 2)
	if !holdsOnlyText(nameElement, 0, "name") || !holdsOnlyText(valueElement, 1, "value") ||
		pastSpace(valueElement+3) < int(nodes[element].next) || nodes[nameElement].hasChild || nodes[valueElement].hasChild {
		return "", 0, core.TypeAbsent
	}
	if n := &nodes[valueElement+1]; n.kind == xmlSchemaType || n.kind == xmlAttr && t.name(n) == "type" {
		typ, _ = parseType(t.value(n))
	}
	return t.textOf(nameElement), valueElement, typ
}

// usualTypes spares the usual spellings the comparisons in any letter case that core.ParseType makes.
var usualTypes = func() map[string]core.Type {
	types := map[string]core.Type{}
	for _, name := range []string{"String", "Int", "Long", "Float", "Double", "Bool", "Boolean", "Bytes", "HexBinary"} {
		for _, spelling := range []string{strings.ToLower(name), "yancees" + name, "siena" + name} {
			types[spelling], _ = core.ParseType(spelling)
		}
	}
	return types
}()

func parseType(name string) (core.Type, error) {
	if typ := usualTypes[name]; typ != core.TypeAbsent {
		return typ, nil
	}
	return core.ParseType(name)
}

// held returns the value of a holder, whose name and type so far are those of the holder round it.
func (x *xmlEvents) held(h *holder) (value core.Value, err error) {
	node := &x.nodes[h.element]
	if err := x.takeApart(h); err != nil {
		return value, err
	}
	if h.isNil && h.items == 0 && h.valueAt == nil && h.typ != core.TypeRecord {
		h.typ = core.TypeNull
	}
	if h.typ == core.TypeRecord || h.typ == core.TypeList || h.items > 0 {
		return x.nested(h)
	}
	at, text := node, ""
	switch {
	case h.valueAt != nil:
		at, text, err = h.valueAt, x.value(h.valueAt), x.refuseText(h.element)
	case node.hasChild && !node.hasText && h.typ != core.TypeNull:
		err = x.faultf(node, core.CodeMissingParameter, "attribute %s needs a <value>", core.Quote(h.name))
	default:
		text = x.textOf(h.element)
	}
	if err != nil {
		return value, err
	}
	if text, err = unescapeIf(h.escaped, text); err != nil {
		return value, x.placed(at, err)
	}
	return x.leaf(at, h.name, h.typ, text)
}

func (x *xmlEvents) takeApart(h *holder) (err error) {
	for i, n := range x.inside(h.element) {
		switch n.kind {
		case xmlAttr:
			err = x.holderParameter(h, n)
		case xmlElement:
			err = x.holderChild(h, i)
		case xmlSchemaType:
			h.schemaType = n
		case xmlSchemaNil:
			h.isNil = x.saysNil(&x.nodes[h.element], n)
		}
		if err != nil {
			return err
		}
	}
	// On an <attribute> round a <value>, xsi:type may name the schema's type of the tag instead.
	if h.schemaType != nil {
		if err := x.readType(h, h.schemaType); err != nil && h.items == 0 {
			return err
		}
	}
	if !h.isTuple {
		return nil
	}
	if h.nameAt == nil {
		return x.faultf(&x.nodes[h.element], core.CodeMissingParameter, `<attribute> needs a name: name="…" or <name>…</name>`)
	}
	h.name, err = unescapeIf(h.escaped, h.name)
	return x.placed(h.nameAt, err)
}

func (x *xmlEvents) holderParameter(h *holder, n *xmlNode) (err error) {
	switch name := x.name(n); {
	case h.isTuple && named(name, "name"):
		return x.setName(h, n, x.value(n))
	case named(name, "type"):
		return x.readType(h, n)
	case named(name, "value"):
		if h.valueAt != nil {
			return x.faultf(n, core.CodeBadStructure, "the value is given twice")
		}
		h.valueAt = n
		return nil
	case named(name, escapedParameter):
		h.escaped, err = x.flag(n)
		return err
	case h.isTuple:
		return x.unknownParameter(h.element, n, "name", "type", "value")
	}
	return x.unknownParameter(h.element, n, "type")
}

func (x *xmlEvents) holderChild(h *holder, child int) error {
	n := &x.nodes[child]
	switch name := x.name(n); {
	case h.typ == core.TypeRecord:
		return nil
	case named(name, "value"):
		if h.items++; h.items == 1 {
			h.firstItem = child
		}
		return nil
	case !h.isTuple:
		return x.unknownTag(n, "inside <value>")
	case !named(name, "name"):
		return x.unknownTag(n, "inside <attribute>", "name", "value")
	case n.hasChild:
		return x.faultf(n, core.CodeBadStructure, "<name> holds only text")
	}
	if err := x.refuseParameters(child); err != nil {
		return err
	}
	return x.setName(h, n, x.textOf(child))
}

func (x *xmlEvents) setName(h *holder, n *xmlNode, name string) error {
	if h.nameAt != nil {
		return x.faultf(n, core.CodeBadStructure, "attribute %s has a second name, %s", core.Quote(h.name), core.Quote(name))
	}
	h.nameAt, h.name = n, name
	return nil
}

// readType reads a scalar type, or one of those that keep an event's shape.
func (x *xmlEvents) readType(h *holder, n *xmlNode) error {
	name := x.value(n)
	for _, shape := range [...]core.Type{core.TypeRecord, core.TypeList, core.TypeNull} {
		if n.kind == xmlAttr && named(name, shape.String()) {
			h.typ = shape
			return nil
		}
	}
	typ, err := parseType(name)
	if err == nil {
		h.typ = typ
	}
	return x.placed(n, err)
}

// nested returns the value of a holder that consists of its children.
func (x *xmlEvents) nested(h *holder) (value core.Value, err error) {
	if h.valueAt != nil {
		return value, x.faultf(h.valueAt, core.CodeBadStructure,
			"attribute %s takes its value from the tags inside it, and cannot have this one too", core.Quote(h.name))
	}
	if err := x.refuseText(h.element); err != nil {
		return value, err
	}
	if node := &x.nodes[h.element]; !node.hasChild {
		if err := x.count(node); err != nil {
			return value, err
		}
	}
	item := holder{element: h.firstItem, name: h.name, typ: h.typ, escaped: h.escaped}
	switch {
	case h.typ == core.TypeRecord:
		mark := len(x.pending)
		err = x.childFields(h.element)
		return core.RecordValue(x.popFields(mark)...), err
	case h.typ == core.TypeList:
		item.typ, item.escaped = core.TypeAbsent, false
	case h.items == 1:
		return x.held(&item)
	}
	items := make([]core.Value, 0, h.items)
	for i, n := range x.inside(h.element) {
		if n.kind == xmlElement && named(x.name(n), "value") {
			each := item
			each.element = i
			if value, err = x.held(&each); err != nil {
				return value, err
			}
			items = append(items, value)
		}
	}
	return core.ListValue(items...), nil
}

// escapedParameter, when true, says that a tag's name, value or envelope is written with \uXXXX for each
// backslash and each character that XML cannot hold.
const escapedParameter = "escaped"

func (t *xmlTree) isEscaped(element int) (bool, error) {
	for _, n := range t.inside(element) {
		if n.kind < xmlAttr {
			break
		}
		if n.kind == xmlAttr && named(t.name(n), escapedParameter) {
			return t.flag(n)
		}
	}
	return false, nil
}

func (t *xmlTree) flag(n *xmlNode) (bool, error) {
	value, err := core.ParseValue(core.TypeBool, t.value(n))
	set, _ := value.Bool()
	return set, t.placed(n, err)
}

func unescapeIf(escaped bool, text string) (string, error) {
	if !escaped {
		return text, nil
	}
	var plain []byte
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return string(append(plain, text...)), nil
		}
		r, ok := codeOfEscape(text[i:])
		if !ok || !utf8.ValidRune(r) {
			return "", core.Errorf(core.CodeBadValue, `%s begins with no escape: write \u and four hexadecimal digits`, core.Quote(text[i:]))
		}
		plain, text = utf8.AppendRune(append(plain, text[:i]...), r), text[i+unicodeEscapeLength:]
	}
}

func escapeIf(escaped bool, text string) string {
	if !escaped {
		return text
	}
	var safe []byte
	for _, r := range text {
		if r == '\\' || !isXMLChar(r) {
			safe = appendUnicodeEscape(safe, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return string(safe)
}

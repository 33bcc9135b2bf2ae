package schema

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// element declares a tag with its parameters and children.
func (c *composer) element(t tag) *core.Element {
	complexType := xs("complexType")
	if t.has(func(p core.ParamSpec) bool { return p.FromText }) {
		set(complexType, "mixed", "true")
	}
	if content := c.content(t); content != nil {
		complexType.Add(content).Add(t.attributes()...)
	} else { // XSD's empty content would refuse a line break between the start and end tags
		complexType.Add(xs("simpleContent").Add(xs("extension", "base", "blank").Add(t.attributes()...)))
	}
	return document(xs("element", "name", t.name), t.doc).Add(complexType).Add(c.keys(t)...)
}

func (t tag) has(test func(core.ParamSpec) bool) bool {
	return slices.ContainsFunc(t.params, func(p core.Param) bool { return test(p.Spec()) })
}

func (t tag) hasScalar(name string) bool {
	return t.has(func(p core.ParamSpec) bool { return p.Type != core.ParamPart && strings.EqualFold(p.Name, name) })
}

func (t tag) hasPart(name string) bool {
	return t.has(func(p core.ParamSpec) bool { return p.Type == core.ParamPart && strings.EqualFold(p.Name, name) })
}

// isOpen reports whether the tag holds any XML. A wildcard cannot stand beside named elements.
func (t tag) isOpen() bool { return t.children.Max > 0 && t.children.Of == core.OfElements }

// attributeOnly reports whether a child of the scalar's name would be read as a part instead.
func (t tag) attributeOnly(p core.ParamSpec) bool {
	return p.Type != core.ParamPart && t.hasPart(p.Name)
}

// content returns the model of the tag's children, or nil if it has none.
func (c *composer) content(t tag) *core.Element {
	if t.isOpen() {
		most := t.children.Max
		if len(t.params) > 0 {
			most = core.Unbounded
		}
		return anything(t.children.Min, most)
	}
	eachOnce := t.children.Max == 0 && !t.has(func(p core.ParamSpec) bool { return p.Repeated })
	var params []*core.Element
	for _, param := range t.params {
		p := param.Spec()
		if t.attributeOnly(p) {
			continue
		}
		e := c.parameter(p)
		if eachOnce && (p.Type != core.ParamPart || !p.Required) {
			e = occurs(e, 0, 1)
		}
		params = append(params, e)
	}
	switch {
	case t.children.Max == 0 && len(params) == 0:
		return nil
	case eachOnce:
		return xs("all").Add(params...)
	case t.children.Max == 0:
		return occurs(xs("choice").Add(params...), 0, core.Unbounded)
	case len(params) == 0:
		return occurs(c.child(t), t.children.Min, t.children.Max)
	}
	// Parameters may stand before, between and after the children, which alone are counted.
	between := occurs(c.share(t.name+".parameters", xs("choice").Add(params...)), 0, core.Unbounded)
	return xs("sequence").Add(between, occurs(xs("sequence").Add(c.child(t), between), t.children.Min, t.children.Max))
}

func anything(least, most int) *core.Element {
	return xs("sequence").Add(occurs(xs("any", "processContents", "skip"), least, most))
}

// child returns the particle of one operator or predicate inside t. A parameter hides a tag of its name.
func (c *composer) child(t tag) *core.Element {
	name, tags := "operators", c.nodes
	if t.children.Of == core.OfConditions {
		name, tags = "predicates", c.conditions
	}
	return c.share(name, oneOf(slices.DeleteFunc(slices.Clone(tags), func(child tag) bool {
		return t.hasScalar(child.name) || t.hasPart(child.name) || !t.rewrites && !child.fits(t.name)
	})))
}

// parameter declares the child element that gives a parameter.
func (c *composer) parameter(p core.ParamSpec) *core.Element {
	if p.Type == core.ParamPart {
		return c.element(tag{name: p.Name, doc: describe(p), params: p.Params, children: p.Children, rewrites: true})
	}
	e := document(xs("element", "name", p.Name), describe(p))
	if p.Type == core.ParamLiteral {
		return set(e, "type", "literal")
	}
	return typed(e, p)
}

func (t tag) attributes() (attributes []*core.Element) {
	for _, param := range t.params {
		if p := param.Spec(); p.Type != core.ParamPart {
			attribute := typed(document(xs("attribute", "name", p.Name), describe(p)), p)
			if p.Required && !p.FromText && t.attributeOnly(p) {
				set(attribute, "use", "required")
			}
			attributes = append(attributes, attribute)
		}
	}
	if t.has(func(p core.ParamSpec) bool { return p.Type == core.ParamLiteral }) && !t.hasScalar("type") {
		attributes = append(attributes, typeAttribute())
	}
	if t.isStep && !t.hasScalar("as") {
		attributes = append(attributes, document(xs("attribute", "name", "as", "type", "stepName"), "Names this step, for later ones to refer to."))
	}
	return append(attributes, spaceAttribute())
}

// spaceAttribute allows xml:space, which could be declared by name only by importing another file.
func spaceAttribute() *core.Element {
	return xs("anyAttribute", "namespace", "http://www.w3.org/XML/1998/namespace", "processContents", "skip")
}

// keys says what a content model cannot: that a parameter is given as an attribute or as a child, not as
// both. The field of a key must select exactly one node, and that of a unique at most one.
func (c *composer) keys(t tag) (keys []*core.Element) {
	for _, param := range t.params {
		p := param.Spec()
		if p.Type == core.ParamPart || p.Repeated || t.isOpen() || t.attributeOnly(p) {
			continue
		}
		kind, rule := "unique", "at-most-once"
		if p.Required && !p.FromText {
			kind, rule = "key", "exactly-once"
		}
		keys = append(keys, xs(kind, "name", c.uniqueName(t.name+"."+p.Name+"."+rule)).
			Add(xs("selector", "xpath", "."), xs("field", "xpath", p.Name+"|@"+p.Name)))
	}
	return keys
}

// describe puts the default in words: as XSD's default it would count against the keys.
func describe(p core.ParamSpec) string {
	text := p.Doc
	if p.Required {
		text += " Required."
	}
	if p.Default != "" && !p.Secret {
		text += " Default: " + p.Default + "."
	}
	return text
}

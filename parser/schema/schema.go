// Package schema writes the XML Schema of the languages that a set of components gives a service.
//
// Every tag is declared once, globally if a document may begin with it and otherwise in a group of its own,
// and is referred to wherever it may stand. That keeps content models deterministic, as XSD 1.0 demands.
package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Compose returns the XSD 1.0 of the subscriptions, policies, protocol messages and events of a service
// that selects exactly these components, such as [core.Broker.Components] lists. It opens no packs, and
// the order of the components does not matter.
func Compose(components []core.Component) []byte {
	c := composer{taken: map[string]int{}}
	components = slices.SortedStableFunc(slices.Values(components), func(a, b core.Component) int {
		x, y := a.Declaration(), b.Declaration()
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Name, y.Name))
	})
	for _, component := range slices.CompactFunc(components, func(a, b core.Component) bool {
		return a.Declaration().String() == b.Declaration().String()
	}) {
		c.admit(component)
	}
	root := core.NewElement("xs:schema", "xmlns:xs", "http://www.w3.org/2001/XMLSchema")
	document(root, "The languages of one Espalier service: subscriptions, notification policies, protocol messages and events.")
	root.Add(c.frame()...)
	for _, t := range slices.Concat(c.nodes, c.conditions, c.policies, c.protocols) {
		root.Add(c.declare(t))
	}
	root.Add(c.groups...).Add(simpleTypes()...)
	return append(parser.AppendIndented([]byte(`<?xml version="1.0" encoding="UTF-8"?>`+"\n"), root), '\n')
}

// composer holds the tags of each language.
type composer struct {
	nodes, conditions, policies, protocols []tag

	groups []*core.Element
	taken  map[string]int // how often each name of a group or key was asked for
}

// tag is an element that a plug-in owns, or a part of one.
type tag struct {
	name, doc string
	params    core.Params
	children  core.Arity
	inside    []string // if set, the only parents that it may have
	isStep    bool     // may be named with as
	rewrites  bool     // its children end up inside tags that the declaration does not name
	group     string   // holds its declaration; empty if that is global
}

func (c *composer) admit(component core.Component) {
	d := component.Declaration()
	if !d.Kind.OwnsTag() {
		return
	}
	t := tag{name: d.Name, doc: d.Doc, params: d.Params, children: d.Children}
	switch component := component.(type) {
	case core.Operator:
		t.inside, t.rewrites = component.Inside, component.Rewrite != nil
		c.admitNode(t)
	case core.Predicate:
		c.conditions = append(c.conditions, c.grouped(d.Kind, t))
		if component.Standalone {
			c.admitNode(t)
		}
	case core.Policy:
		c.policies = append(c.policies, c.grouped(d.Kind, t))
	case core.Protocol:
		if containsFold(frameTags, t.name) || slices.ContainsFunc(c.nodes, func(n tag) bool { return n.name == t.name }) {
			t = c.grouped(d.Kind, t) // protocols are admitted last, so an operator keeps the global name
		}
		c.protocols = append(c.protocols, t)
	}
}

func (c *composer) admitNode(t tag) {
	if t.isStep = true; !t.fits("subscription") || containsFold(frameTags, t.name) {
		t = c.grouped(core.KindOperator, t)
	}
	c.nodes = append(c.nodes, t)
}

func (c *composer) grouped(kind core.Kind, t tag) tag {
	t.group = c.uniqueName(string(kind) + "." + t.name)
	return t
}

func (t tag) fits(parent string) bool { return len(t.inside) == 0 || containsFold(t.inside, parent) }

func (c *composer) declare(t tag) *core.Element {
	if t.group == "" {
		return c.element(t)
	}
	return xs("group", "name", t.group).Add(xs("sequence").Add(c.element(t)))
}

func (c *composer) uniqueName(name string) string {
	if c.taken[name]++; c.taken[name] > 1 {
		return c.uniqueName(name + "." + strconv.Itoa(c.taken[name]))
	}
	return name
}

// share returns a reference to a group that holds the model, so that it may stand in several places.
func (c *composer) share(name string, model *core.Element) *core.Element {
	i := slices.IndexFunc(c.groups, func(g *core.Element) bool { return g.Children[0].Equal(model) })
	if i < 0 {
		i, c.groups = len(c.groups), append(c.groups, xs("group", "name", c.uniqueName(name)).Add(model))
	}
	name, _ = c.groups[i].Attr("name")
	return xs("group", "ref", name)
}

// oneOf returns the choice among the tags, which nothing satisfies if there are none.
func oneOf(tags []tag) *core.Element {
	choice := xs("choice")
	for _, t := range tags {
		if t.group == "" {
			choice.Add(xs("element", "ref", t.name))
		} else {
			choice.Add(xs("group", "ref", t.group))
		}
	}
	return choice
}

func xs(name string, attrs ...string) *core.Element { return core.NewElement("xs:"+name, attrs...) }

func set(e *core.Element, name, value string) *core.Element {
	e.Attrs = append(e.Attrs, core.Attr{Name: name, Value: value})
	return e
}

// occurs returns a copy of the particle that stands from least to most times.
func occurs(particle *core.Element, least, most int) *core.Element {
	particle = particle.Without("minOccurs", "maxOccurs")
	if least != 1 {
		set(particle, "minOccurs", strconv.Itoa(least))
	}
	if most == core.Unbounded {
		set(particle, "maxOccurs", "unbounded")
	} else if most != 1 {
		set(particle, "maxOccurs", strconv.Itoa(most))
	}
	return particle
}

// document must be called before e has other children.
func document(e *core.Element, text string) *core.Element {
	if text = strings.TrimSpace(text); text != "" {
		e.Add(xs("annotation").Add(&core.Element{Name: "xs:documentation", Text: text}))
	}
	return e
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

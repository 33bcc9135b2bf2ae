// Package reference writes what components declare of themselves, for people and for programs.
package reference

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
)

// Entry describes one component.
type Entry struct {
	XMLName  xml.Name    `json:"-" xml:"component"`
	Kind     core.Kind   `json:"kind" xml:"kind,attr"`
	Name     string      `json:"name" xml:"name,attr"`
	Standard bool        `json:"standard" xml:"standard,attr"` // the standard pack selects it
	Doc      string      `json:"doc" xml:"doc"`
	Params   []Parameter `json:"params,omitempty" xml:"param"`
	Holds    string      `json:"holds,omitempty" xml:"holds,omitempty"`
	Notes    []string    `json:"notes,omitempty" xml:"note"` // how it fits with others
	Example  string      `json:"example,omitempty" xml:"example,omitempty"`
}

// Parameter describes one parameter. That of a part is named part/parameter.
type Parameter struct {
	Name     string         `json:"name" xml:"name,attr"`
	Type     core.ParamType `json:"type" xml:"type,attr"`
	Default  string         `json:"default,omitempty" xml:"default,attr,omitempty"`
	Required bool           `json:"required,omitempty" xml:"required,attr,omitempty"`
	Repeated bool           `json:"repeated,omitempty" xml:"repeated,attr,omitempty"`
	Secret   bool           `json:"secret,omitempty" xml:"secret,attr,omitempty"`
	Choices  []string       `json:"choices,omitempty" xml:"choice"`
	Doc      string         `json:"doc,omitempty" xml:"doc,omitempty"`
}

type heading struct {
	kind  core.Kind
	title string
}

var headings = []heading{
	{core.KindOperator, "Operators"}, {core.KindPredicate, "Predicates"}, {core.KindPolicy, "Notification policies"},
	{core.KindProtocol, "Protocols"}, {core.KindCodec, "Codecs"}, {core.KindInputFilter, "Input filters"},
	{core.KindOutputFilter, "Output filters"}, {core.KindService, "Services"}, {core.KindDispatcher, "Dispatchers"},
	{core.KindPack, "Packs"},
}

func headingIndex(kind core.Kind) int {
	return slices.IndexFunc(headings, func(h heading) bool { return h.kind == kind })
}

// Of describes every component of a registry, ordered by kind and name.
func Of(registry core.Registry) (entries []Entry) {
	inStandard, _ := core.NewRegistry(standard.Pack) // the registry that holds the pack was made without error
	for _, c := range registry.All() {
		d := c.Declaration()
		_, isStandard := inStandard.Lookup(d.Name, d.Kind)
		entries = append(entries, Entry{
			Kind: d.Kind, Name: d.Name, Standard: isStandard, Doc: d.Doc, Example: strings.TrimSpace(d.Example),
			Params: parameters("", d.Params), Holds: holds(d.Children), Notes: notes(c),
		})
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(headingIndex(a.Kind)-headingIndex(b.Kind), strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)))
	})
	return entries
}

// JSON returns the entry on one line.
func (e Entry) JSON() ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(e)
	return bytes.TrimSpace(line.Bytes()), err
}

// XML returns the entry on one line.
func (e Entry) XML() ([]byte, error) { return xml.Marshal(e) }

func parameters(prefix string, params core.Params) (all []Parameter) {
	for _, p := range params {
		spec := p.Spec()
		if content := holds(spec.Children); content != "" {
			spec.Doc += " Holds " + content + "."
		}
		if spec.FromText {
			spec.Doc += " May be given as the tag's text."
		}
		all = append(all, Parameter{
			prefix + spec.Name, spec.Type, spec.Default, spec.Required, spec.Repeated, spec.Secret, spec.Choices, strings.TrimSpace(spec.Doc),
		})
		all = append(all, parameters(prefix+spec.Name+"/", spec.Params)...)
	}
	return all
}

// shape says in a few words what a parameter takes.
func (p Parameter) shape() string {
	words := []string{string(p.Type)}
	if len(p.Choices) > 0 {
		words[0] = strings.Join(p.Choices, " or ")
	}
	for _, trait := range []struct {
		has  bool
		word string
	}{{p.Required, "required"}, {p.Repeated, "repeatable"}, {p.Secret, "secret"}, {p.Default != "", "default " + p.Default}} {
		if trait.has {
			words = append(words, trait.word)
		}
	}
	return strings.Join(words, ", ")
}

func holds(children core.Arity) string {
	noun := map[core.Content]string{core.OfNodes: "operator", core.OfConditions: "predicate", core.OfElements: "element"}[children.Of]
	switch {
	case children.Max == 0:
		return ""
	case children.Min == 1 && children.Max == 1:
		return "one " + noun
	case children.Min == children.Max:
		return fmt.Sprintf("%d %ss", children.Min, noun)
	case children.Max != core.Unbounded:
		return fmt.Sprintf("%d to %d %ss", children.Min, children.Max, noun)
	case children.Min == 0:
		return "any number of " + noun + "s"
	}
	return fmt.Sprintf("%d or more %ss", children.Min, noun)
}

func notes(c core.Component) (sentences []string) {
	note := func(format string, names ...string) {
		if list := strings.Join(names, ", "); list != "" {
			sentences = append(sentences, fmt.Sprintf(format, list))
		}
	}
	noteIf := func(is bool, sentence string) {
		if is {
			sentences = append(sentences, sentence)
		}
	}
	switch c := c.(type) {
	case core.Operator:
		note("Stands only inside %s.", c.Inside...)
	case core.Predicate:
		noteIf(c.Standalone, "May also stand where an operator does.")
	case core.Policy:
		noteIf(c.Default, "Serves subscriptions that name no policy.")
	case core.Dispatcher:
		note("Indexes %s.", c.Offers...)
	case core.Pack:
		note("Selects %s.", namesOf(c.Members)...)
	}
	rules := c.Declaration().Rules
	note("Needs %s.", rules.Needs...)
	note("Brings %s.", namesOf(rules.Brings)...)
	note("Conflicts with %s.", rules.Conflicts...)
	note("Comes after %s.", rules.After...)
	note("Comes before %s.", rules.Before...)
	note("Needs a dispatcher that indexes %s.", rules.Indexed...)
	noteIf(rules.Requires != 0, "Requires "+rules.Requires.String()+".")
	noteIf(rules.Breaks != 0, "Does not keep "+rules.Breaks.String()+".")
	noteIf(rules.Multiple, "May be selected more than once.")
	noteIf(rules.Fixed, "Cannot change while the service runs.")
	return sentences
}

func namesOf(components []core.Component) (names []string) {
	for _, c := range components {
		if name := c.Declaration().Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// remarks returns all that is said of an entry after its parameters, as one paragraph.
func (e Entry) remarks() string {
	var sentences []string
	if e.Holds != "" {
		sentences = append(sentences, "Holds "+e.Holds+".")
	}
	if sentences = append(sentences, e.Notes...); !e.Standard {
		sentences = append(sentences, "Not in the standard pack.")
	}
	return strings.Join(sentences, " ")
}

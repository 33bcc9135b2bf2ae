package config

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Amend takes entries out of the running configuration and puts others in, as one change. Both are written
// as children of <architecture>, inside their sections. An entry to remove needs only enough attributes to
// tell it from the others. A new entry goes last, or where one of the same component was removed.
func (r *Running) Amend(ctx context.Context, remove, add []*core.Element) error {
	return r.upload(ctx, func(old *version, adopt adopter) (*core.Element, error) {
		a := amendment{root: clone(old.architecture), removed: map[*core.Element]bool{}}
		var problems []error
		for _, e := range remove {
			e = adopt(e)
			problems = append(problems, old.secrets.unmask(e))
			for _, pattern := range entriesOf(e, nil) {
				problems = append(problems, a.remove(pattern))
			}
		}
		for _, e := range add {
			a.add(adopt(e))
		}
		walk(a.root, func(e *core.Element) {
			e.Children = slices.DeleteFunc(e.Children, func(child *core.Element) bool { return a.removed[child] })
		})
		return a.root, errors.Join(problems...)
	})
}

// amendment leaves removed entries in the tree until the additions have found their places.
type amendment struct {
	root    *core.Element
	removed map[*core.Element]bool
}

// entry is a tag that selects or sets one thing.
type entry struct {
	*core.Element
	parent *core.Element
	group  string // as in its section
}

// entriesOf returns those in a child of <architecture>: the child itself, unless it is a group of entries.
func entriesOf(e, root *core.Element) (entries []entry) {
	s, _ := sectionOpenedBy(e)
	if s.group == "" || len(e.Attrs) > 0 || e.Text != "" || len(e.Children) == 0 {
		return []entry{{e, root, ""}}
	}
	for _, child := range e.Children {
		entries = append(entries, entry{child, e, s.group})
	}
	return entries
}

// like returns the entries with the section and the tag of another.
func (a *amendment) like(other entry) (entries []entry) {
	for _, child := range a.root.Children {
		for _, e := range entriesOf(child, a.root) {
			if e.group == other.group && e.Is(other.Name) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

func (a *amendment) remove(pattern entry) error {
	matches := slices.DeleteFunc(a.like(pattern), func(e entry) bool { return a.removed[e.Element] || !e.fits(pattern) })
	if len(matches) == 0 {
		return pattern.Position.Errorf(core.CodeNotFound,
			"the configuration has no such %s to remove; a member of a pack goes only with its pack", pattern.summary())
	}
	if slices.ContainsFunc(matches, func(e entry) bool { return !e.Equal(matches[0].Element) }) {
		return pattern.Position.Errorf(core.CodeConflict,
			"%d entries fit this %s: give the attributes that tell them apart", len(matches), pattern.summary())
	}
	a.removed[matches[0].Element] = true
	return nil
}

func (a *amendment) add(e *core.Element) {
	for _, added := range entriesOf(e, nil) {
		others := a.like(added)
		vacant := slices.IndexFunc(others, func(old entry) bool {
			return a.removed[old.Element] && strings.EqualFold(old.component(), added.component())
		})
		switch {
		case vacant >= 0:
			*others[vacant].Element = *added.Element
			delete(a.removed, others[vacant].Element)
		case added.group == "":
			a.root.Add(added.Element)
		default:
			a.lastGroup(added.parent).Add(added.Element)
		}
	}
}

func (a *amendment) lastGroup(like *core.Element) *core.Element {
	for _, e := range slices.Backward(a.root.Children) {
		if e.Is(like.Name) {
			return e
		}
	}
	group := &core.Element{Name: like.Name, Position: like.Position}
	a.root.Add(group)
	return group
}

// component returns the name of what the entry selects, in our form or in the original's.
func (e entry) component() string {
	name := usedName(e.Element)
	for _, tag := range [...]string{"mainClass", "adapter"} {
		if file := e.Child(tag); name == "" && file != nil && file.Child("javaClassName") != nil {
			c, _ := counterpartOf(file.Child("javaClassName").Text)
			name = c.name
		}
	}
	return name
}

func (e entry) fits(pattern entry) bool {
	if name := pattern.component(); name != "" && !strings.EqualFold(name, e.component()) {
		return false
	}
	for _, attr := range pattern.Without("use").Attrs {
		if value, ok := e.Attr(attr.Name); !ok || value != attr.Value {
			return false
		}
	}
	lacks := func(child *core.Element) bool { return !slices.ContainsFunc(e.Children, child.Equal) }
	return (pattern.Text == "" || pattern.Text == e.Text) && !slices.ContainsFunc(pattern.Children, lacks)
}

// summary leaves out the parameters, which may be secret.
func (e entry) summary() string {
	tag := core.NewElement(e.Name)
	if name := e.component(); name != "" {
		tag = core.NewElement(e.Name, "use", name)
	}
	return string(parser.AppendElement(nil, tag))
}

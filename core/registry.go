package core

import (
	"errors"
	"slices"
	"strings"
)

// Registry is the set of components that a configuration may choose from. It is a value: the zero
// Registry is empty, and none changes once it is made.
type Registry struct{ components []Component }

// NewRegistry returns a registry of the components and of all that they bring or bundle. Two different
// components with one name are an error.
func NewRegistry(components ...Component) (Registry, error) { return Registry{}.With(components...) }

// With returns a registry that has these components too.
func (r Registry) With(components ...Component) (Registry, error) {
	r.components = slices.Clone(r.components)
	err := r.add(components)
	return r, err
}

func (r *Registry) add(components []Component) error {
	var problems []error
	for _, c := range components {
		d := c.Declaration()
		if i := slices.IndexFunc(r.components, func(k Component) bool { return k.Declaration().slot() == d.slot() }); i >= 0 {
			if !sameComponent(r.components[i], c) {
				problems = append(problems, Errorf(CodeConflict, "two different components are registered as %s", d))
			}
			continue
		}
		r.components = append(r.components, c)
		problems = append(problems, r.add(d.Rules.Brings))
		if pack, ok := c.(Pack); ok {
			problems = append(problems, r.add(pack.Members))
		}
	}
	return errors.Join(problems...)
}

// All returns the components in the order in which they were added.
func (r Registry) All() []Component { return slices.Clone(r.components) }

// Lookup returns the component that has the name, in any letter case, and one of the kinds.
func (r Registry) Lookup(name string, kinds ...Kind) (Component, bool) {
	for _, c := range r.components {
		if d := c.Declaration(); slices.Contains(kinds, d.Kind) && strings.EqualFold(d.Name, name) {
			return c, true
		}
	}
	return nil, false
}

// Names returns the names of the components that have one of the kinds.
func (r Registry) Names(kinds ...Kind) (names []string) {
	for _, c := range r.components {
		if d := c.Declaration(); slices.Contains(kinds, d.Kind) {
			names = append(names, d.Name)
		}
	}
	return names
}

package config

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

func walk(e *core.Element, visit func(*core.Element)) {
	visit(e)
	for _, child := range e.Children {
		walk(child, visit)
	}
}

// walkPositions visits the place of every tag and attribute.
func walkPositions(root *core.Element, visit func(*core.Position)) {
	walk(root, func(e *core.Element) {
		visit(&e.Position)
		for i := range e.Attrs {
			visit(&e.Attrs[i].Position)
		}
	})
}

func clone(e *core.Element) *core.Element {
	copied := *e
	copied.Attrs, copied.Children = slices.Clone(e.Attrs), slices.Clone(e.Children)
	for i, child := range e.Children {
		copied.Children[i] = clone(child)
	}
	return &copied
}

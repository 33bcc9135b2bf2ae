// Package config reads the configuration language into a [core.Plan], and runs a broker whose configuration
// can be changed while it serves. It imports no component: a [core.Registry] says which there are.
package config

import (
	"bytes"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Parse reads a configuration and checks all that can be checked without starting anything. The error joins
// every problem, in the order of the document. Components find their files beside the one that name names.
func Parse(name string, text []byte, known core.Registry) (core.Plan, error) {
	architecture, err := document(name, text)
	if err != nil {
		return core.Plan{}, err
	}
	r := read(architecture, known, newVault(known), nil)
	if err := r.run(core.Plan.Check); err != nil {
		return core.Plan{}, err
	}
	return r.plan, nil
}

// mostMarkup bounds a document's tree and its problems, which can take a hundred times the memory of its text.
// The size alone will not do, since a configuration may hold a large module.
const mostMarkup = 500_000

// document allows any depth that <limits> could, since that tag has yet to be read.
func document(name string, text []byte) (*core.Element, error) {
	if bytes.Count(text, []byte("<"))+bytes.Count(text, []byte("=")) > mostMarkup {
		return nil, core.Position{File: name}.Errorf(core.CodeTooLarge,
			`a configuration may have at most %d tags and attributes, counted by "<" and "="`, mostMarkup)
	}
	root, err := parser.Document(name, text, core.Limits{Depth: greatestDepth})
	if err != nil {
		return nil, err
	}
	return root, checkRoot(root)
}

func checkRoot(root *core.Element) error {
	if root.Is("architecture") {
		return nil
	}
	return root.Position.Errorf(core.CodeBadStructure, "a configuration is an <architecture>, but this is <%s>", root.Name)
}

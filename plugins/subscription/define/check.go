package define

import (
	"errors"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// ownerOf returns the selected predicate or operator that owns a tag. Others are names that would also
// have been right in its place.
type ownerOf = func(e *core.Element, others []string) (core.Component, error)

// checkTags reports what is wrong with the body whatever values it is given. From the tags that it looks up,
// the broker finds a definition that comes round to itself.
func (d *definition) checkTags(owner ownerOf) error {
	body := outline{owner: owner}
	body.tag(d.body, nil, core.OfNodes)
	return errors.Join(body.problems...)
}

// outline walks a body as the broker's compiler will, but builds nothing.
type outline struct {
	owner    ownerOf
	problems []error
}

// mostProblems keeps the answer to a large, wholly wrong body short and quick.
const mostProblems = 20

func (o *outline) fail(err error) { o.problems = append(o.problems, err) }

func (o *outline) tag(e *core.Element, siblings []string, wanted core.Content) {
	if len(o.problems) >= mostProblems {
		return
	}
	component, err := o.owner(e, siblings)
	if err != nil {
		o.fail(err)
		return
	}
	switch c := component.(type) {
	case core.Predicate:
		if wanted == core.OfNodes && !c.Standalone {
			o.fail(e.Position.Errorf(core.CodeBadStructure, "<%s> is a predicate, which cannot stand here: put it inside <filter>", e.Name))
		}
	case core.Operator:
		if wanted == core.OfConditions {
			o.fail(e.Position.Errorf(core.CodeBadStructure, "<%s> is an operator, and only a predicate can stand here", e.Name))
		}
	}
	d := component.Declaration()
	if wanted == core.OfNodes && !slices.Contains(names(d.Params), "as") {
		e = e.Without("as")
	}
	args, err := d.Params.Bind(e, d.Children)
	for _, problem := range core.Problems(err) {
		if problem.Code != core.CodeBadValue || !mentionsDollar(e) { // a value may come right once it is filled in
			o.fail(problem)
		}
	}
	o.contents(args, d.Params, d.Children)
}

func (o *outline) contents(args *core.Args, params core.Params, children core.Arity) {
	for _, param := range params {
		if spec := param.Spec(); spec.Type == core.ParamPart {
			for _, part := range args.Parts(spec.Name) {
				o.contents(part, spec.Params, spec.Children)
			}
		}
	}
	if children.Of != core.OfElements {
		for _, child := range args.Rest() {
			o.tag(child, names(params), children.Of)
		}
	}
}

func names(params core.Params) (all []string) {
	for _, param := range params {
		all = append(all, param.Spec().Name)
	}
	return all
}

func mentionsDollar(e *core.Element) bool {
	return strings.Contains(e.Text, "$") || slices.ContainsFunc(e.Children, mentionsDollar) ||
		slices.ContainsFunc(e.Attrs, func(a core.Attr) bool { return strings.Contains(a.Value, "$") })
}

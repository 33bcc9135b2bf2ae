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

// checkTags reports what is wrong with the body whatever values it is given, and a definition that comes
// round to itself.
func (d *definition) checkTags(owner ownerOf) error {
	body := outline{owner: owner}
	body.tag(d.body, nil, core.OfNodes)
	if cycle := d.findCycle(owner, body.rewritten, map[string]bool{}); cycle != nil {
		body.fail(d.body.Position.Errorf(core.CodeCycle, "<%s> is defined in terms of itself: %s → %s", d.tag, d.tag, strings.Join(cycle, " → ")))
	}
	return errors.Join(body.problems...)
}

// findCycle returns the tags that lead from one of the operators back to d, or nil.
func (d *definition) findCycle(owner ownerOf, operators []core.Operator, seen map[string]bool) []string {
	for _, op := range operators {
		if strings.EqualFold(op.Tag, d.tag) {
			return []string{op.Tag}
		}
		if seen[op.Tag] {
			continue
		}
		seen[op.Tag] = true
		inner := outline{owner: owner} // its problems are for its own check to report
		if args, err := op.Params.Bind(sampleUse(op.Tag, op.Params), op.Children); err == nil {
			if body, err := op.Rewrite(args); err == nil {
				inner.tag(body, nil, core.OfNodes)
			}
		}
		if rest := d.findCycle(owner, inner.rewritten, seen); rest != nil {
			return append([]string{op.Tag}, rest...)
		}
	}
	return nil
}

// outline walks a body as the broker's compiler will, but builds nothing.
type outline struct {
	owner     ownerOf
	rewritten []core.Operator // those in the body that stand for other tags
	problems  []error
}

func (o *outline) fail(err error) { o.problems = append(o.problems, err) }

func (o *outline) tag(e *core.Element, siblings []string, wanted core.Content) {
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
		if c.Rewrite != nil {
			o.rewritten = append(o.rewritten, c)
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

package core

import (
	"errors"
	"fmt"
)

// rewrite compiles what a tag stands for. The size limit of a subscription bounds all its rewriting too.
func (c *compiler) rewrite(op Operator, args *Args, parent string) (compiled, bool) {
	var replacement *Element
	at := args.element.Position
	if c.rewriting == nil {
		c.rewriting = newRewriting(op.Tag, args.element)
		defer func() { c.rewriting = nil }()
	}
	if c.fail(at.Locate(guard("<"+op.Tag+">", func() (err error) { replacement, err = op.Rewrite(args); return err }))) {
		return compiled{}, false
	}
	if c.rewritten += elementSize(replacement); c.rewritten > c.gen.limits.Subscription {
		c.fail(at.Locate(TooLarge("the expansion of <"+op.Tag+">", "subscription", FormatSize(c.gen.limits.Subscription))))
		c.problems = append(c.problems, make([]error, mostProblems)...) // nothing more is compiled
		return compiled{}, false
	}
	return c.node(replacement, parent, nil)
}

// rewriting is a tag of the subscriber's that is being replaced. What replaces it may come from a document
// that the subscriber cannot see, so faults and traces point at the tag.
type rewriting struct {
	tag string
	at  Position
	own map[Position]bool // the places that the subscriber wrote
}

func newRewriting(tag string, e *Element) *rewriting {
	r := &rewriting{tag, e.Position, map[Position]bool{}}
	r.note(e)
	return r
}

func (r *rewriting) note(e *Element) {
	r.own[e.Position] = true
	for _, attr := range e.Attrs {
		r.own[attr.Position] = true
	}
	for _, child := range e.Children {
		r.note(child)
	}
}

func (r *rewriting) place(at Position) Position {
	if r == nil || at.Line > 0 && r.own[at] {
		return at
	}
	return r.at
}

func (r *rewriting) blame(err error) error {
	if r == nil {
		return err
	}
	var blamed []error
	for _, problem := range Problems(err) {
		if r.place(problem.Position) != problem.Position {
			moved, inside := *problem, "in <"+r.tag+">"
			if problem.Line > 0 {
				inside += fmt.Sprintf(" (%s)", problem.Position)
			}
			moved.Position, moved.Message = r.at, inside+": "+problem.Message
			problem = &moved
		}
		blamed = append(blamed, problem)
	}
	return errors.Join(blamed...)
}

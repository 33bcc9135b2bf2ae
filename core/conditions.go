package core

import (
	"strconv"
	"strings"
	"unique"
)

// conditions compiles the predicates that a tag and its parts hold.
func (c *compiler) conditions(args *Args, children Arity, in *node) bool {
	ok := true
	for _, arg := range args.given {
		if arg.part != nil {
			ok = c.conditions(arg.part, arg.spec.Children, in) && c.refuseRefs(arg.part.conditions, arg.spec.Name) && ok
		}
	}
	if children.Of != OfConditions {
		return ok
	}
	for _, e := range args.rest {
		condition, built := c.condition(e, args, in)
		args.conditions, ok = append(args.conditions, condition), ok && built
	}
	return ok
}

func (c *compiler) condition(e *Element, parent *Args, in *node) (Condition, bool) {
	if len(c.problems) >= mostProblems {
		return Condition{}, false
	}
	owner, err := c.gen.owner(e, parent.params.names(), KindPredicate)
	if c.fail(err) {
		return Condition{}, false
	}
	p, ok := owner.component.(Predicate)
	if !ok {
		c.fail(e.Position.Errorf(CodeBadStructure, "<%s> holds only predicates, and <%s> is an operator", parent.element.Name, e.Name))
		return Condition{}, false
	}
	c.use(owner)
	condition, _, ok := c.predicate(e, p, in)
	return condition, ok
}

func (c *compiler) predicate(e *Element, p Predicate, in *node) (condition Condition, args *Args, ok bool) {
	args, err := p.Params.Bind(e, p.Children)
	if ok = !c.fail(err); !c.conditions(args, p.Children, in) || !ok {
		return condition, args, false
	}
	c.subscription.breadth++
	b := &Build{Args: args, node: in}
	ok = c.call(b, p.Tag, func() (err error) { condition, err = p.New(b); return err })
	if ok && (len(condition.Refs) == 0 && condition.Holds == nil || len(condition.Refs) > 0 && condition.Against == nil) {
		ok = !c.fail(e.Position.Errorf(CodeInternal, "<%s> built a condition that tests nothing", p.Tag))
	}
	condition.wording.label, condition.position = label(p.Tag, args), e.Position
	if p.Params.find("name", false) != nil {
		condition.wording.attribute = unique.Make(args.String("name"))
	} else if len(condition.Constraints) > 0 {
		condition.wording.attribute = unique.Make(condition.Constraints[0].Name)
	}
	condition.Constraints = c.gen.withWritten(condition, e)
	return condition, args, ok
}

// label writes a tag and its plain parameters on one line, for traces.
func label(tag string, args *Args) string {
	const longest = 200
	text := []byte(tag)
	for _, arg := range args.given {
		if arg.isDefault || arg.part != nil || arg.spec.Secret {
			continue
		}
		if len(text) > longest {
			return string(text) + " …"
		}
		written, isAttr := args.element.Attr(arg.spec.Name)
		if !isAttr || arg.spec.Repeated {
			written = arg.value.String()
		}
		text = append(append(append(append(text, ' '), arg.spec.Name...), '='), Quote(written)...)
	}
	if len(text) == len(tag) {
		return tag
	}
	return string(text)
}

// resolve checks that the children's references to steps can be tested, here or further up.
func (c *compiler) resolve(result *compiled, op Operator, children []compiled) bool {
	ok, named := true, map[string]bool{}
	for _, child := range children {
		for _, ref := range child.refs {
			if len(c.problems) >= mostProblems {
				return false
			}
			switch op.Refs {
			case RefsPassed:
				result.refs = append(result.refs, ref)
			case RefsRefused:
				ok = !c.fail(refusedRef(ref, op.Tag))
			case RefsResolved:
				if !named[ref.step] {
					ok = !c.fail(unknownStep(ref, result.Names))
				}
			}
		}
		result.Names = append(result.Names, child.Names...)
		for _, name := range child.Names {
			named[name] = true
		}
	}
	return ok
}

func (c *compiler) refuseRefs(conditions []Condition, tag string) bool {
	for _, condition := range conditions {
		if len(condition.Refs) > 0 {
			return !c.fail(refusedRef(reference{condition.Refs[0], condition.position}, tag))
		}
	}
	return true
}

func refusedRef(ref reference, tag string) error {
	return ref.position.Errorf(CodeBadStructure, "the reference to the step %s cannot reach out of <%s>", Quote(ref.step), tag)
}

func unknownStep(ref reference, known []string) error {
	return ref.position.Errorf(CodeBadValue, "no earlier step of the enclosing operator is named with as=%s%s", Quote(ref.step), Suggest(ref.step, known))
}

// checkName keeps a subscription's name usable in a path, a key and a log line.
func checkName(name string) error {
	const longest = 255
	if len(name) > longest || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return Errorf(CodeBadValue, "a subscription's name must be printable and at most %d bytes, and %s is not", longest, Quote(name))
	}
	return nil
}

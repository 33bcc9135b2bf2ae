package core

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// Bind checks an element against the parameters and returns their values, or the problems found, of which it
// lists the first twenty or so.
func (ps Params) Bind(e *Element, children Arity) (*Args, error) {
	return bind("<"+e.Name+">", ps, e, children)
}

// binder reads one element's parameters.
type binder struct {
	*Args
	owner    string // how messages name the element
	problems []error
}

func bind(owner string, ps Params, e *Element, children Arity) (*Args, error) {
	b := binder{Args: &Args{element: e, params: ps}, owner: owner}
	for _, attr := range e.Attrs {
		b.attribute(attr)
	}
	for _, child := range e.Children {
		b.child(child, children)
	}
	b.text()
	for i := range ps {
		b.complete(&ps[i].spec)
	}
	b.count(children)
	return b.Args, errors.Join(b.problems...)
}

func (b *binder) fail(p Position, code Code, format string, args ...any) {
	if !b.hasFailedEnough() {
		b.problems = append(b.problems, p.Errorf(code, format, args...))
	}
}

func (b *binder) hasFailedEnough() bool { return len(b.problems) >= mostProblems }

func (b *binder) unknown(p Position, code Code, what string, name string) {
	if b.hasFailedEnough() {
		return
	}
	if len(b.params) == 0 {
		b.fail(p, code, "%s takes no parameters, but has %s", b.owner, what)
		return
	}
	b.fail(p, code, "%s has no parameter %s%s", b.owner, what, Suggest(name, b.params.names()))
}

func (b *binder) attribute(attr Attr) {
	if spec := b.params.find(attr.Name, false); spec != nil {
		b.scalar(spec, attr.Value, attr.Position, b.element)
		return
	}
	typesLiteral := strings.EqualFold(attr.Name, "type") &&
		slices.ContainsFunc(b.params, func(p Param) bool { return p.spec.Type == ParamLiteral })
	if !typesLiteral {
		b.unknown(attr.Position, CodeUnknownParameter, Quote(attr.Name), attr.Name)
	}
}

func (b *binder) child(child *Element, children Arity) {
	if spec := b.params.find(child.Name, true); spec != nil {
		part, err := spec.Params.Bind(child, spec.Children)
		if err != nil && !b.hasFailedEnough() {
			for _, problem := range Problems(err) {
				b.problems = append(b.problems, problem)
			}
		}
		b.add(argument{spec: spec, part: part, position: child.Position})
		return
	}
	spec := b.params.find(child.Name, false)
	switch {
	case spec != nil:
		b.plainChild(spec, child)
		b.scalar(spec, child.Text, child.Position, child)
	case children.Max > 0:
		b.rest = append(b.rest, child)
	default:
		b.unknown(child.Position, CodeUnknownTag, "<"+child.Name+">", child.Name)
	}
}

// plainChild checks that an element which gives a scalar holds nothing else.
func (b *binder) plainChild(spec *ParamSpec, child *Element) {
	for _, attr := range child.Attrs {
		if spec.Type != ParamLiteral || !strings.EqualFold(attr.Name, "type") {
			b.fail(attr.Position, CodeUnknownParameter, "<%s> has no parameter %s", child.Name, Quote(attr.Name))
		}
	}
	if len(child.Children) > 0 {
		inner := child.Children[0]
		b.fail(inner.Position, CodeBadStructure, "<%s> holds only text, not <%s>", child.Name, inner.Name)
	}
}

func (b *binder) text() {
	e := b.element
	if strings.TrimSpace(e.Text) == "" {
		return
	}
	for i := range b.params {
		if spec := &b.params[i].spec; spec.FromText {
			b.scalar(spec, e.Text, e.Position, e)
			return
		}
	}
	if slices.ContainsFunc(b.params, func(p Param) bool { return p.spec.Secret }) { // the text may be the secret
		b.fail(e.Position, CodeBadStructure, "%s holds no text", b.owner)
		return
	}
	b.fail(e.Position, CodeBadStructure, "%s holds no text, but has %s", b.owner, Quote(e.Text))
}

func (b *binder) add(arg argument) {
	if !arg.spec.Repeated && !b.hasFailedEnough() && b.first(arg.spec).spec != nil {
		b.fail(arg.position, CodeBadStructure, "%s has %s more than once", b.owner, Quote(arg.spec.Name))
	}
	b.given = append(b.given, arg)
}

func (b *binder) scalar(spec *ParamSpec, text string, at Position, holder *Element) {
	v, err := b.read(spec, text, holder)
	if err != nil && spec.Secret {
		b.fail(at, CodeBadValue, "%s of %s is not a valid %s", Quote(spec.Name), b.owner, spec.Type)
	} else if err != nil {
		b.fail(at, CodeBadValue, "%s of %s: %w", Quote(spec.Name), b.owner, err)
	}
	b.add(argument{spec: spec, value: v, position: at})
}

func (b *binder) read(spec *ParamSpec, text string, holder *Element) (Value, error) {
	switch spec.Type {
	case ParamString:
		if spec.Required && text == "" {
			return Value{}, errors.New("it must not be empty")
		}
		return StringValue(text), nil
	case ParamLiteral:
		return b.literal(text, holder)
	case ParamChoice:
		text = strings.TrimSpace(text)
		if i := slices.IndexFunc(spec.Choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
			return StringValue(spec.Choices[i]), nil
		}
		return Value{}, errors.New(Quote(text) + " is not one of " + strings.Join(spec.Choices, ", "))
	case ParamBool:
		return ParseValue(TypeBool, strings.TrimSpace(text))
	}
	v, err := readNumber(spec.Type, strings.TrimSpace(text))
	if f, _ := v.Float(); err == nil && (math.IsNaN(f) || math.IsInf(f, 0)) {
		err = errors.New("it must be a finite number")
	} else if err == nil && spec.Positive && f <= 0 {
		err = errors.New("it must be above zero")
	}
	return v, err
}

func readNumber(t ParamType, text string) (Value, error) {
	switch t {
	case ParamDuration:
		d, err := ParseDuration(text)
		return IntValue(int64(d)), err
	case ParamSize:
		n, err := ParseSize(text)
		return IntValue(int64(n)), err
	case ParamInt:
		return ParseValue(TypeInt, text)
	}
	return ParseValue(TypeFloat, text)
}

// literal takes its type from the element that holds the text, or else from the tag around that.
func (b *binder) literal(text string, holder *Element) (Value, error) {
	for _, e := range [...]*Element{holder, b.element} {
		name, written := e.Attr("type")
		if !written {
			if name = e.SchemaType; name == "" {
				continue
			}
		}
		t, err := ParseType(name)
		if err != nil && written {
			return Value{}, err
		}
		if err == nil { // an xsi:type may name a schema's own type instead, which says nothing of the value
			if t != TypeString && t != TypeUntyped {
				text = strings.TrimSpace(text)
			}
			return ParseValue(t, text)
		}
	}
	return UntypedValue(text), nil
}

func (b *binder) complete(spec *ParamSpec) {
	switch {
	case b.first(spec).spec != nil:
	case spec.Required:
		b.fail(b.element.Position, CodeMissingParameter, "%s needs the parameter %s", b.owner, Quote(spec.Name))
	case spec.Default != "":
		b.scalar(spec, spec.Default, b.element.Position, b.element)
		b.given[len(b.given)-1].isDefault = true
	}
}

func (b *binder) count(children Arity) {
	n, at := len(b.rest), b.element.Position
	switch {
	case n >= children.Min && n <= children.Max:
	case children.Min == children.Max:
		b.fail(at, CodeBadStructure, "%s holds exactly %d %s, but has %d", b.owner, children.Min, childWord(children.Min), n)
	case n < children.Min:
		b.fail(at, CodeBadStructure, "%s holds at least %d %s, but has %d", b.owner, children.Min, childWord(children.Min), n)
	default:
		b.fail(at, CodeBadStructure, "%s holds at most %d %s, but has %d", b.owner, children.Max, childWord(children.Max), n)
	}
}

func childWord(n int) string {
	if n == 1 {
		return "child"
	}
	return "children"
}

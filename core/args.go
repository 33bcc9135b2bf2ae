package core

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Args are the checked parameters of one tag or one configured component. A parameter that was left out
// reads as its default, or else as zero. Reading one that was never declared panics.
type Args struct {
	element    *Element
	params     Params
	given      []argument // in document order, then defaults
	rest       []*Element
	conditions []Condition
}

type argument struct {
	spec      *ParamSpec
	value     Value
	part      *Args
	position  Position
	isDefault bool
}

// Element returns the tag as it was written.
func (a *Args) Element() *Element { return a.element }

// Rest returns the children that are not parameters.
func (a *Args) Rest() []*Element { return a.rest }

// Conditions returns the predicates inside a tag or part that holds [Conditions].
func (a *Args) Conditions() []Condition { return a.conditions }

func (ps Params) find(name string, part bool) *ParamSpec {
	for i := range ps {
		if spec := &ps[i].spec; (spec.Type == ParamPart) == part && strings.EqualFold(spec.Name, name) {
			return spec
		}
	}
	return nil
}

func (a *Args) declared(name string, part bool) *ParamSpec {
	spec := a.params.find(name, part)
	if spec == nil {
		panic(fmt.Sprintf("the parameter %q is read but not declared", name))
	}
	return spec
}

func (a *Args) first(spec *ParamSpec) argument {
	for _, arg := range a.given {
		if arg.spec == spec {
			return arg
		}
	}
	return argument{position: a.element.Position, isDefault: true}
}

// Has reports whether a parameter other than a part was written out.
func (a *Args) Has(name string) bool { return !a.first(a.declared(name, false)).isDefault }

// Value returns a parameter as a value, which is absent if it was left out and has no default.
func (a *Args) Value(name string) Value { return a.first(a.declared(name, false)).value }

// Values returns every value of a repeated parameter.
func (a *Args) Values(name string) (values []Value) {
	spec := a.declared(name, false)
	for _, arg := range a.given {
		if arg.spec == spec {
			values = append(values, arg.value)
		}
	}
	return values
}

// String returns a string or a choice.
func (a *Args) String(name string) string {
	text, _ := a.Value(name).Text()
	return text
}

// Strings returns every value of a repeated string or choice.
func (a *Args) Strings(name string) (texts []string) {
	for _, v := range a.Values(name) {
		texts = append(texts, v.String())
	}
	return texts
}

// Int returns an int or a size.
func (a *Args) Int(name string) int {
	n, _ := a.Value(name).Int()
	return int(n)
}

// Float returns a float.
func (a *Args) Float(name string) float64 {
	f, _ := a.Value(name).Float()
	return f
}

// Bool returns a bool.
func (a *Args) Bool(name string) bool {
	yes, _ := a.Value(name).Bool()
	return yes
}

// Duration returns a duration.
func (a *Args) Duration(name string) time.Duration {
	n, _ := a.Value(name).Int()
	return time.Duration(n)
}

// Part returns a part, or nil if it was left out.
func (a *Args) Part(name string) *Args { return a.first(a.declared(name, true)).part }

// Parts returns the parts that have any of the names, in document order.
func (a *Args) Parts(names ...string) (parts []*Args) {
	for _, arg := range a.given {
		if slices.ContainsFunc(names, func(name string) bool { return a.declared(name, true) == arg.spec }) {
			parts = append(parts, arg.part)
		}
	}
	return parts
}

// Errorf returns a [CodeBadValue] error at the place of a parameter, or of the tag if name is empty.
func (a *Args) Errorf(name, format string, args ...any) error {
	position := a.element.Position
	if name != "" {
		position = a.first(a.declared(name, false)).position
	}
	return position.Errorf(CodeBadValue, format, args...)
}

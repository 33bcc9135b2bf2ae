package core

import "math"

// Params declares the parameters of a component. In XML each is an attribute or a child element.
type Params []Param

// Param declares one parameter: make it with [String], [Int] and the like, and refine it with its methods.
type Param struct{ spec ParamSpec }

// ParamType says how a parameter's text is read.
type ParamType string

// The types of parameter.
const (
	ParamString   ParamType = "string"
	ParamInt      ParamType = "int"
	ParamFloat    ParamType = "float"
	ParamBool     ParamType = "bool"
	ParamDuration ParamType = "duration"
	ParamSize     ParamType = "size"
	ParamChoice   ParamType = "choice"
	ParamLiteral  ParamType = "value"
	ParamPart     ParamType = "element"
)

// ParamSpec is all that a [Param] declares, for reference pages and schemas.
type ParamSpec struct {
	Name, Doc string
	Type      ParamType
	Default   string // empty when there is none
	Choices   []string
	Params    Params // of a part
	Children  Arity  // of a part

	Required, Repeated, Positive, Secret, FromText bool
}

func newParam(name string, t ParamType) Param { return Param{ParamSpec{Name: name, Type: t}} }

// String declares text, read with [Args.String].
func String(name string) Param { return newParam(name, ParamString) }

// Int declares a whole number, read with [Args.Int].
func Int(name string) Param { return newParam(name, ParamInt) }

// Float declares a finite number, read with [Args.Float].
func Float(name string) Param { return newParam(name, ParamFloat) }

// Bool declares true or false, read with [Args.Bool].
func Bool(name string) Param { return newParam(name, ParamBool) }

// Duration declares a length of time as [ParseDuration] reads it, read with [Args.Duration].
func Duration(name string) Param { return newParam(name, ParamDuration) }

// Size declares a number of bytes as [ParseSize] reads it, read with [Args.Int].
func Size(name string) Param { return newParam(name, ParamSize) }

// Choice declares one of some words in any letter case; [Args.String] returns it as spelt here.
func Choice(name string, choices ...string) Param {
	return Param{ParamSpec{Name: name, Type: ParamChoice, Choices: choices}}
}

// Literal declares an attribute value, read with [Args.Value]. It is untyped unless a type attribute
// beside it or on it says otherwise.
func Literal(name string) Param { return newParam(name, ParamLiteral) }

// Part declares a child element with parameters of its own, read with [Args.Part]. It may share its name
// with a parameter of another type, which can then be given only as an attribute.
func Part(name string, params ...Param) Param {
	return Param{ParamSpec{Name: name, Type: ParamPart, Params: params}}
}

// Spec returns what p declares.
func (p Param) Spec() ParamSpec { return p.spec }

// Doc gives the parameter its sentence in the reference.
func (p Param) Doc(sentence string) Param { p.spec.Doc = sentence; return p }

// Default gives the text that stands for the parameter when it is left out.
func (p Param) Default(text string) Param { p.spec.Default = text; return p }

// Required makes it an error to leave the parameter out or, for a string, empty.
func (p Param) Required() Param { p.spec.Required = true; return p }

// Repeated lets the parameter be given several times.
func (p Param) Repeated() Param { p.spec.Repeated = true; return p }

// Positive refuses a number, duration or size that is not above zero.
func (p Param) Positive() Param { p.spec.Positive = true; return p }

// Secret keeps the parameter's value out of errors and of the configuration that a service shows.
func (p Param) Secret() Param { p.spec.Secret = true; return p }

// FromText lets the text of the element give the parameter, as in <require>price</require>.
func (p Param) FromText() Param { p.spec.FromText = true; return p }

// Holding lets a part hold [Conditions] or [Anything].
func (p Param) Holding(children Arity) Param { p.spec.Children = children; return p }

// Arity says what a tag holds besides its parameters. The zero Arity is nothing.
type Arity struct {
	Min, Max int
	Of       Content
}

// Content says what kind of children a tag holds.
type Content uint8

// The kinds of children.
const (
	OfNodes      Content = iota // operators and leaves, whose matches the node is given
	OfConditions                // predicates, read with [Args.Conditions]
	OfElements                  // any XML, read with [Args.Rest]
)

// Unbounded is the Max of an [Arity] that has none.
const Unbounded = math.MaxInt

// The usual arities.
var (
	ExactlyOne = Arity{1, 1, OfNodes}
	OneOrMore  = Arity{1, Unbounded, OfNodes}
	TwoOrMore  = Arity{2, Unbounded, OfNodes}
	Conditions = Arity{0, Unbounded, OfConditions}
	Anything   = Arity{0, Unbounded, OfElements}
)

func (ps Params) names() []string {
	names := make([]string, len(ps))
	for i := range ps {
		names[i] = ps[i].spec.Name
	}
	return names
}

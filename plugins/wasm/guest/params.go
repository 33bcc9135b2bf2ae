//go:build wasm

package guest

import (
	"slices"
	"time"
	"unsafe"
)

// Params declares the parameters of a component. The service checks them before it calls New.
type Params []Param

// Param declares one parameter: make it with [String], [Int] and the like, and refine it with its methods.
type Param struct {
	name, typ, doc, fallback string
	choices, flags           []string
}

// String declares text, read with [Args.String].
func String(name string) Param { return Param{name: name, typ: "string"} }

// Int declares a whole number, read with [Args.Int].
func Int(name string) Param { return Param{name: name, typ: "int"} }

// Float declares a finite number, read with [Args.Float].
func Float(name string) Param { return Param{name: name, typ: "float"} }

// Bool declares true or false, read with [Args.Bool].
func Bool(name string) Param { return Param{name: name, typ: "bool"} }

// Duration declares a length of time such as 5s, read with [Args.Duration].
func Duration(name string) Param { return Param{name: name, typ: "duration"} }

// Size declares a number of bytes such as 64KiB, read with [Args.Int].
func Size(name string) Param { return Param{name: name, typ: "size"} }

// Literal declares an attribute value, read with [Args.Value]. It is untyped unless a type attribute
// beside it says otherwise.
func Literal(name string) Param { return Param{name: name, typ: "value"} }

// Choice declares one of some words in any letter case; [Args.String] returns it as spelt here.
func Choice(name string, choices ...string) Param {
	return Param{name: name, typ: "choice", choices: choices}
}

// Doc gives the parameter its sentence in the reference.
func (p Param) Doc(sentence string) Param { p.doc = sentence; return p }

// Default gives the text that stands for the parameter when it is left out.
func (p Param) Default(text string) Param { p.fallback = text; return p }

// Required makes it an error to leave the parameter out.
func (p Param) Required() Param { return p.flag("required") }

// Repeated lets the parameter be given several times, read with [Args.Values].
func (p Param) Repeated() Param { return p.flag("repeated") }

// Positive refuses a number, duration or size that is not above zero.
func (p Param) Positive() Param { return p.flag("positive") }

// Secret keeps the parameter's value out of errors and traces.
func (p Param) Secret() Param { return p.flag("secret") }

func (p Param) flag(name string) Param {
	if !slices.Contains(p.flags, name) {
		p.flags = append(slices.Clip(p.flags), name)
	}
	return p
}

// Args reads the checked parameters of the component that is being made, and so works only during New.
// A parameter that was left out reads as its default, or else as zero.
type Args struct{}

func param(name string) []byte {
	return ask(func(buffer unsafe.Pointer, room uint32) uint32 { return hostParam(name, buffer, room) })
}

// Value returns a parameter as a value, which is absent if it was left out and has no default.
func (Args) Value(name string) Value { return decodeFirst(param(name)) }

// Values returns every value of a repeated parameter.
func (Args) Values(name string) []Value { return decodeAll(param(name)) }

// String returns a string or a choice.
func (a Args) String(name string) string { return a.Value(name).String() }

// Int returns an int or a size.
func (a Args) Int(name string) int { n, _ := a.Value(name).Int(); return int(n) }

// Float returns a float.
func (a Args) Float(name string) float64 { f, _ := a.Value(name).Float(); return f }

// Bool returns a bool.
func (a Args) Bool(name string) bool { b, _ := a.Value(name).Bool(); return b }

// Duration returns a duration.
func (a Args) Duration(name string) time.Duration { return time.Duration(a.Int(name)) }

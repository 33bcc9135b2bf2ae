package core

import (
	"reflect"
	"strings"
)

// Component is a [Predicate], [Operator], [Policy], [Protocol], [Codec], [InputFilter], [OutputFilter],
// [Service], [Dispatcher] or [Pack].
type Component interface {
	Declaration() Declaration
	// code tells apart two components that declare the same.
	code() any
}

// Kind names one of the ten extension points.
type Kind string

// The kinds of component.
const (
	KindPredicate    Kind = "predicate"
	KindOperator     Kind = "operator"
	KindPolicy       Kind = "policy"
	KindProtocol     Kind = "protocol"
	KindCodec        Kind = "codec"
	KindInputFilter  Kind = "input-filter"
	KindOutputFilter Kind = "output-filter"
	KindService      Kind = "service"
	KindDispatcher   Kind = "dispatcher"
	KindPack         Kind = "pack"
)

// OwnsTag reports whether components of the kind are tags in messages. Their parameters are given with
// each use of the tag, not in the configuration.
func (k Kind) OwnsTag() bool {
	return k == KindPredicate || k == KindOperator || k == KindPolicy || k == KindProtocol
}

func (k Kind) isFilter() bool { return k == KindInputFilter || k == KindOutputFilter }

// Declaration is what every component says of itself. Parsing, checks and reference pages come from it.
type Declaration struct {
	Kind               Kind
	Name, Doc, Example string
	Params             Params
	Children           Arity
	Rules              Rules
}

// String returns the kind and the name, for messages.
func (d Declaration) String() string { return string(d.Kind) + " " + Quote(d.Name) }

// Rules say how a component fits with others. They name others as "store", or as "service:store" where
// the name alone is ambiguous.
type Rules struct {
	Needs      []string    // must be selected too; services among them are set up first
	Brings     []Component // are selected with it
	Conflicts  []string    // must not be selected
	After      []string    // if selected, filters that must come before it, or services to set up first
	Before     []string    // if selected, filters that must come after it
	Requires   Guarantees  // must be kept by every dispatcher and filter
	Breaks     Guarantees  // for a filter: what it does not keep
	Indexed    []string    // constraint operations that some dispatcher must offer
	Multiple   bool        // may be selected more than once, as filters always may
	Fixed      bool        // cannot be added, changed or removed while the broker runs
	Privileged bool        // for a filter: it changes a service's data unasked, so only an administrator may attach it
	Revision   string      // tells apart components that one function makes, such as from different files
}

// Guarantees is a set of promises about the events that reach the leaves.
type Guarantees uint8

// The guarantees.
const (
	TotalOrder    Guarantees = 1 << iota // all brokers that share the dispatcher see one order
	IntactContent                        // events arrive as they were published
)

// String lists the guarantees in words.
func (g Guarantees) String() string {
	var words []string
	for i, word := range [...]string{"total order", "intact content"} {
		if g&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return strings.Join(words, " and ")
}

// answersTo reports whether a name in some component's rules means this one.
func (d Declaration) answersTo(name string) bool {
	if kind, rest, ok := strings.Cut(name, ":"); ok {
		return Kind(kind) == d.Kind && strings.EqualFold(rest, d.Name)
	}
	return strings.EqualFold(name, d.Name)
}

// slot is the place that only one component can fill. Predicates and operators share a language.
type slot struct {
	kind Kind
	name string
}

func slotOf(kind Kind, name string) slot {
	if kind == KindPredicate {
		kind = KindOperator
	}
	return slot{kind, strings.ToLower(name)}
}

func (d Declaration) slot() slot { return slotOf(d.Kind, d.Name) }

// sameComponent stands in for ==, which Go does not give to structs that hold functions.
func sameComponent(a, b Component) bool {
	x, y := a.Declaration(), b.Declaration()
	return x.Kind == y.Kind && x.Name == y.Name && x.Doc == y.Doc && x.Rules.Revision == y.Rules.Revision &&
		reflect.ValueOf(a.code()).Pointer() == reflect.ValueOf(b.code()).Pointer()
}

// Declaration implements [Component].
func (c Predicate) Declaration() Declaration {
	return Declaration{KindPredicate, c.Tag, c.Doc, c.Example, c.Params, c.Children, c.Rules}
}

// Declaration implements [Component].
func (c Operator) Declaration() Declaration {
	return Declaration{KindOperator, c.Tag, c.Doc, c.Example, c.Params, c.Children, c.Rules}
}

// Declaration implements [Component].
func (c Policy) Declaration() Declaration {
	return Declaration{KindPolicy, c.Tag, c.Doc, c.Example, c.Params, Arity{}, c.Rules}
}

// Declaration implements [Component].
func (c Protocol) Declaration() Declaration {
	return Declaration{KindProtocol, c.Tag, c.Doc, c.Example, c.Params, c.Children, c.Rules}
}

// Declaration implements [Component].
func (c Codec) Declaration() Declaration {
	return Declaration{KindCodec, c.Name, c.Doc, c.Example, c.Params, Arity{}, c.Rules}
}

// Declaration implements [Component].
func (c InputFilter) Declaration() Declaration {
	return Declaration{KindInputFilter, c.Name, c.Doc, c.Example, c.Params, Arity{}, c.Rules}
}

// Declaration implements [Component].
func (c OutputFilter) Declaration() Declaration {
	return Declaration{KindOutputFilter, c.Name, c.Doc, c.Example, c.Params, Arity{}, c.Rules}
}

// Declaration implements [Component].
func (c Service) Declaration() Declaration {
	return Declaration{KindService, c.Name, c.Doc, c.Example, c.Params, Arity{}, c.Rules}
}

// Declaration implements [Component].
func (c Dispatcher) Declaration() Declaration {
	return Declaration{KindDispatcher, c.Name, c.Doc, c.Example, c.Params, Arity{}, c.Rules}
}

// Declaration implements [Component].
func (c Pack) Declaration() Declaration {
	return Declaration{KindPack, c.Name, c.Doc, c.Example, c.Params, c.Children, c.Rules}
}

func (c Predicate) code() any    { return c.New }
func (c Operator) code() any     { return c.New }
func (c Policy) code() any       { return c.New }
func (c Protocol) code() any     { return c.Handle }
func (c Codec) code() any        { return c.New }
func (c InputFilter) code() any  { return c.New }
func (c OutputFilter) code() any { return c.New }
func (c Service) code() any      { return c.New }
func (c Dispatcher) code() any   { return c.New }
func (c Pack) code() any         { return c.Expand }

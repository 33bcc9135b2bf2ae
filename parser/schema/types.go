package schema

import (
	"strings"
	"unicode"

	"github.com/espalier-pubsub/espalier/core"
)

// typed gives an attribute or an element the simple type of a parameter.
func typed(e *core.Element, p core.ParamSpec) *core.Element {
	name := "xs:string"
	switch p.Type {
	case core.ParamChoice:
		return e.Add(enumeration(p.Choices...))
	case core.ParamString:
		if p.Required {
			name = "nonEmpty"
		}
	case core.ParamBool:
		name = "bool"
	case core.ParamInt, core.ParamFloat, core.ParamDuration, core.ParamSize:
		if name = string(p.Type); p.Positive {
			name = "positive." + name
		}
	}
	if e.Is("xs:attribute") {
		return set(e, "type", name)
	}
	if name == "xs:string" || name == "nonEmpty" { // only text has reason to keep its spaces
		return e.Add(xs("complexType").Add(xs("simpleContent").Add(xs("extension", "base", name).Add(spaceAttribute()))))
	}
	return set(e, "type", name)
}

func typeAttribute() *core.Element {
	return document(xs("attribute", "name", "type", "type", "typeName"), "The type of the value. Without one it is untyped text.")
}

func enumeration(words ...string) *core.Element {
	restriction := xs("restriction", "base", "xs:token")
	for _, word := range words {
		restriction.Add(xs("enumeration", "value", word))
	}
	return xs("simpleType").Add(restriction)
}

// restrict returns a simple type with facets given as name, value, name, value.
func restrict(base string, facets ...string) *core.Element {
	restriction := xs("restriction", "base", base)
	for i := 0; i < len(facets); i += 2 {
		restriction.Add(xs(facets[i], "value", facets[i+1]))
	}
	return xs("simpleType").Add(restriction)
}

// anyCase returns a pattern whose letters match in either case.
func anyCase(pattern string) string {
	var folded strings.Builder
	for _, r := range pattern {
		if unicode.IsLetter(r) {
			folded.WriteString("[" + string(r) + string(unicode.ToUpper(r)) + "]")
		} else {
			folded.WriteRune(r)
		}
	}
	return folded.String()
}

func simpleTypes() []*core.Element {
	const (
		number  = `([0-9]+(\.[0-9]*)?|\.[0-9]+)`
		notZero = `[^1-9]*[1-9].*`
	)
	named := func(name string, simpleType *core.Element) *core.Element { return set(simpleType, "name", name) }
	return []*core.Element{
		named("blank", restrict("xs:token", "length", "0")),
		named("nonEmpty", restrict("xs:string", "minLength", "1")),
		named("stepName", restrict("xs:string", "pattern", `[^.]+`)),
		named("bool", xs("simpleType").Add(xs("union", "memberTypes", "xs:boolean").Add(restrict("xs:token", "pattern", anyCase("true|false"))))),
		named("int", restrict("xs:integer", "minInclusive", "-9223372036854775808", "maxInclusive", "9223372036854775807")),
		named("positive.int", restrict("int", "minInclusive", "1")),
		named("float", restrict("xs:double", "pattern", `[^IN]+`)),
		named("positive.float", restrict("float", "minExclusive", "0")),
		named("duration", restrict("xs:token", "pattern", number+`|(`+number+anyCase(` ?(ns|us|µs|ms|s|m|h|d) ?)+`))),
		named("positive.duration", restrict("duration", "pattern", notZero)),
		named("size", restrict("xs:token", "pattern", number+`([eE][+\-]?[0-9]+)?`+anyCase(` ?(b|kb|mb|gb|kib|mib|gib)?`))),
		named("positive.size", restrict("size", "pattern", notZero)),
		// Editors offer the short names, and the pattern lets the other spellings pass.
		named("typeName", xs("simpleType").Add(xs("union").Add(
			enumeration("string", "int", "float", "bool", "bytes", "untyped"),
			restrict("xs:token", "pattern", `([^:]*:)?`+anyCase(`(yancees|siena)?(string|int|long|float|double|bool|boolean|bytes|hexbinary|untyped)`)),
		))),
		xs("complexType", "name", "literal").Add(xs("simpleContent").Add(xs("extension", "base", "xs:string").Add(typeAttribute(), spaceAttribute()))),
	}
}

package correlation

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// Pattern is the operator <pattern>. It builds its own node, so a configuration need not select the operators
// that it stands for.
var Pattern = core.Operator{
	Tag: "pattern",
	Doc: `Is EDEM's name for <or>, <and mode="single"> and <sequence>.`,
	Example: `<pattern operation="sequence"><filter><EQ name="menu" value="File"/></filter>` +
		`<filter><EQ name="item" value="Print"/></filter></pattern>`,
	Params: slices.Concat(core.Params{
		core.Choice("operation", "disjunct", "conjunct", "sequence").Required().
			Doc("Whether to emit any match, one of each child in any order, or one of each child in order."),
	}, singleRunParams),
	Children: core.OneOrMore,
	Refs:     core.RefsResolved,
	New:      newPattern,
}

func newPattern(b *core.Build) (core.Node, error) {
	operation := b.String("operation")
	if operation == "sequence" {
		return newSuccession(b, true)
	}
	for i, child := range b.Children() {
		switch at := b.Rest()[i].Position; {
		case child.Tag == Not.Tag:
			return nil, at.Errorf(core.CodeBadStructure, "<not> is a step of a sequence, and this <pattern> is a %s", operation)
		case operation == "disjunct" && len(child.Refs) > 0:
			return nil, at.Errorf(core.CodeBadStructure, "one alternative of a disjunct cannot refer to another, such as %s", core.Quote(child.Refs[0]))
		}
	}
	if operation == "conjunct" {
		return readConjunction(b, true)
	}
	for _, param := range singleRunParams {
		if name := param.Spec().Name; b.Has(name) {
			return nil, b.Errorf(name, "a disjunct keeps no runs, so it takes no %q", name)
		}
	}
	return core.Union(b), nil
}

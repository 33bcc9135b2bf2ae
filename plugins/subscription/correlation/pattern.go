package correlation

import "github.com/espalier-pubsub/espalier/core"

// Pattern is the operator <pattern>. It builds its own node, so a configuration need not select the operators
// that it stands for.
var Pattern = core.Operator{
	Tag: "pattern",
	Doc: `Is EDEM's name for <or>, <and mode="single"> and <sequence>.`,
	Example: `<pattern operation="sequence"><filter><EQ name="menu" value="File"/></filter>` +
		`<filter><EQ name="item" value="Print"/></filter></pattern>`,
	Params: core.Params{
		core.Choice("operation", "disjunct", "conjunct", "sequence").Required().
			Doc("Whether to emit any match, one of each child in any order, or one of each child in order."),
	},
	Children: core.OneOrMore,
	Refs:     core.RefsResolved,
	New: func(b *core.Build) (core.Node, error) {
		switch b.String("operation") {
		case "disjunct":
			return core.Union(b), nil
		case "conjunct":
			return Conjunction(b), nil
		}
		return newSuccession(runner{b: b, single: true})
	},
}

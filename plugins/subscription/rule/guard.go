package rule

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

const example = `<rule><beginGuard><filter><EQ name="window" value="opened"/></filter></beginGuard>` +
	`<pattern operation="disjunct"><filter><EQ name="key" value="undo"/></filter></pattern><action operation="count"/>` +
	`<endGuard><filter><EQ name="window" value="closed"/></filter></endGuard></rule>`

var (
	beginGuard = guard("beginGuard", "Opens its <rule>; without one, or if it is empty, the rule is always open.")
	endGuard   = guard("endGuard", "Closes its <rule>; without one, or if it is empty, each match of a pattern does.")
)

func guard(tag, doc string) core.Operator {
	return core.Operator{
		Tag:     tag,
		Doc:     doc,
		Example: example,
		Params: core.Params{
			core.Choice("operation", "disjunct", "conjunct").Default("disjunct").
				Doc("Whether it takes a match of any child, or one of each child in any order."),
		},
		Children: core.Arity{Max: core.Unbounded, Of: core.OfNodes},
		Inside:   []string{"rule"},
		New: func(b *core.Build) (core.Node, error) {
			if b.String("operation") == "conjunct" {
				return correlation.Conjunction(b)
			}
			return core.Union(b), nil
		},
	}
}

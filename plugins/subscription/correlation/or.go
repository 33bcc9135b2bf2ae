package correlation

import "github.com/espalier-pubsub/espalier/core"

// Or is the operator <or>.
var Or = core.Operator{
	Tag:      "or",
	Doc:      "Emits every match of any child, and the same events only once.",
	Example:  `<or><filter><GT name="price" value="100"/></filter><filter><LT name="price" value="10"/></filter></or>`,
	Children: core.OneOrMore,
	Refs:     core.RefsPassed,
	New:      func(b *core.Build) (core.Node, error) { return core.Union(b), nil },
}

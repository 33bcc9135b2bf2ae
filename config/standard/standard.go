// Package standard is the catalogue of all built-in components. A program that wants only some of them
// imports those instead.
package standard

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// Configuration is what runs when none is given.
const Configuration = `<architecture>
  <pack use="standard"/>
</architecture>
`

// Pack selects all that is safe on a laptop with no other server.
var Pack = core.Pack{
	Name:    "standard",
	Doc:     "Selects all that is safe on a laptop with no other server.",
	Example: `<pack use="standard"/>`,
	Members: members,
}

// Registry returns every built-in component and the extra ones, which must not have their names.
func Registry(extra ...core.Component) (core.Registry, error) {
	return core.NewRegistry(slices.Concat([]core.Component{Pack}, optional, extra)...)
}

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

// group is some of the catalogue: members of the standard pack, and components that must be asked for.
type group struct{ members, optional []core.Component }

func groups() (all group) {
	for _, g := range []group{selection, serving, security, configuring, correlation, code, documents, directories, explaining, webConsole, announcing, storage, durable, inteBroker, knowNow, brokers, clustering} {
		all.members, all.optional = append(all.members, g.members...), append(all.optional, g.optional...)
	}
	return all
}

// Pack selects all that is safe on a laptop with no other server.
var Pack = core.Pack{
	Name:    "standard",
	Doc:     "Selects all that is safe on a laptop with no other server.",
	Example: `<pack use="standard"/>`,
	Members: groups().members,
}

// Registry returns every built-in component and the extra ones, which must not have their names.
func Registry(extra ...core.Component) (core.Registry, error) {
	return core.NewRegistry(slices.Concat([]core.Component{Pack}, groups().optional, extra)...)
}

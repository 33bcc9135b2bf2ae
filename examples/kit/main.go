// Kit is the espalier command line with one small component of each kind that examples/own-service does not show.
//
//	go run ./examples/kit plugins kit
package main

import (
	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/core"
)

// Kit is a pack: one name for components of any kinds.
var Kit = core.Pack{
	Name:    "kit",
	Doc:     "Selects the examples of the manual's page on extending.",
	Example: `<pack use="kit"/>`,
	Members: []core.Component{Multiple, Stamp, Redact, Tally, Scan},
}

func main() { cli.Main(Kit) }

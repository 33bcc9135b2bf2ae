package standard

import (
	"github.com/espalier-pubsub/espalier/adapters/elvin"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/adapters/siena"
)

// originalDrivers are for the two brokers that the original ran on.
var originalDrivers = []link.Driver{siena.Driver, elvin.Driver}

package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/discovery"
	"github.com/espalier-pubsub/espalier/services/pulse"
)

// Both tell the network about the service, so each must be asked for.
var announcing = group{optional: []core.Component{discovery.Discovery, pulse.Service}}

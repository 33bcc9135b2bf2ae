package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/sources"
	"github.com/espalier-pubsub/espalier/services/tuplespace"
)

var directories = group{
	members: []core.Component{
		tuplespace.Service, tuplespace.Protocol, tuplespace.StateFilter,
		sources.Service, sources.Protocol, sources.Source,
	},
	optional: []core.Component{tuplespace.Filter},
}

package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
)

// The safestore writes every event to the disk, so it must be asked for.
var inteBroker = group{members: []core.Component{intebroker.Pack}, optional: []core.Component{safestore.Service}}

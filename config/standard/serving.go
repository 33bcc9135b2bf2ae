package standard

import (
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/allow"
)

// The standard pack opens no port, so that it can be embedded; the serve command adds a listener.
var serving = group{optional: []core.Component{httpapi.Listen, allow.Allow}}

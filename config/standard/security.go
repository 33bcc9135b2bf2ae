package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth"
)

var security = group{optional: []core.Component{auth.Service}}

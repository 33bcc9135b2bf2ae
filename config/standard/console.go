package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console"
)

var webConsole = group{members: []core.Component{console.Service}}

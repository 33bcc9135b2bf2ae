package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/explain"
)

var explaining = group{members: []core.Component{explain.Service}}

package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow"
)

var knowNow = group{members: []core.Component{knownow.Pack}}

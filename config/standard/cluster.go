package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/cluster"
)

var clustering = group{optional: []core.Component{cluster.Cluster}}

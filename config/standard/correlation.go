package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	operators "github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

var correlation = group{
	members: []core.Component{
		operators.Or, operators.And, operators.Then, operators.Sequence, operators.Not, operators.Repeat, operators.Pattern,
	},
}

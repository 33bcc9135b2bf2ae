package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	operators "github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/rule"
	"github.com/espalier-pubsub/espalier/plugins/subscription/window"
	"github.com/espalier-pubsub/espalier/services/mail"
)

var correlation = group{
	members: []core.Component{
		operators.Or, operators.And, operators.Then, operators.Sequence, operators.Not, operators.Repeat, operators.Pattern,
		window.Window, rule.Rule,
	},
	optional: []core.Component{mail.Service},
}

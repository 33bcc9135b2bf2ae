package standard

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/plugins/notification/pull"
	"github.com/espalier-pubsub/espalier/plugins/notification/webhook"
	"github.com/espalier-pubsub/espalier/plugins/protocol/mobility"
	"github.com/espalier-pubsub/espalier/plugins/protocol/poll"
	"github.com/espalier-pubsub/espalier/services/backup"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

var durable = func() group {
	// Their packages name no engine, so that a program can link another. Here they select this catalogue's.
	pull, webhook, poll, moveOut := pull.Pull, webhook.Webhook, poll.Poll, mobility.MoveOut
	for _, rules := range []*core.Rules{&pull.Rules, &webhook.Rules, &poll.Rules, &moveOut.Rules} {
		rules.Brings = append(slices.Clip(rules.Brings), pebblestore.Store)
	}
	return group{members: []core.Component{pull, webhook, poll, moveOut, dedupe.Retries, backup.Service}}
}()

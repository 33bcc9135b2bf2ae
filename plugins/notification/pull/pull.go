// Package pull is the notification policy <pull>, which keeps notifications until they are fetched.
package pull

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/named"
)

// Pull is the policy <pull>. It needs a store.
var Pull = core.Policy{
	Tag:     "pull",
	Doc:     "Keeps notifications in the subscription's mailbox until they are fetched and acknowledged, or polled.",
	Example: `<pull maxAge="7d" maxDeliveries="5" deadLetter="failed"/>`,
	Params:  named.MailboxParams(),
	Rules:   named.Rules(),
	New:     func(b *core.Build) (core.Delivery, error) { return named.Delivery(b, nil) },
}

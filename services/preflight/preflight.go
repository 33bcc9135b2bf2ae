// Package preflight checks subscriptions as a running service would take them. A plain replay is more lenient:
// it sends nothing, so it lets a subscription do without what only sending needs.
package preflight

import (
	"errors"

	"github.com/espalier-pubsub/espalier/core"
)

type marker struct{ broker *core.Broker } // nil until its services can be found

var marking = core.Service{
	Name: "preflight",
	Doc:  "Tells plug-ins that their subscription is checked for a running service.",
	New:  func(*core.Setup) (any, error) { return new(marker), nil },
}

// Check reports the problems of a plan and of its standing subscriptions. It returns a broker that runs nothing,
// and is as strict in [core.Broker.CheckSubscription].
func Check(plan core.Plan) (*core.Broker, error) {
	idle, err := core.NewReplay(plan.With(marking))
	if err != nil {
		return nil, err
	}
	broker := idle.Broker()
	m, _ := core.Find[*marker](broker)
	m.broker = broker
	for _, source := range plan.Standing {
		err = errors.Join(err, source.Root.Position.Locate(broker.CheckSubscription(source)))
	}
	return broker, err
}

// Broker returns the broker of [Check] if the subscription is built for that, and otherwise nil.
func Broker(b *core.Build) *core.Broker {
	if m, checking := core.Find[*marker](b); checking {
		return m.broker
	}
	return nil
}

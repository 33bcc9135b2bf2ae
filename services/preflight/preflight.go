// Package preflight checks subscriptions as a running service would take them. A plain replay is more lenient:
// it sends nothing, so it lets a subscription do without what only sending needs.
package preflight

import (
	"errors"

	"github.com/espalier-pubsub/espalier/core"
)

type marker struct {
	broker *core.Broker // nil until its services can be found
	warn   func(error)  // nil unless standing subscriptions are being checked
}

var marking = core.Service{
	Name: "preflight",
	Doc:  "Tells plug-ins that their subscription is checked for a running service.",
	New:  func(*core.Setup) (any, error) { return new(marker), nil },
}

// Check reports the problems of a plan and of its standing subscriptions, and gives warn those with which a service
// starts all the same. It returns a broker that runs nothing, and is as strict in [core.Broker.CheckSubscription].
func Check(plan core.Plan, warn func(error)) (*core.Broker, error) {
	idle, err := core.NewReplay(plan.With(marking))
	if err != nil {
		return nil, err
	}
	broker := idle.Broker()
	m, _ := core.Find[*marker](broker)
	m.broker, m.warn = broker, warn
	for _, source := range plan.Standing {
		err = errors.Join(err, source.Root.Position.Locate(broker.CheckSubscription(source)))
	}
	m.warn = nil
	return broker, err
}

// WarnIfStanding is for a problem for which a service refuses a client's subscription, but only warns of a standing
// one. It returns the problem, unless [Check] has taken it as a warning.
func WarnIfStanding(b *core.Build, problem error) error {
	if m, checking := core.Find[*marker](b); checking && m.warn != nil && problem != nil {
		m.warn(problem)
		return nil
	}
	return problem
}

// Broker returns the broker of [Check] if the subscription is built for that, and otherwise nil.
func Broker(b *core.Build) *core.Broker {
	if m, checking := core.Find[*marker](b); checking {
		return m.broker
	}
	return nil
}

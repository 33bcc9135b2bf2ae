package standard

import (
	"github.com/espalier-pubsub/espalier/adapters/amqp"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/adapters/mqtt"
	"github.com/espalier-pubsub/espalier/adapters/nats"
)

// drivers are the protocols of other brokers. Each is a dispatcher, and a scheme of the bridge.
var drivers = append([]link.Driver{mqtt.Driver, nats.Driver, amqp.Driver}, originalDrivers...)

var brokers = func() (g group) {
	for _, d := range drivers {
		g.optional = append(g.optional, link.Dispatcher(d))
	}
	g.optional = append(g.optional, link.Bridge(drivers...))
	return g
}()

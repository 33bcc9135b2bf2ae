package standard

import (
	"reflect"
	"slices"

	"github.com/espalier-pubsub/espalier/adapters/amqp"
	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/adapters/elvin"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/adapters/mqtt"
	"github.com/espalier-pubsub/espalier/adapters/nats"
	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/adapters/siena"
	topicswitch "github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/filters/performance"
	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	"github.com/espalier-pubsub/espalier/filters/types"
	"github.com/espalier-pubsub/espalier/filters/xsd"
	"github.com/espalier-pubsub/espalier/filters/xslt"
	"github.com/espalier-pubsub/espalier/plugins/codec/lines"
	"github.com/espalier-pubsub/espalier/plugins/intebroker"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/standby"
	"github.com/espalier-pubsub/espalier/plugins/knownow"
	"github.com/espalier-pubsub/espalier/plugins/notification/pull"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/notification/webhook"
	"github.com/espalier-pubsub/espalier/plugins/peers"
	"github.com/espalier-pubsub/espalier/plugins/protocol/configuration"
	"github.com/espalier-pubsub/espalier/plugins/protocol/feed"
	"github.com/espalier-pubsub/espalier/plugins/protocol/mobility"
	"github.com/espalier-pubsub/espalier/plugins/protocol/poll"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/define"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
	"github.com/espalier-pubsub/espalier/plugins/subscription/rule"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/plugins/subscription/window"
	"github.com/espalier-pubsub/espalier/plugins/subscription/xpath"
	"github.com/espalier-pubsub/espalier/plugins/wasm"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/api"
	"github.com/espalier-pubsub/espalier/services/auth"
	"github.com/espalier-pubsub/espalier/services/backup"
	"github.com/espalier-pubsub/espalier/services/cluster"
	"github.com/espalier-pubsub/espalier/services/console"
	"github.com/espalier-pubsub/espalier/services/discovery"
	"github.com/espalier-pubsub/espalier/services/explain"
	"github.com/espalier-pubsub/espalier/services/mail"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/metrics"
	"github.com/espalier-pubsub/espalier/services/profiling"
	"github.com/espalier-pubsub/espalier/services/pulse"
	"github.com/espalier-pubsub/espalier/services/sources"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
	"github.com/espalier-pubsub/espalier/services/tuplespace"
)

// members are what the standard pack selects.
var members = []core.Component{
	content.Dispatcher, filter.Filter, require.Require, topic.Topic, xpath.XPath, push.Push,
	configuration.Configuration, metrics.Metrics,
	correlation.Or, correlation.And, correlation.Then, correlation.Sequence, correlation.Not, correlation.Repeat, correlation.Pattern,
	window.Window, rule.Rule, feed.Feed,
	tuplespace.Service, tuplespace.Protocol, tuplespace.StateFilter, sources.Service, sources.Protocol, sources.Source,
	explain.Service, console.Service,
	pebblestore.Store, mailbox.Mailbox, // the store touches the disk only once it is given a directory
	stored(pull.Pull), stored(webhook.Webhook), stored(poll.Poll), stored(mobility.MoveOut),
	dedupe.Retries, backup.Service,
	stored(peers.Service), stored(peers.Filter), stored(peers.Protocol), // so that naming a peer on one side is enough
	intebroker.Pack, knownow.Pack, cloudevents.Codec, profiling.Service, api.Service,
}

// optional are the components that must be asked for.
var optional = slices.Concat([]core.Component{
	topicswitch.Dispatcher, // the content dispatcher indexes topics too
	remote.Dispatcher, poll.Client,
	// The pack opens no port, so that it can be embedded; the serve command adds a listener.
	httpapi.Listen, allow.Allow, auth.Service,
	stored(peers.Peer), stored(peers.Nearby),
	// Filters change or cost something on every event.
	types.Types, dedupe.Dedupe, ratelimit.RateLimit, performance.Input, performance.Output,
	attributes.Set, attributes.Rename, attributes.Remove, attributes.SetOutput, attributes.RenameOutput, attributes.RemoveOutput,
	lines.Codec, mail.Service, define.Define, wasm.Wasm, wasm.Uploads,
	xsd.Filter, xslt.Input, xslt.Output, // also without libxml2, so that selecting one says how to get it
	tuplespace.Filter, discovery.Discovery, pulse.Service, safestore.Service, standby.Service,
}, links(mqtt.Driver, nats.Driver, amqp.Driver, siena.Driver, elvin.Driver), []core.Component{cluster.Cluster})

// links returns a dispatcher for each other broker's protocol, and the bridge that speaks them all.
func links(drivers ...link.Driver) (components []core.Component) {
	for _, d := range drivers {
		components = append(components, link.Dispatcher(d))
	}
	return append(components, link.Bridge(drivers...))
}

// stored gives a component this catalogue's store. Its own package names no engine, so that a program
// can link another.
func stored[C core.Component](c C) C {
	// Every kind of component has this field, which a type parameter cannot reach.
	rules := reflect.ValueOf(&c).Elem().FieldByName("Rules").Addr().Interface().(*core.Rules)
	rules.Brings = append(slices.Clip(rules.Brings), pebblestore.Store)
	return c
}

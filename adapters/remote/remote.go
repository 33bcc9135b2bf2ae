// Package remote is the dispatcher "remote", which makes an embedded broker the client of a server. A subscription
// then runs on the server, wholly in the client, or split: its leaves on the server and its operators in the client.
// A protocol may have a [Half] in the client too.
//
// The dispatcher is a link (package link) over the binary protocol. The server needs the plug-in "feed".
package remote

import (
	"net"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// The values of the parameter placement.
const (
	Auto     = "auto"   // Split if the client selects all of a subscription's tags, and else OnServer
	OnServer = "server" // only the notifications cross
	Split    = "split"  // the events that match some leaf cross
	InClient = "client" // all events cross, for as long as there is a subscription
)

var driver = link.Driver{
	Name:       "remote",
	ExampleURL: "http://127.0.0.1:8000",
	Schemes:    map[string]int{"http": 80},
	TLSSchemes: map[string]int{"https": 443},
	Params: core.Params{
		core.String("token").Secret().Doc("A bearer token to show, in place of a user and a password."),
		core.Choice("placement", Auto, OnServer, Split, InClient).Default(Auto).
			Doc("Where subscriptions run: on the server, split with only their leaves there, or wholly in the client. " +
				"With auto they are split, but run on the server if the client lacks any of their tags."),
	},
	Upstream:    true,
	CompleteURL: completeURL,
}

// Dispatcher is the dispatcher "remote".
var Dispatcher = newDispatcher()

func newDispatcher() core.Dispatcher {
	d := link.Dispatcher(driver)
	d.Doc = "Makes this broker the client of an Espalier service, which takes its publishes, orders all events and tests its leaves."
	d.Offers = slices.Concat(d.Offers, []string{core.OpWritten})
	d.Rules = core.Rules{
		Needs: slices.Concat(d.Rules.Needs, []string{"service:upstream"}), Brings: slices.Concat(d.Rules.Brings, []core.Component{upstreamService}),
		Fixed: true, // what runs on the server lasts only as long as the connection
	}
	d.New = func(s *core.Setup) (core.Index, error) {
		own := driver
		if own.Filter = tapOf; s.String("placement") == InClient {
			own.Filter = func([]core.Constraint) string { return tapOf(nil) }
		}
		own.New = func(_ *core.Args, to link.Endpoint) (link.Dial, error) { return newServer(s, to) }
		return link.Dispatcher(own).New(s)
	}
	return d
}

// completeURL takes a bare host, as the original's configurations give it, for a service on the usual port.
func completeURL(written string) string {
	if strings.Contains(written, "://") {
		return written
	}
	if _, _, err := net.SplitHostPort(written); err != nil && !strings.Contains(written, "/") {
		written += ":8000"
	}
	return "http://" + written
}

// Plan returns the plan of a client: the components, and the dispatcher for the service at a URL. Params holds
// more of the dispatcher's parameters, as name, value, name, value.
func Plan(url, placement string, components core.Plan, params ...string) core.Plan {
	return components.Configure(Dispatcher, slices.Concat([]string{"url", url, "placement", placement}, params)...)
}

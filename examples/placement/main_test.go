package main

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/protocol/feed"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/services/tuplespace"
)

func TestTheClientHasWhatTheServerLacks(t *testing.T) {
	server, out := servetest.Start(t, servetest.Plan().With(feed.Feed, tuplespace.Service, tuplespace.Protocol)), new(ct.Log)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- watch(ctx, server.URL, remote.Split, out) }()
	defer func() { stop(); <-ended }()
	servetest.Await(t, "the subscription", func() bool { return out.String() != "" })
	server.Publish(t, ct.Events(t, `{"symbol":"ACME","price":3}{"symbol":"ACME","price":2}{"symbol":"INIT","price":9}{"symbol":"ACME","price":2.5}`)...)
	servetest.Await(t, "a rise", func() bool { return strings.Contains(out.String(), "rose") })
	ct.Equal(t, out.String(), "watching\nrose to 2.5\n")

	answer, err := espalier.Attach(server.Broker).Send(ctx, `<tuplespace><list/></tuplespace>`)
	ct.Must(t, err)
	ct.Says(t, string(parser.AppendElement(nil, answer)), `"watcher.rise"`, "2.5")
}

func TestTheClientsConfigurationLoads(t *testing.T) {
	text, err := os.ReadFile("client.xml")
	ct.Must(t, err)
	components := []core.Component{remote.Dispatcher, correlation.Then, correlation.Repeat, correlation.Not}
	for _, use := range servetest.Plan().Uses {
		components = append(components, use.Component)
	}
	known, err := core.NewRegistry(components...)
	ct.Must(t, err)
	_, err = config.Parse("client.xml", text, known)
	ct.Must(t, err)
}

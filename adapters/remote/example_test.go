package remote_test

import (
	"context"
	"fmt"
	"log"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/protocol/feed"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

// The server lacks <then>. It runs the leaves, and the client runs the operator over what they select.
func ExamplePlan() {
	ctx := context.Background()
	serverPlan := core.Select(content.Dispatcher, filter.Filter, push.Push, feed.Feed)
	server, err := core.Start(ctx, serverPlan.Configure(httpapi.Listen, "address", "127.0.0.1:0"), core.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close(ctx)
	listener, _ := core.Find[*httpapi.Listener](server)

	client, err := espalier.Open(ctx, remote.Plan(listener.URL(), remote.Split, core.Select(correlation.Then, filter.Filter, push.Push)))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	visits, err := client.Subscribe(ctx, `<then within="1h">
	  <filter><EQ name="door" value="open"/></filter>
	  <filter><EQ name="door" value="shut"/></filter>
	</then>`)
	if err != nil {
		log.Fatal(err)
	}

	door := func(state string) *core.Event { return new(core.Event).With("door", core.StringValue(state)) }
	if _, err := espalier.Attach(server).Publish(ctx, door("open"), door("ajar"), door("shut")); err != nil {
		log.Fatal(err)
	}
	n, err := visits.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range n.Events {
		fmt.Println(e.Get("door"))
	}
	// Output:
	// open
	// shut
}

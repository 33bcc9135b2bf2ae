// Alarms is a service of its own. It links four built-in components, and adds an operator, a policy and a protocol.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8000", "the host and port to listen on")
	flag.Parse()
	log.SetFlags(0)
	if err := serve(*address); err != nil {
		log.Fatal(err)
	}
}

func serve(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	plan := core.Select(topic.Dispatcher, require.Require, push.Push, Threshold, Pager, Mute).
		Configure(httpapi.Listen, "address", address)
	broker, err := core.Start(ctx, plan, core.Options{})
	if err != nil {
		return err
	}
	listener, _ := core.Find[*httpapi.Listener](broker)
	log.Printf("serving on %s", listener.URL())
	<-ctx.Done()
	return broker.Close(context.Background())
}

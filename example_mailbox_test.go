package espalier_test

import (
	"context"
	"fmt"
	"log"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/pull"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/services/store"
)

// A named subscription keeps its notifications until they are acknowledged. With pebblestore.Store in place of
// store.Memory, they outlast a restart too.
func ExampleClient_Register() {
	ctx := context.Background()
	client, err := espalier.Open(ctx, core.Select(content.Dispatcher, filter.Filter, pull.Pull, store.Memory))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	orders, err := client.Register(ctx, "orders", `<subscribe>
	  <filter><ANY name="order"/></filter>
	  <notification><pull/></notification>
	</subscribe>`, 0)
	if err != nil {
		log.Fatal(err)
	}
	for number := range int64(3) {
		if _, err := client.Publish(ctx, new(core.Event).With("order", core.IntValue(number+1))); err != nil {
			log.Fatal(err)
		}
	}

	consumer, err := orders.Consume(ctx)
	if err != nil {
		log.Fatal(err)
	}
	n, err := consumer.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	consumer.Ack(n.Cursor)
	if err := consumer.Close(); err != nil {
		log.Fatal(err)
	}
	registration, err := client.Registration(ctx, "orders")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("order", n.Events[0].Get("order"), "is done, and", registration.Waiting, "wait")
	// Output: order 1 is done, and 2 wait
}

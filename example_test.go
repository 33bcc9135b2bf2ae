package espalier_test

import (
	"context"
	"fmt"
	"log"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

func Example() {
	ctx := context.Background()
	// For a service elsewhere: espalier.Dial(ctx, "http://127.0.0.1:8000")
	client, err := espalier.Open(ctx, core.Select(content.Dispatcher, filter.Filter, push.Push))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	dear, err := client.Subscribe(ctx, `<filter><GT name="price" value="100"/></filter>`)
	if err != nil {
		log.Fatal(err)
	}
	for _, price := range []float64{99, 101.5} {
		quote := &core.Event{Fields: []core.Field{{Name: "price", Value: core.FloatValue(price)}}}
		if _, err := client.Publish(ctx, quote); err != nil {
			log.Fatal(err)
		}
	}
	n, err := dear.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(n.Events[0].Get("price"))
	// Output: 101.5
}

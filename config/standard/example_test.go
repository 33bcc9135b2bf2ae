package standard_test

import (
	"context"
	"fmt"
	"log"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
)

// An embedded broker with the whole standard language finds a login that succeeds after a failure.
func Example() {
	known, err := standard.Registry()
	if err != nil {
		log.Fatal(err)
	}
	plan, err := config.Parse("standard", []byte(standard.Configuration), known)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	client, err := espalier.Open(ctx, plan)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	retries, err := client.Subscribe(ctx, `<then by="user" within="5m">
	  <filter><EQ name="result" value="failed"/></filter>
	  <filter><EQ name="result" value="ok"/></filter>
	</then>`)
	if err != nil {
		log.Fatal(err)
	}
	login := func(user, result string) *core.Event {
		return new(core.Event).With("user", core.StringValue(user)).With("result", core.StringValue(result))
	}
	if _, err := client.Publish(ctx, login("ada", "failed"), login("bob", "ok"), login("ada", "ok")); err != nil {
		log.Fatal(err)
	}
	n, err := retries.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range n.Events {
		fmt.Println(e.Get("user"), e.Get("result"))
	}
	// Output:
	// ada failed
	// ada ok
}

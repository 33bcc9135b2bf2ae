package link_test

import (
	"context"
	"fmt"
	"log"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
)

// printer is a connection that prints what a real one would say to its broker.
type printer struct{}

func (printer) Subscribe(_ context.Context, filter string) error {
	_, err := fmt.Println("SUBSCRIBE", filter)
	return err
}

func (printer) Send(_ context.Context, messages []link.Message) error {
	for _, m := range messages {
		fmt.Println("SEND", m.Topic)
	}
	return nil
}

func (printer) Unsubscribe(context.Context, string) error { return nil }
func (printer) CarriesMarks() bool                        { return true }
func (printer) Close()                                    {}

// A driver says how its broker writes topics, and makes connections. The link does the rest.
func ExampleDispatcher() {
	driver := link.Driver{
		Name:    "printer",
		Broker:  "a printer",
		Schemes: map[string]int{"print": 515},
		Topics:  &link.Topics{Separator: ":", One: "?", Rest: "%"},
		New: func(*core.Args, link.Endpoint) (link.Dial, error) {
			// A real connection hands what it receives to the host.
			return func(context.Context, link.Host) (link.Conn, error) { return printer{}, nil }, nil
		},
	}
	ctx := context.Background()
	client, err := espalier.Open(ctx, core.Select(topic.Topic, push.Push).Configure(link.Dispatcher(driver), "url", "print://127.0.0.1"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	quotes, err := client.Subscribe(ctx, `<topic>/quotes/*</topic>`)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := client.Publish(ctx, &core.Event{Topic: "/quotes/ACME"}); err != nil {
		log.Fatal(err)
	}
	n, err := quotes.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("notified of", n.Events[0].Topic)
	// Output:
	// SUBSCRIBE quotes:?
	// SEND quotes:ACME
	// notified of /quotes/ACME
}

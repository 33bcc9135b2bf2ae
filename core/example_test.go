package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

// A broker runs the components of a plan, and each client reaches it through a session.
func Example() {
	ctx := context.Background()
	broker, err := core.Start(ctx, core.Select(content.Dispatcher, filter.Filter, push.Push), core.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close(ctx)
	session := broker.Session(core.Client{Principal: core.Principal{Name: "ada"}})

	source, err := parser.Subscription("dear.xml", []byte(`<filter><GT name="price" value="100"/></filter>`), broker.Limits())
	if err != nil {
		log.Fatal(err)
	}
	dear, err := session.Subscribe(ctx, source)
	if err != nil {
		log.Fatal(err)
	}
	quote := &core.Event{Topic: "/quotes"}
	if _, err := session.Publish(ctx, quote.With("price", core.IntValue(99)), quote.With("price", core.IntValue(101))); err != nil {
		log.Fatal(err)
	}
	n, err := dear.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(n.Events[0].Get("price"), "from", n.Events[0].Origin().Principal.Name)
	// Output: 101 from ada
}

// A replay needs no goroutine and no clock, which makes it the way to test a component. The examples of
// components call these steps printMatches.
func ExampleReplay() {
	replay, err := core.NewReplay(core.Select(content.Dispatcher, filter.Filter, push.Push))
	if err != nil {
		log.Fatal(err)
	}
	source, err := parser.Subscription("doors.xml", []byte(`<filter><ANY name="door"/></filter>`), core.Limits{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := replay.Subscribe(source, func(n core.Notification) { fmt.Println(n.Events[0].Get("door")) }); err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"window", "door"} {
		if _, err := replay.Publish(new(core.Event).With(name, core.StringValue("open"))); err != nil {
			log.Fatal(err)
		}
	}
	if err := replay.Finish(false); err != nil {
		log.Fatal(err)
	}
	// Output: open
}

func ExampleEvent_With() {
	quote := &core.Event{Topic: "/quotes/ACME", Fields: []core.Field{{Name: "price", Value: core.IntValue(100)}}}
	raised := quote.With("price", core.FloatValue(101.5))
	fmt.Println(quote.Get("price"), raised.Get("price"), raised.Get("@topic.2"), raised.Has("volume"))
	// Output: 100 101.5 ACME false
}

// printMatches replays events under a subscription, with one component beside <filter> and <push>. It prints the
// attributes of each match, and each refusal.
func printMatches(component core.Component, subscription, events string) {
	replay, err := core.NewReplay(core.Select(content.Dispatcher, filter.Filter, push.Push, component))
	if err != nil {
		log.Fatal(err)
	}
	source, err := parser.Subscription("example.xml", []byte(subscription), core.Limits{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := replay.Subscribe(source, printAttributes); err != nil {
		fmt.Println(err)
		return
	}
	for reader := parser.Events(strings.NewReader(events), core.Input{}); ; {
		e, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if _, err := replay.Publish(e); err != nil {
			fmt.Println(err)
		}
	}
}

func printAttributes(n core.Notification) {
	var pairs []string
	for _, e := range n.Events {
		e.Walk(func(name string, v core.Value) { pairs = append(pairs, name+"="+v.String()) })
	}
	fmt.Println(strings.Join(pairs, " "))
}

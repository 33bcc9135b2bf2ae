package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
)

// A configuration can select only what the registry knows. Each problem has a place and a code.
func ExampleParse() {
	known, err := core.NewRegistry(content.Dispatcher, filter.Filter, push.Push)
	if err != nil {
		log.Fatal(err)
	}
	_, err = config.Parse("service.xml", []byte(`<architecture>
  <dispatcher use="content"/>
  <subscription><plugin use="filtre"/></subscription>
</architecture>`), known)
	for _, problem := range core.Problems(err) {
		fmt.Println(problem.Position, problem.Code)
		fmt.Println(problem.Message)
	}
	// Output:
	// service.xml:3:17 unknown-component
	// unknown subscription plug-in "filtre"; did you mean "filter"?
}

// The language of subscriptions gains a tag while the broker runs.
func ExampleRunning_Reconfigure() {
	known, err := core.NewRegistry(content.Dispatcher, filter.Filter, require.Require, push.Push)
	if err != nil {
		log.Fatal(err)
	}
	const architecture = `<architecture>
	  <dispatcher use="content"/>
	  <subscription>%s</subscription>
	  <notification><plugin use="push"/></notification>
	</architecture>`
	ctx := context.Background()
	running, err := config.Start(ctx, "service.xml", fmt.Appendf(nil, architecture, `<plugin use="filter"/>`), known, config.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer running.Broker().Close(ctx)

	doors := core.Source{Root: core.NewElement("subscription").Add(core.NewElement("require", "name", "door"))}
	fmt.Println("before:", core.CodeOf(running.Broker().CheckSubscription(doors)))
	if err := running.Reconfigure(ctx, fmt.Appendf(nil, architecture, `<plugin use="filter"/><plugin use="require"/>`)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("after:", running.Broker().CheckSubscription(doors))
	// Output:
	// before: unknown-tag
	// after: <nil>
}

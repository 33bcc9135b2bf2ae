package cli

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
)

// checkConfigFlag refuses the flags that a client's configuration would silently override.
func checkConfigFlag(cmd *cobra.Command, file string) error {
	switch {
	case !cmd.Flags().Changed("config"):
		return nil
	case file == "":
		return usagef("--config needs a file")
	case cmd.Flags().Changed("queue"):
		return usagef("give --config or --queue, but not both: a queue's subscription runs at the service")
	}
	for _, name := range []string{"url", "user", "password-file", "token-file", "ca", "cert", "key"} {
		if cmd.Flags().Changed(name) {
			return usagef("give --config or --%s, but not both: the configuration's dispatcher says how to reach the service", name)
		}
	}
	return nil
}

// subClient dials the service, or else runs the client's configuration.
func (a *app) subClient(ctx context.Context, flags subFlags) (client *espalier.Client, leave func(), err error) {
	if flags.config == "" {
		client, err = a.dial(ctx, flags.url)
		return client, func() { _ = client.Close() }, err
	}
	name, text, err := a.configuration(ctx, flags.config)
	if err != nil {
		return nil, nil, err
	}
	running, err := config.Start(ctx, name, text, a.registry, config.Options{Logger: a.logger(slog.LevelInfo)})
	if err != nil {
		return nil, nil, err
	}
	broker := running.Broker()
	client = espalier.Attach(broker)
	leave = func() { _, _ = client.Close(), broker.Close(context.WithoutCancel(ctx)) }
	if !slices.ContainsFunc(broker.Components(), func(c core.Component) bool { return c.Declaration().Name == "links" }) {
		leave()
		return nil, nil, fmt.Errorf(`%s links to no service, so no event would come: add <dispatcher use="remote" url="http://%s"/>`, name, defaultAddress)
	}
	return client, leave, nil
}

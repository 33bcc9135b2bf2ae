package cli

import (
	"context"
	"os"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console"
)

// reloader puts a configuration in force.
type reloader = func(ctx context.Context, name string, text []byte) error

// attend says where a broker serves, reloads it at each hangup, and closes it when it is to stop.
func (a *app) attend(ctx context.Context, broker *core.Broker, path string, hangups <-chan os.Signal, apply reloader) error {
	for _, url := range urlsOf(broker) {
		a.say("espalier: serving on %s", url)
	}
	if selects(broker, console.Service.Name) {
		a.say("espalier: the console is at %s/console", urlsOf(broker)[0])
	}
	for {
		select {
		case <-hangups:
			a.reload(ctx, path, apply)
		case <-broker.Closing():
			a.say("espalier: stopping, as an administrator has asked")
			return drain(ctx, broker)
		case <-ctx.Done():
			a.say("espalier: stopping")
			return drain(ctx, broker)
		}
	}
}

package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/standby"
	"github.com/espalier-pubsub/espalier/services/cluster"
)

func (a *app) serveCommand() *cobra.Command {
	var path string
	var flags overrides
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a service",
		Long: `Serve runs a configuration, or else the standard pack, until it is interrupted.
SIGHUP reads the file again and puts it in force, or changes nothing and says why.
SIGTERM lets subscribers read what waits for them. Flags override the file, after a reload too.`,
		Example: `  espalier serve
  espalier serve --config service.xml --listen 127.0.0.1:9000
  espalier serve --listen 10.0.0.5:8000 --cluster nats://10.0.0.1,nats://10.0.0.2,nats://10.0.0.3
  espalier serve --listen 127.0.0.1:8001 --data second --peer http://127.0.0.1:8000
  espalier serve --allow-origin https://app.example`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), path, flags) },
	}
	configFlag(cmd, &path, "run the configuration in `FILE` (default: the standard pack)")
	flags.addTo(cmd)
	return cmd
}

func (a *app) serve(ctx context.Context, path string, flags overrides) error {
	if err := flags.checkPeers(); err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	name, text, err := a.configuration(ctx, path)
	if err != nil {
		return err
	}
	if flags.cluster != "" || namesService(text, cluster.Cluster.Name) {
		return a.serveNode(ctx, &nodeConfiguration{path: path, name: name, text: text}, flags, hangups)
	}
	if namesService(text, standby.Service.Name) {
		return (&pairedServer{a, path, name, text, flags, hangups}).run(ctx)
	}
	running, err := config.Start(ctx, name, text, a.registry, a.runOptions(savedFile(path, flags.data), flags, slog.LevelInfo))
	if err != nil {
		return err
	}
	broker := running.Broker()
	if flags.data != "" && !selects(broker, storeService) {
		a.say("espalier: the configuration has no store, so nothing is written to %s", flags.data)
	}
	return a.attend(ctx, broker, path, hangups, running.Reload)
}

func (a *app) start(ctx context.Context, path, saved string, flags overrides, level slog.Level) (*config.Running, error) {
	name, text, err := a.configuration(ctx, path)
	if err != nil {
		return nil, err
	}
	return config.Start(ctx, name, text, a.registry, a.runOptions(saved, flags, level))
}

func (a *app) runOptions(saved string, flags overrides, level slog.Level) config.Options {
	flags.known = a.registry
	return config.Options{Clock: a.brokerClock, Logger: a.logger(level), Override: flags.apply, Saved: saved}
}

func (a *app) reload(ctx context.Context, path string, apply func(ctx context.Context, name string, text []byte) error) {
	if path == "" || path == "-" {
		a.say("espalier: nothing to reload: the configuration did not come from a file")
		return
	}
	name, text, err := a.configurationFile(ctx, path)
	if err == nil {
		err = apply(ctx, name, text)
	}
	if err != nil {
		a.report(err)
		a.say("espalier: did not reload %s; nothing has changed", path)
		return
	}
	a.say("espalier: reloaded %s", path)
}

// drain closes the broker. It goes on after ctx, whose end is the request to stop.
func drain(ctx context.Context, broker *core.Broker) error {
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return broker.Close(ctx)
}

func urlsOf(broker *core.Broker) (urls []string) {
	for _, listener := range core.FindAll[*httpapi.Listener](broker) {
		urls = append(urls, listener.URL())
	}
	return urls
}

// namesService leaves the problems of a document to whoever runs it.
func namesService(text []byte, service string) bool {
	architecture, err := parser.Document("", text, core.Limits{})
	return err == nil && len(servicesNamed(architecture, service)) > 0
}

func selects(broker *core.Broker, service string) bool {
	for _, c := range broker.Components() {
		if d := c.Declaration(); d.Kind == core.KindService && d.Name == service {
			return true
		}
	}
	return false
}

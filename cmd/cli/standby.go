package cli

import (
	"context"
	"log/slog"
	"os"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/standby"
)

// pairedServer runs a configuration that selects the service standby, in each role that the server gets.
type pairedServer struct {
	*app
	path, name string
	text       []byte // the latest that was put in force
	flags      overrides
	hangups    <-chan os.Signal
}

func (s *pairedServer) options() config.Options {
	return s.runOptions(savedFile(s.path, s.flags.data), s.flags, slog.LevelInfo)
}

func (s *pairedServer) run(ctx context.Context) error {
	plan, err := config.Preview(s.name, s.text, s.registry, s.options())
	if err != nil {
		return err
	}
	server, err := standby.NewServer(plan, s.options().Logger)
	if err != nil {
		return err
	}
	return server.Run(ctx, s.lead, func(ctx context.Context) error { return s.follow(ctx, server) })
}

func (s *pairedServer) lead(ctx context.Context) error {
	running, err := config.Start(ctx, s.name, s.text, s.registry, s.options())
	if err != nil {
		return err
	}
	s.say("espalier: this server is the master")
	return s.attendAs(ctx, running.Broker(), running.Reload)
}

func (s *pairedServer) follow(ctx context.Context, server *standby.Server) error {
	options := s.options()
	reduce := func(name string, text []byte) (core.Plan, error) {
		plan, err := config.Preview(name, text, s.registry, options)
		if err != nil {
			return plan, err
		}
		return server.Reduce(plan)
	}
	plan, err := reduce(s.name, s.text)
	if err != nil {
		return err
	}
	broker, err := core.Start(ctx, plan, core.Options{Clock: options.Clock, Logger: options.Logger})
	if err != nil {
		return err
	}
	s.say("espalier: this server is a standby")
	return s.attendAs(ctx, broker, func(ctx context.Context, name string, text []byte) error {
		plan, err := reduce(name, text)
		if err != nil {
			return err
		}
		return broker.Apply(ctx, plan)
	})
}

// attendAs is attend for one role. The next role gets the same port, even if any free one was asked for.
func (s *pairedServer) attendAs(ctx context.Context, broker *core.Broker, apply reloader) error {
	if all := core.FindAll[*httpapi.Listener](broker); len(all) == 1 && strings.HasSuffix(all[0].Address(), ":0") {
		s.flags.listen = all[0].Addr().String()
	}
	return s.attend(ctx, broker, s.path, s.hangups, func(ctx context.Context, name string, text []byte) error {
		err := apply(ctx, name, text)
		if err == nil {
			s.name, s.text = name, text
		}
		return err
	})
}

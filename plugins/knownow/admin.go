package knownow

import (
	"context"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/plugins/knownow/routerconf"
)

// shutdown answers first, because a closing broker waits for its requests.
func (x *exchange) shutdown(call) (status, error) {
	if err := router.MayAdminister(x.session); err != nil {
		return status{}, err
	}
	client, broker := x.session.Client(), x.broker
	x.session.OnClose(func() {
		broker.Logger().Info("a client asked for a shutdown", "user", client.Principal.Name, "address", client.Address)
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			if err := broker.Close(ctx); err != nil {
				broker.Logger().Error("the shutdown was not clean", "error", err)
			}
		}()
	})
	return success("shutting down"), nil
}

// reconfigure runs the payload of a config_file event: a configuration in XML, or a knrouter.conf.
func (x *exchange) reconfigure(c call) (status, error) {
	reconfigurer, err := x.reconfigurer(x.session)
	if err != nil {
		return status{}, err
	}
	document := []byte(c.form.Get(wire.Payload))
	if c.form.Get(wire.ID) != router.ConfigFile {
		return status{}, core.Errorf(core.CodeBadValue, "the topic %s takes only the event with %s=%s", wire.Config, wire.ID, router.ConfigFile)
	}
	said := []string{"the configuration is in force"}
	if routerconf.Is(document) {
		translation, err := routerconf.Translate("", document)
		if err == nil {
			document, err = translation.Onto(reconfigurer.Configuration())
		}
		if err != nil {
			return status{}, err
		}
		said = append(said, translation.Ignored...)
	}
	return success(strings.Join(said, "\n")), x.putInForce(c.ctx, reconfigurer, document)
}

func (s *server) reconfigurer(session *core.Session) (core.Reconfigurer, error) {
	if err := router.MayAdminister(session); err != nil {
		return nil, err
	}
	if reconfigurer := s.broker.Reconfigurer(); reconfigurer != nil {
		return reconfigurer, nil
	}
	return nil, core.Errorf(core.CodeNotFound, "this service was not started from a configuration, so none can replace it")
}

func (s *server) putInForce(ctx context.Context, reconfigurer core.Reconfigurer, document []byte) error {
	if err := reconfigurer.Reconfigure(ctx, document); err != nil {
		return err
	}
	return s.router.AnnounceConfiguration(ctx)
}

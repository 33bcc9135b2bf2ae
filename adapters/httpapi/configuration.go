package httpapi

import (
	"context"
	"fmt"
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

var errNoConfiguration = core.Errorf(core.CodeNotFound, "this service was not started from a configuration")

func getConfiguration(w http.ResponseWriter, _ *http.Request, session *core.Session) error {
	reconfigurer := session.Broker().Reconfigurer()
	if reconfigurer == nil {
		return errNoConfiguration
	}
	web.Reply(w, web.XML, reconfigurer.Configuration())
	return nil
}

func putConfiguration(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	broker := session.Broker()
	if broker.Reconfigurer() == nil {
		return errNoConfiguration
	}
	document, err := web.ReadText(r, broker.Limits().Request, "request")
	if err != nil {
		return err
	}
	// A client that hangs up must not cut short the stopping of the old components.
	if err := broker.Reconfigurer().Reconfigure(context.WithoutCancel(r.Context()), document); err != nil {
		return err
	}
	web.Reply(w, web.JSON, fmt.Appendf(nil, `{"generation":%d}`+"\n", broker.Generation()))
	return nil
}

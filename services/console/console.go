// Package console serves the web console at /console. Its pages are the panels of every running
// [panel.Provider], after its own, which are made in the same way.
package console

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/api"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/explain"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Service is the web console.
var Service = core.Service{
	Name:    "console",
	Doc:     "Serves the web console to administrators, at /console.",
	Example: `<services><service use="console" history="15m"/></services>`,
	Params: core.Params{
		core.Duration("history").Default("5m").Positive().Doc("How far back the charts reach, from 10s to 1h."),
		core.Int("log").Default("500").Positive().Doc("How many lines the event log keeps, and as many warnings and errors again; at most 10,000."),
	},
	Rules: core.Rules{Brings: []core.Component{explain.Service}},
	New:   newConsole,
}

type console struct {
	broker  *core.Broker
	started time.Time
	history *history
	log     *eventLog
}

func newConsole(s *core.Setup) (any, error) {
	var problems []error
	if reach := s.Duration("history"); reach < 10*time.Second || reach > time.Hour {
		problems = append(problems, s.Errorf("history", "the charts' history must be from 10s to 1h, not %s", reach))
	}
	if s.Int("log") > 10_000 {
		problems = append(problems, s.Errorf("log", "the event log keeps at most 10,000 lines, not %d", s.Int("log")))
	}
	c := &console{broker: s.Broker(), history: newHistory(s.Duration("history")), log: newEventLog(s.Int("log"))}
	s.Gauge("heap_bytes", "Bytes of the process's objects, live or not yet collected.", heapBytes)
	s.WatchLog(c.log.add)
	s.OnStart(func(context.Context) error {
		c.started = c.broker.Clock().Now()
		if replaced, ok := core.Find[*console](c.broker); ok {
			c.started = replaced.started
		}
		return nil
	})
	s.Go(func(ctx context.Context) { c.history.follow(ctx, c.broker.Metrics) })
	return c, errors.Join(problems...)
}

func (c *console) ownPanels() []panel.Panel {
	return []panel.Panel{c.statusPanel(), workbenchPanel, subscriptionsPanel, componentsPanel, configurationPanel}
}

// Routes implements [web.Router]. The page itself holds no data and is open to all, so that it can say why
// a visitor gets no further.
func (c *console) Routes() []web.Route {
	routes := []web.Route{
		{Pattern: "GET /console", Handle: redirectToPage},
		{Pattern: "GET /console/{file...}", Handle: servePage},
		{Pattern: "GET /console/lib/client.js", Handle: api.ServeClient},
		{Pattern: "GET /console/panels/{panel}/{file...}", Admin: true, Handle: c.servePanelFile},
		{Pattern: "GET /console/api/panels", Admin: true, Handle: answer(c.menu)},
		{Pattern: "GET /console/api/panels/{panel}", Admin: true, Handle: answer(c.view)},
		{Pattern: "POST /console/api/panels/{panel}/{action}", Admin: true, Handle: answer(c.act)},
		{Pattern: "POST /console/api/check/subscription", Admin: true, Handle: answer(checkSubscription)},
		{Pattern: "POST /console/api/check/configuration", Admin: true, Handle: answer(checkConfiguration)},
		{Pattern: "GET /console/api/tree", Admin: true, Handle: answer(subscriptionTree)},
	}
	for i := range routes {
		routes[i].Handle = confined(routes[i].Handle)
	}
	return routes
}

// contentPolicy lets the page load only the service's own files, and makes the browser refuse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func confined(handle web.Handler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request, session *core.Session) error {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		return handle(w, r, session)
	}
}

// answer makes a handler that replies in JSON.
func answer(work func(*http.Request, *core.Session) (any, error)) web.Handler {
	return func(w http.ResponseWriter, r *http.Request, session *core.Session) error {
		reply, err := work(r, session)
		if err != nil {
			return err
		}
		return web.ReplyJSON(w, reply)
	}
}

// object is a JSON object for the page. web/lib/types.js says what each holds.
type object = map[string]any

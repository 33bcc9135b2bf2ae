package httpapi

import (
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/espalier-pubsub/espalier/adapters/stream"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
	"github.com/espalier-pubsub/espalier/services/web"
)

const subscribePath, healthPattern = "/v1/subscribe", "GET /healthz"

var builtIn = []web.Route{
	{Pattern: "POST /v1/events", Handle: postEvents},
	{Pattern: "OPTIONS /v1/events", Handle: consent},
	{Pattern: "POST " + subscribePath, Handle: subscribe},
	{Pattern: "GET " + subscribePath, Handle: subscribe},
	{Pattern: "POST /v1/messages", Handle: postMessage},
	{Pattern: "GET /v1/config", Admin: true, Handle: getConfiguration},
	{Pattern: "PUT /v1/config", Admin: true, Handle: putConfiguration},
	{Pattern: healthPattern, Handle: health},
	stream.Route,
}

func health(w http.ResponseWriter, _ *http.Request, _ *core.Session) error {
	web.Reply(w, "text/plain; charset=utf-8", []byte("ok\n"))
	return nil
}

func (l *Listener) serve(w http.ResponseWriter, r *http.Request) {
	x := newExchange(w, r, l.timeout)
	defer func() {
		if x.finish(); x.hijacked { // the server does not report the end of such a connection
			l.crowd.leave()
		}
	}()
	if answered := l.guard(x, r) || l.crowd.turnsAway(x); answered {
		return
	}
	if web.ShuttingDown(l.broker) || !l.serving.TryRLock() {
		x.fail(web.ErrShuttingDown)
		return
	}
	defer l.serving.RUnlock()
	x.routing = true
	l.current().mux.ServeHTTP(x, x.request)
}

// Routes returns all that a broker's listeners mount, in order.
func Routes(b *core.Broker) (all []web.Route) {
	for _, routes := range routeLists(b) {
		all = append(all, routes()...)
	}
	return all
}

func routeLists(b *core.Broker) (lists []func() []web.Route) {
	if _, elsewhere := core.Find[web.StandIn](b); !elsewhere {
		lists = append(lists, func() []web.Route { return builtIn }, func() []web.Route { return inbox.Routes(b) })
	}
	for _, router := range core.FindAll[web.Router](b) {
		lists = append(lists, router.Routes)
	}
	return lists
}

// mounting is what one generation offers over HTTP.
type mounting struct {
	generation uint64
	mux        *http.ServeMux
	gatekeeper web.Gatekeeper // nil if there is none
}

func (l *Listener) current() *mounting {
	generation := l.broker.Generation()
	if m := l.mounted.Load(); m != nil && m.generation == generation {
		return m
	}
	mux := http.NewServeMux()
	for _, routes := range routeLists(l.broker) {
		l.mount(mux, routes)
	}
	m := &mounting{generation: generation, mux: mux}
	m.gatekeeper, _ = core.Find[web.Gatekeeper](l.broker)
	l.mounted.Store(m)
	return m
}

// mount leaves out a route whose pattern is malformed or clashes with an earlier one: a mux panics at those.
func (l *Listener) mount(mux *http.ServeMux, routes func() []web.Route) {
	defer l.survive("a service gave no routes")
	for _, route := range routes() {
		func() {
			defer l.survive("a route is not served", "pattern", route.Pattern)
			mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
				x := w.(*exchange)
				x.routing = false
				if err := l.handle(route, x, r); err != nil {
					x.fail(err)
				}
			})
		}()
	}
}

func (l *Listener) survive(message string, attrs ...any) {
	if cause := recover(); cause != nil {
		l.log.Error(message, append(attrs, "error", fmt.Sprint(cause))...)
	}
}

func (l *Listener) handle(route web.Route, x *exchange, r *http.Request) (err error) {
	session := l.broker.Session(core.Client{Address: r.RemoteAddr, Restricted: l.restricts(r)})
	defer session.Close()
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			l.log.Error("a route panicked", "pattern", route.Pattern, "error", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = core.Errorf(core.CodeInternal, "the route %s panicked; the service's log says why", core.Quote(route.Pattern))
		}
		if err == nil || x.begun {
			panic(http.ErrAbortHandler) // so that half a reply does not pass for a whole one
		}
	}()
	if route.Pattern != healthPattern {
		if r, err = l.admit(route, x, r, session); err != nil {
			return err
		}
	}
	return route.Handle(x, r, session)
}

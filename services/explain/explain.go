// Package explain answers "why did this not fire?". [Step] writes what one step did in a subscription's tree,
// and [Service] streams the steps of a live subscription over HTTP.
//
// The broker records the steps from what components declare, so an operator needs no code to be explained.
package explain

import (
	"context"
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Service offers GET /v1/subscriptions/{id}/trace.
var Service = core.Service{
	Name:    "explain",
	Doc:     "Streams the trace of a live subscription to administrators, at GET /v1/subscriptions/{id}/trace.",
	Example: `<services><service use="explain" watchers="4"/></services>`,
	Params: core.Params{
		core.Size("buffer").Default("4MiB").Positive().Doc("How much of a trace may wait for its reader; further steps are counted in a gap notice."),
		core.Int("watchers").Default("16").Positive().Doc("How many traces may be open at once."),
	},
	New: func(s *core.Setup) (any, error) {
		t := &tracing{buffer: s.Int("buffer"), seats: make(chan struct{}, s.Int("watchers")), stopped: make(chan struct{})}
		s.OnStop(func(context.Context) error {
			close(t.stopped)
			return nil
		})
		return t, nil
	},
}

type tracing struct {
	buffer  int
	seats   chan struct{} // holds a token for each open trace
	stopped chan struct{}
}

// Routes implements [web.Router]. A trace shows every event that the subscriber may read, whether it matches
// or not, and slows the broker while it is open; so it is for administrators.
func (t *tracing) Routes() []web.Route {
	return []web.Route{{Pattern: "GET /v1/subscriptions/{id}/trace", Admin: true, Handle: t.serve}}
}

func (t *tracing) serve(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	format := r.URL.Query().Get("format")
	if format != "" && format != "json" && format != "text" {
		return core.Errorf(core.CodeBadValue, "the format of a trace is json or text, not %s", core.Quote(format))
	}
	subscription := session.Broker().Subscription(r.PathValue("id"))
	if subscription == nil {
		var ids []string
		for _, s := range session.Broker().Subscriptions() {
			ids = append(ids, s.ID())
		}
		return core.Errorf(core.CodeNotFound, "there is no subscription %s%s", core.Quote(r.PathValue("id")), core.Suggest(r.PathValue("id"), ids))
	}
	select {
	case t.seats <- struct{}{}:
		defer func() { <-t.seats }()
	default:
		return core.Errorf(core.CodeUnavailable, `no more than %d traces may be open at once (<service use="explain" watchers>)`, cap(t.seats))
	}
	watcher := newWatcher(subscription.ID(), t.buffer, format == "text")
	defer subscription.Trace(watcher.add)()
	go func() {
		select {
		case <-subscription.Done():
			watcher.end(core.Errorf(core.CodeClosed, "the subscription has ended"))
		case <-t.stopped:
			watcher.end(core.Errorf(core.CodeClosed, "the explain service has stopped"))
		case <-r.Context().Done():
		}
	}()
	watcher.relay(w, r)
	return nil
}

package named

import (
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Routes implements [web.Router]. Those that read and acknowledge come with [Registry.Collections].
func (r *Registry) Routes() []web.Route {
	return []web.Route{
		{Pattern: "GET /v1/subscriptions", Handle: r.serveList},
		{Pattern: "PUT /v1/subscriptions/{name}", Handle: r.servePut},
		{Pattern: "GET /v1/subscriptions/{name}", Handle: r.serveGet},
		{Pattern: "DELETE /v1/subscriptions/{name}", Handle: r.serveDelete},
	}
}

func (r *Registry) serveList(w http.ResponseWriter, request *http.Request, session *core.Session) error {
	if _, err := web.Query(request); err != nil {
		return err
	}
	return web.ReplyJSON(w, map[string]any{"subscriptions": r.List(session)})
}

func (r *Registry) servePut(w http.ResponseWriter, request *http.Request, session *core.Session) error {
	query, err := web.Query(request, "expires")
	if err != nil {
		return err
	}
	expires, err := web.QueryDuration(query, "expires")
	if err != nil {
		return err
	}
	if query.Has("expires") && expires <= 0 {
		return core.Errorf(core.CodeBadValue, "expires must be above zero; leave it out for a subscription that never expires")
	}
	document, err := web.ReadText(request, r.broker.Limits().Subscription, "subscription")
	if err != nil {
		return err
	}
	name := request.PathValue("name")
	if err := r.Put(request.Context(), session, name, document, expires); err != nil {
		return err
	}
	d, _, _ := r.describe(name)
	return web.ReplyJSON(w, d)
}

func (r *Registry) serveGet(w http.ResponseWriter, request *http.Request, session *core.Session) error {
	if _, err := web.Query(request); err != nil {
		return err
	}
	d, err := r.Describe(session, request.PathValue("name"))
	if err != nil {
		return err
	}
	return web.ReplyJSON(w, d)
}

func (r *Registry) serveDelete(w http.ResponseWriter, request *http.Request, session *core.Session) error {
	if _, err := web.Query(request); err != nil {
		return err
	}
	name := request.PathValue("name")
	if err := r.Delete(request.Context(), session, name); err != nil {
		return err
	}
	return web.ReplyJSON(w, map[string]string{"deleted": name})
}

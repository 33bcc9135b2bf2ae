package intebroker

import (
	"net/http"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Routes implements [web.Router]. Those for reading and acknowledging come with [queues.Collections].
func (q *queues) Routes() (routes []web.Route) {
	for _, c := range commands {
		routes = append(routes, web.Route{Pattern: c.route, Handle: func(w http.ResponseWriter, r *http.Request, session *core.Session) error {
			args, err := c.argsOf(r)
			if err != nil {
				return err
			}
			answer, err := q.do(c, &core.Request{Args: args, Context: r.Context(), Session: session})
			if err != nil {
				return err
			}
			return web.ReplyJSON(w, answer)
		}})
	}
	return routes
}

// argsOf takes each parameter from the path if the route has a place for it, and otherwise from the query.
func (c command) argsOf(r *http.Request) (*core.Args, error) {
	given := core.NewElement(c.name)
	var inQuery []string
	for _, p := range c.params {
		if name := p.Spec().Name; strings.Contains(c.route, "{"+name) {
			given.Attrs = append(given.Attrs, core.Attr{Name: name, Value: r.PathValue(name)})
		} else {
			inQuery = append(inQuery, name)
		}
	}
	query, err := web.Query(r, inQuery...)
	if err != nil {
		return nil, err
	}
	for _, name := range inQuery {
		for _, value := range query[name] {
			given.Attrs = append(given.Attrs, core.Attr{Name: name, Value: value})
		}
	}
	return c.params.Bind(given, core.Arity{})
}

package httpapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// admit finds out who is asking, and whether they may use the route. The request that it returns is cancelled
// if the session is ended.
func (l *Listener) admit(route web.Route, x *exchange, r *http.Request, session *core.Session) (*http.Request, error) {
	if err := l.certificates.hold(r, session); err != nil {
		x.Header().Set("Connection", "close")
		return nil, err
	}
	gatekeeper := l.current().gatekeeper
	kept := gatekeeper != nil
	if kept {
		scheme, _, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		x.bearer = strings.EqualFold(scheme, "Bearer") || strings.Contains(r.URL.RawQuery, "access_token=")
		if err := gatekeeper.Admit(r, session); err != nil {
			return nil, err
		}
	}
	if kept || r.TLS != nil {
		ctx, cancel := context.WithCancelCause(r.Context())
		session.OnClose(func() { cancel(session.Err()) })
		r = r.WithContext(ctx)
	}
	err := session.Authorize(core.Access{Action: core.ActionRequest, Name: r.Method + " " + r.URL.Path})
	if err == nil && route.Admin {
		err = session.Authorize(core.Access{Action: core.ActionAdminister, Name: r.URL.Path})
	}
	return r, err
}

// challenge completes a 401, whoever writes it. A page that uses a token must not make the browser ask for a password.
func (x *exchange) challenge() {
	const name, realm = "Www-Authenticate", ` realm="espalier"`
	switch header := x.Header(); {
	case header[name] != nil:
	case x.bearer:
		header[name] = []string{"Bearer" + realm + `, error="invalid_token"`}
	default:
		header[name] = []string{"Basic" + realm + `, charset="UTF-8"`, "Bearer" + realm}
	}
}

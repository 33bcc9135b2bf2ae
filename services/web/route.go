// Package web is what a service needs to offer HTTP routes. Every listener mounts the routes of every
// running service that is a [Router].
package web

import (
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
)

// Router is a service that has routes.
type Router interface {
	Routes() []Route
}

// StandIn is a router that answers in place of a service that is elsewhere, as a standby does. While one runs,
// listeners leave out their own routes, for publishing, subscribing, reading and health.
type StandIn interface {
	Router
	StandsIn()
}

// Gatekeeper is a service that finds out who is behind each request, before any route sees it.
type Gatekeeper interface {
	// Admit gives the session its principal, leaves it anonymous, or refuses the request. It may take
	// credentials out of the request. If it later ends the session, the request's context is cancelled.
	Admit(r *http.Request, session *core.Session) error
}

// Route is a pattern, as for [http.ServeMux], and what answers it.
type Route struct {
	Pattern string
	Admin   bool // only for clients that may administer the service
	Handle  Handler
}

// Handler answers a request in the name of a session that lasts as long as the request does. An error
// that it returns before writing anything becomes the reply, with the status that fits its code.
type Handler func(w http.ResponseWriter, r *http.Request, session *core.Session) error

// ErrShuttingDown is the answer of a service that takes no more requests.
var ErrShuttingDown = core.Errorf(core.CodeClosed, "the service is shutting down")

// ShuttingDown reports whether the broker has begun to close.
func ShuttingDown(b *core.Broker) bool {
	select {
	case <-b.Closing():
		return true
	default:
		return false
	}
}

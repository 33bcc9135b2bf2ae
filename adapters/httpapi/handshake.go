package httpapi

import (
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
)

// consent answers the handshake by which a sender of CloudEvents asks whether a webhook wants its deliveries. It
// grants nothing: the sender has passed the guards already, and each delivery passes them again.
func consent(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
	w.Header().Set("Allow", "OPTIONS, POST")
	if origin := r.Header.Get("WebHook-Request-Origin"); origin != "" {
		w.Header().Set("WebHook-Allowed-Origin", origin)
		w.Header().Set("WebHook-Allowed-Rate", "*")
	}
	return nil
}

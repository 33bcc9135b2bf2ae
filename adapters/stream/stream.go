// Package stream serves the two protocols in which one connection publishes, subscribes and sends protocol
// messages: JSON over WebSocket for browsers, and the binary protocol for programs.
package stream

import (
	"net/http"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Route upgrades a request to either protocol. Whoever mounts it must have refused foreign web origins.
var Route = web.Route{Pattern: "GET " + wire.Path, Handle: upgrade}

func upgrade(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	for offer := range strings.SplitSeq(strings.Join(r.Header["Upgrade"], ","), ",") {
		switch strings.ToLower(strings.TrimSpace(offer)) {
		case wire.Protocol:
			return serveBinary(w, r, session)
		case "websocket":
			return serveWebSocket(w, r, session)
		}
	}
	w.Header().Set("Connection", "Upgrade")
	w.Header().Set("Upgrade", wire.Protocol+", websocket")
	return core.Errorf(web.CodeUpgradeRequired, "%s needs the header Upgrade: websocket or Upgrade: %s, which a proxy must pass on", wire.Path, wire.Protocol)
}

package stream_test

import (
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/web"
)

// The idle connections are older than those that time out, so they have been quiet for longer than the timeout.
func TestWhatIsBegunMustKeepComingButAConnectionMayBeIdle(t *testing.T) {
	t.Parallel()
	service := servetest.Start(t, servetest.Plan(), "timeout", "1s", "keepAlive", "1h")
	publish := wire.Append(nil, wire.Publish, wire.AppendEvent(nil, servetest.Numbered(1, 200_000)))
	idlePeer, idleSocket := connect(t, service, publish), openSocket(t, service)
	idlePeer.expect(wire.Accepted)
	idleSocket.ask(`{"publish":{}}`, "accepted")

	slowPeer, slowSocket := connect(t, service, publish[:100_000]), openSocket(t, service)
	message, err := slowSocket.conn.Writer(slowSocket.ctx, websocket.MessageText)
	check(t, err)
	_, err = message.Write([]byte(strings.Repeat(" ", 100_000)))
	check(t, err)
	ct.Refused(t, slowPeer.expect(wire.Goodbye).Failure(), web.CodeTimeout, "<listen timeout>")
	slowSocket.expect("less than 64KiB came in 1s")

	idlePeer.send(wire.Publish, publish[wire.HeaderSize:])
	idlePeer.expect(wire.Accepted)
	idleSocket.ask(`{"publish":{}}`, "accepted")
}

package stream_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/web"
)

// The first are large as they come, and the others only as events.
var (
	longJSON  = "[{}" + strings.Repeat(" ", 1<<21) + "]"
	longFrame = wire.AppendEvent(nil, servetest.Numbered(1, 1<<21-100))
	manyJSON  = "[" + strings.Repeat("{},", 9999) + "{}]"
	manyFrame = []byte(strings.Repeat(string(wire.AppendEvent(nil, new(core.Event))), 10_000))
)

// hoarder has a route that keeps its request in progress until the client goes.
type hoarder struct{}

func (hoarder) Routes() []web.Route {
	return []web.Route{{Pattern: "POST /hoard", Handle: func(_ http.ResponseWriter, r *http.Request, _ *core.Session) error {
		_, err := io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return err
	}}}
}

// withTinyBudget returns the last of two listeners of a service that has one large request at a time, and the first.
func withTinyBudget(t *testing.T, timeout string) (service, other servetest.Service) {
	t.Parallel()
	plan := servetest.Plan().With(core.Service{Name: "hoarder", New: func(*core.Setup) (any, error) { return hoarder{}, nil }})
	plan.Limits.Requests = 1
	other = servetest.Start(t, plan.Configure(httpapi.Listen, "address", "127.0.0.1:0", "timeout", timeout, "keepAlive", "1h"), "timeout", timeout, "keepAlive", "2h")
	service = other
	service.Address = core.FindAll[*httpapi.Listener](other.Broker)[1].Addr().String()
	service.URL = "http://" + service.Address
	return service, other
}

func awaitHeld(t *testing.T, service servetest.Service, held bool) {
	t.Helper()
	servetest.Await(t, fmt.Sprint("the budget's being held to be ", held), func() bool {
		sum := 0.0
		for _, m := range service.Metrics() {
			if m.Name == "large_requests_bytes" {
				sum += m.Value
			}
		}
		return sum > 0 == held
	})
}

// post sends a body but for its last bytes.
func post(t *testing.T, service servetest.Service, path, body string, missing int, headerLines ...string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", service.Address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	context.AfterFunc(servetest.Context(t), func() { _ = conn.Close() })
	_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n%s", // the reply tells
		path, len(body)+missing, strings.Join(headerLines, ""), body)
	return conn
}

func expectReply(t *testing.T, conn net.Conn, parts ...string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer response.Body.Close()
	var whole strings.Builder
	check(t, response.Write(&whole))
	ct.Says(t, whole.String(), parts...)
}

// httpReplies is what a reply says, by whether its request is refused.
var httpReplies = map[bool][]string{true: {"503", "Retry-After: 1", `"overflow"`, "limits requests"}, false: {"200 OK"}}

// largeRequests has each way to send one, and checks that it is refused or else accepted, and that small ones pass.
var largeRequests = map[string]func(t *testing.T, service servetest.Service, long, refused bool){
	"HTTP": func(t *testing.T, service servetest.Service, long, refused bool) {
		expectReply(t, post(t, service, "/v1/events", map[bool]string{true: longJSON, false: manyJSON}[long], 0), httpReplies[refused]...)
		expectReply(t, post(t, service, "/v1/events", "{}", 0), "200 OK")
	},
	"upload": func(t *testing.T, service servetest.Service, long, refused bool) {
		form := "--b\r\nContent-Disposition: form-data; name=f; filename=f.json\r\n\r\n" + map[bool]string{true: longJSON, false: manyJSON}[long] + "\r\n--b--"
		expectReply(t, post(t, service, "/v1/events", form, 0, "Content-Type: multipart/form-data; boundary=b\r\n"), httpReplies[refused]...)
	},
	"WebSocket": func(t *testing.T, service servetest.Service, long, refused bool) {
		socket := openSocket(t, service)
		socket.ask(`{"publish":`+map[bool]string{true: longJSON, false: manyJSON}[long]+"}", map[bool]string{true: "limits requests", false: "accepted"}[refused])
		socket.ask(`{"publish":{}}`, "accepted")
	},
	"binary": func(t *testing.T, service servetest.Service, long, refused bool) {
		p := connect(t, service, nil)
		p.send(wire.Publish, map[bool][]byte{true: longFrame, false: manyFrame}[long])
		p.send(wire.Publish, wire.AppendEvent(nil, new(core.Event)))
		if refused {
			_, err := p.expect(wire.Outcome).Outcome()
			ct.Refused(t, err, core.CodeOverflow, "<limits requests>")
			ct.Equal(t, err.(interface{ RetryAfter() time.Duration }).RetryAfter(), time.Second)
		} else {
			p.expect(wire.Accepted)
		}
		p.expect(wire.Accepted)
	},
}

func sendEach(t *testing.T, service servetest.Service, refused bool) {
	ended := make(chan struct{})
	for name, send := range largeRequests {
		for _, long := range []bool{true, false} {
			go func() {
				defer func() { ended <- struct{}{} }()
				t.Run(fmt.Sprint(name, ", long ", long), func(t *testing.T) { send(t, service, long, refused) })
			}()
		}
	}
	for range 2 * len(largeRequests) {
		<-ended
	}
}

func TestLargeRequestsOfAllProtocolsTakeTurnsAndGiveTheirMemoryBack(t *testing.T) {
	service, _ := withTinyBudget(t, "1h")
	sendEach(t, service, false)
	idlePeer, idleSocket := connect(t, service, wire.Append(nil, wire.Publish, longFrame)), openSocket(t, service)
	idlePeer.expect(wire.Accepted)
	idleSocket.ask(`{"publish":`+longJSON+"}", "accepted")
	idleSocket.ask(`{"unsubscribe":"s1","ref":`+longJSON+"}", `\"ref\" is over the limit of 64KiB`)
	idleSocket.ask(`{"ref":1,"read":"`+strings.Repeat("a", 7<<20)+`"}`, `"ref":1`, "limits subscription")
	idlePeer.send(wire.Errand, make([]byte, 5<<20), 1)
	refusal := idlePeer.expect(wire.End)
	refusal.Uint()
	ct.Refused(t, refusal.Failure(), core.CodeTooLarge, "4MiB at most")
	awaitHeld(t, service, false)
}

func TestALargeRequestThatWaitsInVainIsRefusedAndItsConnectionGoesOn(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for the listener's timeout")
	}
	service, other := withTinyBudget(t, "2s")
	hoarding := post(t, other, "/hoard", longJSON, 0)
	awaitHeld(t, service, true)
	sendEach(t, service, true)
	check(t, hoarding.Close())
	awaitHeld(t, service, false)
}

func TestAClientThatStallsInALargeRequestGivesWayToOthers(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a part of the listener's timeout")
	}
	t.Parallel()
	const why = "others need its memory"
	for name, stall := range map[string]func(t *testing.T, service servetest.Service) (isTold func()){
		"HTTP": func(t *testing.T, service servetest.Service) func() {
			conn := post(t, service, "/v1/events", longJSON, 1)
			return func() { expectReply(t, conn, "408", why) }
		},
		"WebSocket": func(t *testing.T, service servetest.Service) func() {
			socket := openSocket(t, service)
			message, err := socket.conn.Writer(socket.ctx, websocket.MessageText)
			check(t, err)
			_, err = message.Write([]byte(longJSON))
			check(t, err)
			return func() { socket.expect(why) }
		},
		"binary": func(t *testing.T, service servetest.Service) func() {
			p := connect(t, service, wire.Append(nil, wire.Publish, longFrame)[:len(longFrame)])
			return func() { ct.Refused(t, p.expect(wire.Goodbye).Failure(), web.CodeTimeout, why) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			service, _ := withTinyBudget(t, "4s")
			isTold := stall(t, service)
			awaitHeld(t, service, true)
			next := post(t, service, "/v1/events", manyJSON, 0)
			isTold()
			expectReply(t, next, "200 OK")
		})
	}
}

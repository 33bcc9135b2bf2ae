package httpapi_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/web"
)

func TestTheConfigurationIsShownAndReplacedLive(t *testing.T) {
	const listen = `<listen address="127.0.0.1:0"/>`
	document := func(more string) string { return "<architecture><pack use=\"standard\"/>\n" + more + "</architecture>" }
	known, err := standard.Registry()
	check(t, err)
	running, err := config.Start(t.Context(), "test.xml", []byte(document(listen)), known, config.Options{})
	check(t, err)
	service := servetest.Of(t, running.Broker())
	stream := subscribeToAll(t, service)
	send(t, service, "GET /metrics", "").is(200, "espalier_")

	send(t, service, "PUT /v1/config", document(listen+`<alow/>`)).is(400, `"line":2`, "allow")
	send(t, service, "PUT /v1/config", document("")).is(409, "listen", "restart")
	send(t, service, "GET /healthz", "", "Origin", "https://app.example").is(403)
	send(t, service, "PUT /v1/config", document(listen+`<allow origin="https://app.example"/>`)).is(200, `{"generation":2}`)
	send(t, service, "GET /v1/config", "").is(200, `<allow origin="https://app.example"/>`)
	send(t, service, "POST /v1/events", `{"n":1}`, "Origin", "https://app.example").is(200)
	stream.next(`"n":1`)
}

type router []web.Route

func (r router) Routes() []web.Route { return r }

func TestServicesRoutesComeAndGoAndCannotBreakTheListener(t *testing.T) {
	hello := func(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
		web.Reply(w, "text/plain", []byte("hello "+r.PathValue("name")))
		return nil
	}
	routes := core.Service{Name: "routes", New: func(*core.Setup) (any, error) {
		return router{
			{Pattern: "GET /healthz", Handle: hello},
			{Pattern: "{{", Handle: hello},
			{Pattern: "GET /hello/{name}", Handle: hello},
			{Pattern: "GET /panic", Handle: func(http.ResponseWriter, *http.Request, *core.Session) error { panic("secret") }},
		}, nil
	}}
	service := servetest.Start(t, servetest.Plan())
	without := service.Plan()
	check(t, service.Apply(t.Context(), without.With(routes)))
	send(t, service, "GET /hello/you", "").is(200, "hello you")
	send(t, service, "GET /healthz", "").is(200, "ok")
	send(t, service, "GET /panic", "").is(500, `"internal"`)
	send(t, service, "DELETE /v1/events", "").is(405, `"method-not-allowed"`).has("Allow", "OPTIONS, POST")
	send(t, service, "GET /v1/stream", "").is(426, "Upgrade")
	send(t, service, "GET /v1/stream", "", "Connection", "Upgrade", "Upgrade", "websocket").is(400, `{"error":{`, "version")
	check(t, service.Apply(t.Context(), without))
	send(t, service, "GET /hello/you", "").is(404, `"not-found"`)
}

func TestAClientThatStopsSendingIsTimedOut(t *testing.T) {
	service := servetest.Start(t, servetest.Plan(), "timeout", "500ms")
	for request, want := range map[string]string{
		"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{\"n\":1} {": "(<listen timeout>)",
		"POST /v1/events HTTP/1.1\r\n": "",
	} {
		conn, err := net.Dial("tcp", service.Address)
		check(t, err)
		defer conn.Close()
		deadline, _ := servetest.Context(t).Deadline()
		check(t, conn.SetDeadline(deadline))
		_, err = io.WriteString(conn, request)
		check(t, err)
		if got, err := io.ReadAll(conn); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestAShutdownCutsOffAStalledReader(t *testing.T) {
	service := servetest.Start(t, servetest.Plan(), "drain", "10ms")
	stream := subscribeToAll(t, service)
	for i := range 100 {
		service.Publish(t, servetest.Numbered(i, 150_000))
	}
	check(t, service.Close(t.Context()))
	if _, err := io.Copy(io.Discard, stream.body); err == nil {
		t.Error("a stream that was cut off ended as if it were whole")
	}
}

func TestAnUnusableAddressIsNamed(t *testing.T) {
	taken := servetest.Start(t, servetest.Plan()).Address
	for _, address := range []string{"8000", "127.0.0.1:99999", taken} {
		_, err := core.Start(t.Context(), servetest.Plan().Configure(httpapi.Listen, "address", address), core.Options{})
		if err == nil || !strings.Contains(err.Error(), address) {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

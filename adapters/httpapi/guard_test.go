package httpapi_test

import (
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/allow"
)

func TestForeignOriginsAndHostsAreRefusedUnlessAllowed(t *testing.T) {
	const app, other = "https://app.example", "https://other.example"
	service := servetest.Start(t, servetest.Plan().Configure(allow.Allow, "origin", app, "host", "events.example"))
	stream := subscribeToAll(t, service)
	for _, headers := range [][]string{
		{"Origin", other}, {"Origin", "null"}, {"Origin", "http://app.example"}, {"Origin", "http://127.0.0.1:1"},
		{"Origin", app + ".other.example"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site", "Referer", other + "/page"},
		{"Host", "other.example"}, {"Host", "other.example", "Origin", "http://other.example", "Sec-Fetch-Site", "same-origin"},
		{"Host", "localhost.other.example"},
	} {
		for _, line := range []string{"POST /v1/events", "GET /v1/subscribe", "GET /v1/stream"} {
			send(t, service, line, `{"from":"foreign"}`, headers...).is(403, `"denied"`, "allow").has("Access-Control-Allow-Origin", "")
		}
	}
	for _, headers := range [][]string{{"Origin", service.URL}, {"Origin", app}, {"Host", "localhost:80"}, {"Host", "[::1]"}, {"Host", "Events.example:443"}} {
		send(t, service, "POST /v1/events", `{"from":"friend"}`, headers...).is(200)
		stream.next("friend")
	}
	send(t, service, "OPTIONS /v1/subscribe", "", "Origin", app, "Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "last-event-id").
		is(204).has("Access-Control-Allow-Origin", app).has("Access-Control-Allow-Headers", "last-event-id")
}

func TestAdministrationIsOffForWhatMayBeAnotherMachine(t *testing.T) {
	const allowed, denied = 404, 403 // a broker that was started from a plan has no configuration to show
	local := servetest.Start(t, servetest.Plan())
	send(t, local, "GET /v1/config", "").is(allowed)
	send(t, local, "GET /v1/config", "", "X-Forwarded-For", "192.0.2.1").is(denied)

	open := servetest.StartAt(t, "0.0.0.0:0", servetest.Plan().Configure(allow.Allow, "admin", "192.0.2.0/24"))
	send(t, open, "GET /v1/config", "", "X-Forwarded-For", "192.0.2.1").is(denied, "allowed addresses")
	send(t, open, "PUT /v1/config", "<architecture/>").is(denied)
	send(t, open, "POST /v1/events", "{}", "Host", "any.example").is(200)
	check(t, open.Apply(t.Context(), open.Plan().Configure(allow.Allow, "admin", "127.0.0.0/8")))
	send(t, open, "GET /v1/config", "").is(allowed)
}

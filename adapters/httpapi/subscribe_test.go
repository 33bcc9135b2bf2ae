package httpapi_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const eventStream = "text/event-stream"

func TestAQuerySelectsByTopicsAndConditions(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	short := send(t, service, "GET /v1/subscribe?topic=/a&topic=/b/*&where=price>100&where="+url.QueryEscape(`symbol="/><A`), "")
	whole := send(t, service, "GET /v1/subscribe?subscription="+url.QueryEscape("<topic>/c</topic>"), "")
	short.has("Content-Type", "application/x-ndjson").next(`"ready"`)
	whole.next(`"ready"`)
	send(t, service, "POST /v1/events", `
		{"@id":"1","@topic":"/a","price":101,"symbol":"\"/><A"} {"@id":"2","@topic":"/a","price":99,"symbol":"\"/><A"}
		{"@id":"3","@topic":"/c","price":101,"symbol":"\"/><A"} {"@id":"4","@topic":"/a","price":101,"symbol":"B"}
		{"@id":"5","@topic":"/b/x","price":101,"symbol":"\"/><A"}`).is(200)
	short.next(`{"subscription":"s1","cursor":"`, `"@id":"1"`)
	short.next(`"@id":"5"`)
	whole.next(`"@id":"3"`)
	check(t, short.hangUp())
	service.AwaitSubscriptions(t, 1)
}

func TestABadSubscriptionIsRefused(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	send(t, service, "POST /v1/subscribe", "<subscription>\n  <filtre/></subscription>").is(400, `"unknown-tag"`, `"line":2,"column":3`, "filter")
	send(t, service, "POST /v1/subscribe", "").is(400, "give one subscription")
	send(t, service, "POST /v1/subscribe?topic=a", servetest.All).is(400, "give one subscription")
	send(t, service, "POST /v1/subscribe", servetest.All+strings.Repeat(" ", 1<<20)).is(413, "1MiB", "limits subscription")
	send(t, service, "GET /v1/subscribe?were=a", "").is(400, "unknown-parameter", "where")
	send(t, service, "GET /v1/subscribe?where=load>5%", "").is(400, "%25")
	service.AwaitSubscriptions(t, 0)
}

func TestAClientThatReadsOnlyAfterSendingLearnsTheLimit(t *testing.T) {
	const size = 12 << 20 // more than the sockets hold
	conn, err := net.Dial("tcp", strings.TrimPrefix(servetest.Start(t, servetest.Plan()).URL, "http://"))
	check(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "POST /v1/subscribe HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size))
	check(t, err)
	answer, err := io.ReadAll(conn)
	check(t, err)
	reply{t: t}.contains(string(answer), []string{"413", "limits subscription"})
}

func TestServerSentEventsHaveIDsAndAReconnectionGetsAGap(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	first := send(t, service, "GET /v1/subscribe", "", "Accept", eventStream).has("Content-Type", eventStream)
	first.next("id: ")
	first.next(`data: {"ready":"s1"}`)
	first.next()
	send(t, service, "POST /v1/events", `{"text":"a\r\n\ndata: b"}`).is(200)
	id := strings.TrimSpace(strings.TrimPrefix(first.next("id: "), "id: "))
	first.next(`data: {"subscription":"s1","cursor":"`+id+`"`, `"text":"a\r\n\ndata: b"`)

	second := send(t, service, "GET /v1/subscribe", "", "Accept", eventStream, "Last-Event-ID", id)
	second.next("id: ")
	second.next(`"ready"`)
	second.next()
	second.next(`data: {"subscription":"s2","gap":-1,"reason":"reconnected"}`)
}

func TestAQuietStreamIsKeptAlivePastTheTimeout(t *testing.T) {
	service := servetest.Start(t, servetest.Plan(), "keepAlive", "100ms", "timeout", "1s")
	stream := subscribeToAll(t, service)
	for range 13 {
		if line := stream.next(); line != "\n" {
			t.Fatalf("got %q", line)
		}
	}
	service.Publish(t, servetest.Numbered(1, 0))
	for !strings.Contains(stream.next(), `"n":1`) {
	}
}

func TestADrainDeliversWhatIsLeftAndNeverGivesAnEventSourceA5xx(t *testing.T) {
	const total = 100 // more than the sockets hold
	service := servetest.Start(t, servetest.Plan(), "drain", "1m")
	stream := subscribeToAll(t, service)
	for i := range total {
		service.Publish(t, servetest.Numbered(i, 150_000))
	}
	closed := make(chan error)
	go func() { closed <- service.Close(t.Context()) }()
	<-service.Closing()
	send(t, service, "GET /v1/subscribe", "", "Accept", eventStream).is(200, "retry: ", "shutting down")
	send(t, service, "POST /v1/events", "{}").is(503, "shutting down")
	send(t, service, "GET /healthz", "").is(503)
	for range total {
		stream.next(`"events"`)
	}
	stream.is(200, `{"error":{"code":"closed"`)
	check(t, <-closed)
}

func TestAQueryOfTooManyParametersIsRefusedAsSuch(t *testing.T) {
	t.Parallel()
	service, most := servetest.Start(t, servetest.Plan()), "GET /v1/subscribe?topic=/a"+strings.Repeat("&", 9999)
	send(t, service, most, "").next("ready")
	send(t, service, most+"&", "").is(413, "at most 10000 parameters")
}

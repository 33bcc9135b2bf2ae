package httpapi_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestConnectionsPastTheLimitAreToldSoUntilOneEnds(t *testing.T) {
	const health, upgrade = "GET /healthz HTTP/1.1\r\n", "GET /v1/stream HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: espalier/1\r\n"
	service := servetest.Start(t, servetest.Plan(), "connections", "2")
	// A connection that is closed unheard has the status 0.
	ask := func(request string) (conn net.Conn, status int, refusal string) {
		conn, err := net.Dial("tcp", service.Address)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, request+"Host: localhost\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return conn, 0, ""
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return conn, response.StatusCode, string(body)
	}
	kept, _, _ := ask(health)
	upgraded, status, _ := ask(upgrade)
	ct.Equal(t, status, http.StatusSwitchingProtocols)
	_, status, refusal := ask(health)
	ct.Equal(t, status, http.StatusServiceUnavailable)
	ct.Says(t, refusal, "limit of 2", "listen connections")

	for _, conn := range []net.Conn{upgraded, kept} {
		check(t, conn.Close())
		servetest.Await(t, "room", func() bool { _, status, _ := ask(health); return status == http.StatusOK })
	}
	servetest.Await(t, "a refusal", func() bool { _, status, _ := ask(health); return status != 0 && status != http.StatusOK })
}

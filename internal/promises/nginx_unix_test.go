//go:build unix

package promises

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

// startNginx runs it with the block that the manual gives, and otherwise its defaults. Below /bare it has only
// those, and speaks HTTP/1.0 to the service: that is where it holds back what is not marked as a stream.
func startNginx(t *testing.T, nginx, serviceURL string) (url string) {
	manual, err := os.ReadFile(filepath.Join(sharedtest.Root(), "docs", "http.md"))
	ct.Must(t, err)
	block := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1]
	free, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	address, dir := free.Addr().String(), t.TempDir()
	ct.Must(t, free.Close())
	file := filepath.Join(dir, "nginx.conf")
	ct.Must(t, os.WriteFile(file, fmt.Appendf(nil, `
		daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { listen %s; %s location /bare/ { proxy_pass %s/; proxy_http_version 1.0; } }
		}`, address, strings.Replace(string(block), "http://127.0.0.1:8000", serviceURL, 1), serviceURL), 0o600))
	process, log := exec.CommandContext(t.Context(), nginx, "-p", dir, "-e", "stderr", "-c", file), new(ct.Log)
	process.Stderr = log
	ct.Must(t, process.Start())
	t.Cleanup(func() {
		if _ = process.Wait(); t.Failed() {
			t.Log(log)
		}
	})
	servetest.Await(t, "nginx", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

func (c client) publish(topic, id string) {
	c.t.Helper()
	c.open(http.StatusOK, "POST /v1/events", `{"@topic":"`+topic+`","@id":"`+id+`"}`)
}

// lastID reads a stream of server-sent events up to a mark, as an EventSource would.
func (s stream) lastID(mark string) string {
	ids := regexp.MustCompile(`(?m)^id: (.+)$`).FindAllStringSubmatch(s.until(mark), -1)
	return ids[len(ids)-1][1]
}

// Each stream stays open and gets too little to fill a buffer, so whatever nginx held back would never come.
func TestStreamsPassThroughNginx(t *testing.T) {
	t.Parallel()
	const app, events = "https://app.example", "text/event-stream"
	nginx := servetest.Program(t, "nginx")
	s := serve(t, t.TempDir(), configuration(t, `<allow origin="`+app+`"/>`)...)
	url := startNginx(t, nginx, s.url)
	try := func(name string, f func(*testing.T, client)) {
		t.Run(name, func(t *testing.T) { f(t, client{t, url}) })
	}
	tryBoth := func(name string, f func(*testing.T, client)) {
		try(name, f)
		t.Run(name+", bare", func(t *testing.T) { f(t, client{t, url + "/bare"}) })
	}

	tryBoth("JSON Lines", func(_ *testing.T, p client) {
		lines := p.open(http.StatusOK, "POST /v1/subscribe", "<topic>/lines</topic>")
		lines.until(`"ready"`)
		p.publish("/lines", "one")
		lines.until(`"one"`)
	})

	tryBoth("server-sent events", func(t *testing.T, p client) {
		first := p.open(http.StatusOK, "GET /v1/subscribe?topic=/sent", "", "Accept", events)
		first.until(`"ready"`)
		p.publish("/sent", "one")
		again := p.open(http.StatusOK, "GET /v1/subscribe?topic=/sent", "", "Accept", events, "Last-Event-ID", first.lastID(`"one"`))
		again.until(`"gap":-1`)
	})

	tryBoth("a mailbox, from another origin", func(t *testing.T, p client) {
		const read = "GET /v1/subscriptions/a/events"
		s.pull("a", "<topic>/kept</topic>", "")
		defer s.do("DELETE", "/v1/subscriptions/a", "")
		preflight := p.open(http.StatusNoContent, "OPTIONS /v1/subscriptions/a/events", "",
			"Origin", app, "Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "last-event-id")
		ct.Equal(t, preflight.Header.Get("Access-Control-Allow-Headers"), "last-event-id")
		first := p.open(http.StatusOK, read, "", "Accept", events, "Origin", app)
		p.publish("/kept", "one")
		id := first.lastID(`"one"`)
		ct.Must(t, first.Body.Close())
		servetest.Await(t, "nginx to pass on the hanging up", func() bool { return strings.Contains(s.do("GET", "/v1/subscriptions/a", ""), `"reading":false`) })
		p.publish("/kept", "two")
		again := p.open(http.StatusOK, read, "", "Accept", events, "Origin", app, "Last-Event-ID", id)
		ct.Equal(t, again.Header.Get("Access-Control-Allow-Origin"), app)
		ct.Equal(t, strings.Contains(again.until(`"two"`), `"one"`), false)
		p.publish("/kept", "three")
		again.until(`"three"`)
	})

	for _, format := range []string{"simple", "js"} {
		tryBoth("a KnowNow tunnel in "+format, func(t *testing.T, p client) {
			journal := "/who/" + rand.Text() + "/kn_journal"
			tunnel := p.open(http.StatusOK, "GET /kn"+journal+"?kn_response_format="+format, "")
			tunnel.until("watching the journal")
			p.open(http.StatusOK, "POST /kn", "do_method=route&kn_from=/"+format+"&kn_to="+journal)
			p.open(http.StatusOK, "POST /kn", "do_method=notify&kn_to=/"+format+"&kn_payload=hello")
			tunnel.until("hello")
		})
	}

	try("WebSocket", func(t *testing.T, p client) {
		ctx := servetest.Context(t)
		conn, _, err := websocket.Dial(ctx, url+"/v1/stream", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {app}}}) //nolint:bodyclose // the library does
		ct.Must(t, err)
		defer func() { _ = conn.CloseNow() }()
		expect := func(phrase string) {
			_, message, err := conn.Read(ctx)
			ct.Must(t, err)
			ct.Says(t, string(message), phrase)
		}
		ct.Must(t, conn.Write(ctx, websocket.MessageText, []byte(`{"subscribe":"<topic>/socket</topic>"}`)))
		expect(`"ready"`)
		p.publish("/socket", "one")
		expect(`"one"`)
	})

	try("the binary protocol", func(t *testing.T, _ client) {
		ctx := servetest.Context(t)
		dialled, err := espalier.Dial(ctx, url)
		ct.Must(t, err)
		defer dialled.Close()
		subscription, err := dialled.Subscribe(ctx, "<topic>/binary</topic>")
		ct.Must(t, err)
		_, err = dialled.Publish(ctx, ct.Events(t, `{"@topic":"/binary","@id":"one"}`)...)
		ct.Must(t, err)
		n, err := subscription.Next(ctx)
		ct.Must(t, err)
		ct.Equal(t, n.Events[0].ID, "one")
	})

	try("its clients do not pass for local ones", func(t *testing.T, p client) {
		refusal, err := io.ReadAll(p.open(http.StatusForbidden, "GET /v1/config", "").lines)
		ct.Must(t, err)
		ct.Says(t, string(refusal), "another machine")
	})
}

package promises

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// The event goes in by one protocol, lies on the disk through a kill, and comes out by each of the others.
func TestExact(t *testing.T) {
	t.Parallel()
	const written = `{"@id":"1","odd":9007199254740993,"least":-9223372036854775808,"text":"  a\r\n\rdata: b\n\n\u0000\u2028é😀 "}`
	sent := ct.Events(t, written)[0]
	for b := range 256 {
		sent.Body = append(sent.Body, byte(b))
	}
	s, ctx := serve(t, t.TempDir()), servetest.Context(t)
	s.pull("a", everything, "")
	_, err := s.dial().Publish(ctx, sent.Derive())
	ct.Must(t, err)
	s.crash()

	lines, c := s.do("GET", "/v1/subscriptions/a/events", ""), client{t, s.url}
	events := c.open(http.StatusOK, "GET /v1/subscriptions/a/events?max=1", "", "Accept", "text/event-stream").until(`"odd"`)
	ct.Equal(t, strings.ContainsAny(events, "\r\x00"), false)
	consumer, err := s.dial().Named("a").Consume(ctx)
	ct.Must(t, err)
	n, err := consumer.Next(ctx)
	ct.Must(t, err)
	got := map[string]*core.Event{"binary": n.Events[0]}
	for way, text := range map[string]string{"JSON Lines": lines, "server-sent events": events} {
		ct.Says(t, text, `"odd":9007199254740993,`, `"least":-9223372036854775808,`)
		_, list, _ := strings.Cut(text, `"events":`)
		got[way] = ct.Events(t, strings.TrimSuffix(strings.TrimSpace(list), "}"))[0]
	}
	for way, e := range got {
		if !core.RecordValue(e.Fields...).Identical(core.RecordValue(sent.Fields...)) || string(e.Body) != string(sent.Body) {
			t.Errorf("by %s came %v with the body %q", way, e.Fields, e.Body)
		}
	}
}

func TestTextStaysTextInTheLog(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), configuration(t, `<allow url="http://127.0.0.1:1/"/>`)...)
	route := url.Values{"kn_from": {"/a"}, "kn_to": {"http://127.0.0.1:1/a"}, "kn_id": {"mine\r\nlevel=ERROR msg=forged\x1b[2J\u009b"}}
	s.do("POST", "/kn", "do_method=route&"+route.Encode())
	s.do("POST", "/kn", "do_method=notify&kn_to=/a")
	servetest.Await(t, "the route's complaint", func() bool { return strings.Contains(s.log.String(), "forged") })
	log := s.log.String()
	if strings.Contains(log, "\nlevel=ERROR msg=forged") || strings.ContainsFunc(log, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("the log is %q", log)
	}
}

func TestAKnowNowIDDoesNotMakeARetry(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.pull("a", everything, "")
	for _, payload := range []string{"old", "new"} {
		s.do("POST", "/kn", "do_method=notify&kn_to=/a&kn_id=same&kn_payload="+payload)
		s.do("POST", "/v1/events", `{"@publisher":"p","kn_id":"same"}`, `{"accepted":1}`)
	}
	ids := map[string]bool{"same": true}
	for _, line := range s.all("a") {
		ct.Equal(t, line.Events[0]["kn_id"], any("same"))
		ids[idOf(line)] = true
	}
	ct.Equal(t, len(ids), 5)
}

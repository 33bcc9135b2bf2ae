package inbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const at = "/v1/subscriptions/a"

func start(t *testing.T, attributes string) *dt.Site {
	s := dt.Start(t, dt.Pull)
	s.Put("a", dt.Pulled(`<filter/>`, attributes))
	return s
}

func cursors(lines ...dt.Line) string {
	var quoted []string
	for _, l := range lines {
		quoted = append(quoted, `"`+l.Cursor+`"`)
	}
	return `"cursors":[` + strings.Join(quoted, ",") + `]`
}

func TestAFetchRepeatsUntilItIsAcknowledged(t *testing.T) {
	s := start(t, "")
	ct.Equal(t, s.Do("GET", at+"/events", "", 200), "")
	s.Emit("1 2 3")
	first := s.Fetch("subscriptions/a/events?max=2")
	ct.Equal(t, first.String(), "1 2")
	ct.Equal(t, first[0].Subscription, "a")
	ct.Equal(t, s.Fetch("subscriptions/a/events").String(), "1 2 3")
	ct.Equal(t, s.Fetch("subscriptions/a/events?after="+first[0].Cursor).String(), "2 3")

	s.Do("POST", at+"/ack", `{"cursor":"`+first[1].Cursor+`"}`, 200)
	s.Do("POST", at+"/ack", "\uFEFF\r\n"+`{"cursor":"`+first[0].Cursor+`"}`+"\r\n", 200)
	s.Do("POST", at+"/ack", `{"cursor":"`+first[1].Cursor+`00"}`, 400, "is not one of the mailbox")
	ct.Equal(t, s.Fetch("subscriptions/a/events").String(), "3")
}

func TestAFetchGoesOnPastOneBatch(t *testing.T) {
	s := start(t, "")
	s.Emit(strings.Repeat("x ", 3000))
	ct.Equal(t, len(s.Fetch("subscriptions/a/events")), 1000)
	ct.Equal(t, len(s.Fetch("subscriptions/a/events?max=2500")), 2500)
	ct.Equal(t, len(s.Fetch("subscriptions/a/events?max=9000000000")), 3000)
}

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	s := start(t, "")
	s.Emit("1")
	good := s.Fetch("subscriptions/a/events")[0].Cursor
	for query, says := range map[string]string{
		"max=0": "above zero", "max=x": `\"x\"`, "wait=soon": "wait", "wait=-1": "wait", "lease=0": "above zero", "maks=1": `max`,
		"lease=1s&after=" + good: "no cursor",
	} {
		s.Do("GET", at+"/events?"+query, "", 400, says)
	}
	for _, body := range []string{
		``, `{}`, `[]`, `null`, `{"cursor":7}`, `{"cursor":""}`, `{"cursor":"x"}`, `{"cursr":"` + good + `"}`, `{"cursor":"` + good + `"} {}`,
		`{"cursor":"` + good + `","cursors":[]}`, `{"cursors":["` + good + `","x"]}`, `{"cursor":"` + good + `","delay":5}`, `{"cursor":"` + good,
	} {
		s.Do("POST", at+"/ack", body, 400, `"code"`)
	}
	s.Do("POST", at+"/nack", `{"cursor":"`+good+`","delay":"soon"}`, 400, "delay")
	s.Do("GET", "/v1/subscriptions/b/events", "", 404, `no subscription named \"b\"`)
	s.Do("GET", "/v1/queues/b/events", "", 404, `queues/b`)
	ct.Equal(t, s.Fetch("subscriptions/a/events").String(), "1")
}

func fetchLater(s *dt.Site, query string) <-chan string {
	fetched := make(chan string, 1)
	go func() {
		body, _ := io.ReadAll(s.Request("GET", at+"/events?"+query, "").Body) //nolint:bodyclose // the site closes it
		fetched <- string(body)
	}()
	return fetched
}

func TestAWaitingFetchIsTheOneConsumer(t *testing.T) {
	s := start(t, "")
	fetched := fetchLater(s, "wait=5000")
	s.Clock.AwaitAlarms(t, 1)
	s.Do("GET", at+"/events", "", 409, "has a consumer already")
	s.Do("GET", at+"/events?lease=1s", "", 409)
	s.Clock.Advance(5 * time.Second)
	ct.Equal(t, <-fetched, "")

	fetched = fetchLater(s, "wait=1h")
	s.Clock.AwaitAlarms(t, 1)
	s.Emit("1")
	ct.Equal(t, dt.Parse(t, <-fetched).String(), "1")
	ct.Equal(t, s.Fetch("subscriptions/a/events").String(), "1")
}

// events reads server-sent events, and checks that each has its cursor as its id.
type events struct {
	*bufio.Scanner
	io.Closer
}

func listen(t *testing.T, s *dt.Site, lastID string) events {
	response := s.Request("GET", at+"/events", "", "Accept", "text/event-stream", "Last-Event-ID", lastID) //nolint:bodyclose // the site closes it
	ct.Equal(t, response.Header.Get("Content-Type"), "text/event-stream")
	e := events{bufio.NewScanner(response.Body), response.Body}
	e.Scan()
	ct.Equal(t, e.Text(), `data: {"ready":"a"}`)
	return e
}

func (e events) next(t *testing.T, count int) (lines dt.Lines) {
	for id := ""; len(lines) < count && e.Scan(); {
		if value, ok := strings.CutPrefix(e.Text(), "id: "); ok {
			id = value
		} else if data, ok := strings.CutPrefix(e.Text(), "data: "); ok {
			lines = append(lines, dt.Parse(t, data)...)
			ct.Equal(t, lines[len(lines)-1].Cursor, id)
		}
	}
	return lines
}

func TestServerSentEventsResumeAfterTheLastID(t *testing.T) {
	s := start(t, "")
	s.Emit("1 2")
	stream := listen(t, s, "")
	s.Emit("3")
	lines := stream.next(t, 3)
	ct.Equal(t, lines.String(), "1 2 3")
	s.Do("GET", at+"/events", "", 409)
	s.Do("POST", at+"/ack", `{"cursor":"`+lines[0].Cursor+`"}`, 200)
	stream.Close()

	stream = listen(t, s, lines[1].Cursor)
	ct.Equal(t, stream.next(t, 1).String(), "3")
	stream.Close()

	stream = listen(t, s, "wiped.8")
	ct.Equal(t, stream.next(t, 3).String(), "gap(-1) 2 3")
	s.Do("DELETE", at, "", 200)
	for stream.Scan() && !strings.HasPrefix(stream.Text(), "data:") {
	}
	ct.Says(t, stream.Text(), `"error"`, "has been removed")
}

func TestWorkersShareAMailboxAndFailuresBecomeDeadLetters(t *testing.T) {
	s := start(t, `maxDeliveries="2" deadLetter="failed"`)
	s.Emit("1 2 3 4")
	one, other := s.Fetch("subscriptions/a/events?lease=30s"), s.Fetch("subscriptions/a/events?lease=1m&max=2")
	ct.Equal(t, one.String()+", "+other.String(), "1, 2 3")
	ct.Equal(t, one[0].Deliveries, 1)
	s.Do("POST", at+"/ack", `{`+cursors(other[1])+`}`, 200)
	s.Do("POST", at+"/nack", `{`+cursors(other[0])+`,"delay":"10s"}`, 200)
	ct.Equal(t, s.Fetch("subscriptions/a/events?lease=1h&max=9").String(), "4")

	s.Clock.Advance(30 * time.Second)
	again := s.Fetch("subscriptions/a/events?lease=30s&max=9")
	ct.Equal(t, fmt.Sprint(again, again[0].Deliveries, again[1].Deliveries), "1 2 2 2")
	s.Do("POST", at+"/nack", `{`+cursors(again[1])+`,"reason":"no such <account>\n"}`, 200)
	s.Clock.Advance(30 * time.Second)
	ct.Equal(t, s.Fetch("subscriptions/a/events?lease=30s").String(), "")
	dead := s.Fetch("queues/failed/events")
	ct.Equal(t, dead.String(), "2 1")
	ct.Says(t, dead[0].Reason+dead[1].Reason, "2 tries: no such <account>\n", "its lease ended")
	s.Do("GET", at, "", 200, `"waiting":1,`, `"leased":1,`, `"acknowledged":1,`, `"deadLettered":2,`)
}

func TestAWebSocketReadsAndAcknowledges(t *testing.T) {
	s, ctx := start(t, ""), servetest.Context(t)
	conn, _, err := websocket.Dial(ctx, s.URL+"/v1/stream", nil) //nolint:bodyclose // the library does
	ct.Must(t, err)
	defer func() { _ = conn.CloseNow() }()
	say := func(message string) string {
		if message != "" {
			ct.Must(t, conn.Write(ctx, websocket.MessageText, []byte(message)))
		}
		_, reply, err := conn.Read(ctx)
		ct.Must(t, err)
		return string(reply)
	}
	ct.Equal(t, say(`{"read":"subscriptions/a","ref":1}`), `{"ref":1,"ready":"subscriptions/a"}`)
	s.Emit("1 2")
	lines := dt.Parse(t, say("")+"\n"+say(""))
	ct.Equal(t, lines.String(), "1 2")
	ct.Says(t, say(`{"ack":"`+lines[0].Cursor+`"}`), "takes a mailbox's path and a cursor")
	ct.Says(t, say(`{"ack":["subscriptions/a","`+lines[0].Cursor+`"]}`), `"acknowledged"`)
	ct.Says(t, say(`{"read":"subscription/a"}`), "not-found", "subscriptions")
	ct.Says(t, say(`{"unsubscribe":"subscriptions/a"}`), `"unsubscribed"`)
	ct.Equal(t, s.Fetch("subscriptions/a/events").String(), "2")
}

type revocable struct{ revoked *atomic.Bool }

func (r revocable) Authorize(_ core.Principal, what core.Access) error {
	if what.Action == core.ActionConsume && r.revoked.Load() {
		return errors.New("revoked")
	}
	return nil
}

func TestAnOpenStreamEndsWhenItsPermissionDoes(t *testing.T) {
	guard := revocable{new(atomic.Bool)}
	s := dt.Start(t, dt.Pull+`<services><service use="guard"/></services>`, core.Service{Name: "guard", New: func(*core.Setup) (any, error) { return guard, nil }})
	s.Put("a", dt.Pulled(`<filter/>`, ""))
	consumer, err := s.Dial().Named("a").Consume(context.Background())
	ct.Must(t, err)
	s.Emit("1")
	ct.Equal(t, dt.Show(dt.Next(t, consumer, 1)...), "1")
	guard.revoked.Store(true)
	s.Emit("2")
	_, err = consumer.Next(servetest.Context(t))
	ct.Refused(t, err, core.CodeDenied, "revoked")
	s.Do(http.MethodGet, at+"/events", "", 403)
	s.Do(http.MethodPost, at+"/ack", `{"cursors":[]}`, 403)
}

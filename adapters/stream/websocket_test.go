package stream_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

type browser struct {
	t    *testing.T
	ctx  context.Context
	conn *websocket.Conn
}

func openSocket(t *testing.T, service servetest.Service) browser {
	ctx := servetest.Context(t)
	conn, _, err := websocket.Dial(ctx, service.URL+"/v1/stream", nil) //nolint:bodyclose // the connection owns it
	check(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return browser{t, ctx, conn}
}

func (b browser) ask(request string, reply ...string) {
	b.t.Helper()
	check(b.t, b.conn.Write(b.ctx, websocket.MessageText, []byte(request)))
	b.expect(reply...)
}

func (b browser) expect(parts ...string) {
	b.t.Helper()
	_, message, err := b.conn.Read(b.ctx)
	check(b.t, err)
	for _, part := range parts {
		if !json.Valid(message) || !strings.Contains(string(message), part) {
			b.t.Fatalf("want JSON with %s, got %s", part, message)
		}
	}
}

func TestAWebSocketPublishesSubscribesAndSends(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	reader, writer := openSocket(t, service), openSocket(t, service)
	reader.ask(`{"ref":"a\"","subscribe":"<topic>/a</topic>"}`, `{"ref":"a\"","ready":"s1"}`)
	writer.ask(`{"ref":1,"publish":[{"@topic":"/b"},{"@topic":"/a","n":9007199254740993}]}`, `{"ref":1,"accepted":2}`)
	reader.expect(`{"subscription":"s1","cursor":`, `"n":9007199254740993`)
	writer.ask(`{"publish":"<event topic='/a'><n>x</n></event>"}`, `{"accepted":1}`)
	reader.expect(`"n":"x"`)
	writer.ask(`{"publish":{"n":18446744073709551615}}`, `{"accepted":1,"warnings":["1:6: the integer`)
	writer.ask(`{"ref":2,"message":"<echo text='hi'/>"}`, `{"ref":2,"answer":"<protocol><echoed text=\"hi\"/></protocol>"}`)
	writer.ask(`{"unsubscribe":"s1"}`, `"not-found"`)
	reader.ask(`{"ref":3,"unsubscribe":"s1"}`, `{"ref":3,"unsubscribed":"s1"}`)
	reader.ask(`{"subscribe":"<filter/>"}`, `{"ready":"s2"}`)
	service.AwaitSubscriptions(t, 1)
	check(t, reader.conn.CloseNow())
	service.AwaitSubscriptions(t, 0)
}

func TestABadMessageIsRefusedAndTheWebSocketGoesOn(t *testing.T) {
	plan := servetest.Plan()
	plan.Limits.Request = 1 << 10
	b := openSocket(t, servetest.Start(t, plan))
	b.ask(`{"subscribe":"<filter/>"}`, "ready")
	b.ask(`{"publish":`, `"syntax"`, "at byte 11")
	b.ask(`[]`, "JSON object")
	b.ask("{\"ref\":\"\xff\"}", "UTF-8")
	b.ask(`{"ref":1}`, `{"ref":1,"error":`, "exactly one")
	b.ask(`{"ref":2,"subscibe":""}`, `{"ref":2,"error":`, "unknown-parameter", "subscribe")
	b.ask(`{"subscribe":null}`, "takes a string")
	b.ask(`{"subscribe":"\n<filtre/>"}`, `"unknown-tag"`, `"line":2`)
	b.ask(`{"message":"<eco/>"}`, `"unknown-tag"`)
	b.ask(`{"publish":[{},{"refuse":1}]}`, "it asked for it", `"column":5`)
	b.ask(`{"publish":7}`, `"error"`)
	b.ask(`{"publish":{"n":"`+strings.Repeat("x", 100_000)+`"}}`, "limits request")
	b.ask(`{"unsubscribe":"s1"}`, "unsubscribed") // so nothing was published
}

func TestAShutdownEndsAWebSocketAfterItsNotifications(t *testing.T) {
	const total = 600 // more than the sockets hold
	service := servetest.Start(t, servetest.Plan(), "drain", "1m")
	b := openSocket(t, service)
	b.ask(`{"subscribe":"<filter/>"}`, "ready")
	for i := range total {
		service.Publish(t, servetest.Numbered(i, 20_000))
	}
	closed := make(chan error)
	go func() { closed <- service.Close(t.Context()) }()
	<-service.Closing()
	for range total {
		b.expect(`"events"`)
	}
	b.expect(`{"subscription":"s1","error":{"code":"closed"`)
	b.expect(`{"error":{"code":"closed"`)
	if _, _, err := b.conn.Read(b.ctx); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("got %v", err)
	}
	check(t, <-closed)
}

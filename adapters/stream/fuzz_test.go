package stream_test

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/adapters/stream"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// piped hands a handler one end of a pipe: thousands of sockets a second would use up the machine's ports.
type piped struct {
	http.ResponseWriter
	conn net.Conn
}

func (p piped) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return p.conn, bufio.NewReadWriter(bufio.NewReader(p.conn), nil), nil
}

// wholeFrames cuts off a frame that is incomplete, and counts the publishes.
func wholeFrames(input []byte) (whole []byte, publishes int) {
	for frames := wire.NewReader(bytes.NewReader(input)); ; {
		kind, payload, err := frames.Next(len(input))
		if err != nil {
			return whole, publishes
		}
		if whole = wire.Append(whole, kind, payload); kind == wire.Publish {
			publishes++
		}
	}
}

func FuzzABinaryConnectionAnswersEveryPublishOrSaysGoodbye(f *testing.F) {
	publish := wire.Append(nil, wire.Publish, wire.AppendEvent(nil, ct.Events(f, `{"@id":"1","@topic":"/quotes/ACME","price":101.5,"tags":["x",2,null]}`)[0]))
	subscribe := func(text string) []byte { return wire.Append(nil, wire.Subscribe, []byte(text), 1, wire.Signed(100)) }
	f.Add(slices.Concat(subscribe("<filter/>"), publish, publish, wire.Append(nil, wire.Credit, nil, 1, 900), wire.Append(nil, wire.Cancel, nil, 1)))
	f.Add(slices.Concat(wire.Append(nil, wire.Ping, nil), wire.Append(nil, wire.Message, []byte(`<declare queue="q"/>`), 2), subscribe("<a>"), subscribe("")))
	f.Add(slices.Concat(subscribe(`<subscribe name="p"><filter/><notification><pull/></notification></subscribe>`), publish,
		wire.Append(nil, wire.Read, wire.AppendReading(nil, "subscriptions/p", core.Cursor{}), 3, wire.Signed(100))))
	for op := range inbox.Op(5) {
		errand := inbox.Request{Op: op, Path: "subscriptions/p", Most: 1, Duration: time.Second, Cursors: []core.Cursor{{Epoch: "a", Position: 1}}}
		f.Add(wire.Append(nil, wire.Errand, wire.AppendErrand(nil, errand), 4))
	}
	known, err := standard.Registry()
	ct.Must(f, err)
	open := ct.Stranger(f, standard.Configuration, known)
	f.Fuzz(func(t *testing.T, input []byte) {
		input, unanswered := wholeFrames(input)
		input, unanswered = append(input, publish...), unanswered+1 // once this is answered, all has been read
		client, server := net.Pipe()
		deadline, _ := servetest.Context(t).Deadline()
		ct.Must(t, client.SetDeadline(deadline))
		request, session, served := httptest.NewRequest(http.MethodGet, wire.Path, nil), open(), make(chan error)
		request.Header.Set("Upgrade", wire.Protocol)
		go func() { served <- stream.Route.Handle(piped{conn: server}, request, session) }()
		go func() { _, _ = client.Write(input) }()
		defer func() {
			ct.Must(t, client.Close())
			ct.Must(t, <-served)
			session.Close()
		}()

		replies := bufio.NewReader(client)
		response, err := http.ReadResponse(replies, nil)
		ct.Must(t, err)
		ct.Must(t, response.Body.Close())
		for frames := wire.NewReader(replies); unanswered > 0; {
			kind, payload, err := frames.Next(wire.MaxPayload)
			ct.Must(t, err)
			unanswered = checkReply(t, kind, &wire.Payload{Rest: payload}, unanswered)
		}
	})
}

// checkReply returns how many publishes are left to be answered.
func checkReply(t *testing.T, kind wire.Kind, p *wire.Payload, unanswered int) int {
	var refusal error
	switch kind {
	case wire.Accepted:
		unanswered--
	case wire.Outcome:
		_, refusal = p.Outcome()
		unanswered--
	case wire.End:
		p.Uint()
		refusal = p.Failure()
	case wire.Goodbye:
		refusal, unanswered = p.Failure(), 0
		ct.Equal(t, refusal != nil, true)
	case wire.Hello, wire.Ping, wire.Answer, wire.Notify:
	default:
		t.Fatalf("the service sent a frame of kind %d", kind)
	}
	ct.Must(t, p.Err)
	ct.Explained(t, refusal, "")
	return unanswered
}

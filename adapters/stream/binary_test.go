package stream_test

import (
	"bufio"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// peer speaks the binary protocol frame by frame.
type peer struct {
	t      *testing.T
	conn   *net.TCPConn
	frames *wire.Reader
}

// connect sends the first frames with the request, without waiting for the upgrade.
func connect(t *testing.T, service servetest.Service, first []byte) peer {
	t.Helper()
	conn, err := net.Dial("tcp", service.Address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	deadline, _ := servetest.Context(t).Deadline()
	check(t, conn.SetDeadline(deadline))
	_, err = conn.Write(append([]byte("GET /v1/stream HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: espalier/2, espalier/1\r\n\r\n"), first...))
	check(t, err)
	input := bufio.NewReader(conn)
	response, err := http.ReadResponse(input, nil)
	check(t, err)
	check(t, response.Body.Close())
	p := peer{t, conn.(*net.TCPConn), wire.NewReader(input)}
	p.expect(wire.Hello)
	return p
}

func (p peer) send(kind wire.Kind, rest []byte, numbers ...uint64) {
	_, err := p.conn.Write(wire.Append(nil, kind, rest, numbers...))
	check(p.t, err)
}

func (p peer) expect(want wire.Kind) *wire.Payload {
	p.t.Helper()
	kind, payload, err := p.frames.Next(wire.MaxPayload)
	if err != nil || kind != want {
		p.t.Fatalf("want a frame of kind %d, got %d with %q, %v", want, kind, payload, err)
	}
	return &wire.Payload{Rest: payload}
}

func subscribeFrame(channel uint64, credit int64) []byte {
	return wire.Append(nil, wire.Subscribe, []byte(servetest.All), channel, wire.Signed(credit))
}

func TestNotificationsWaitForCredit(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	p := connect(t, service, subscribeFrame(7, 1))
	if answer := p.expect(wire.Answer); answer.Uint() != 7 || string(answer.Rest) != "s1" {
		t.Fatalf("got %q", answer.Rest)
	}
	service.Publish(t, servetest.Numbered(0, 0))
	used := len(p.expect(wire.Notify).Rest)
	p.send(wire.Credit, nil, 7, uint64(used-1)) // back to nought, which is not enough
	for i := range 3 {
		p.send(wire.Publish, wire.AppendEvent(nil, servetest.Numbered(i, 0)))
		p.expect(wire.Accepted)
	}
	if waiting, _ := service.Subscription("s1").Backlog(); waiting != 3 {
		t.Fatalf("%d notifications wait, not 3", waiting)
	}
	p.send(wire.Credit, nil, 7, 1)
	p.expect(wire.Notify)
	p.send(wire.Cancel, nil, 7)
	service.AwaitSubscriptions(t, 0)
}

func TestAMalformedEventRefusesOnlyItsPublish(t *testing.T) {
	p := connect(t, servetest.Start(t, servetest.Plan()), nil)
	good := wire.AppendEvent(nil, servetest.Numbered(0, 0))
	p.send(wire.Publish, append(good, 200, 0, 0, 0, 1))
	p.send(wire.Publish, good)
	result, err := p.expect(wire.Outcome).Outcome()
	if blamed, ok := errors.AsType[*core.EventError](err); !ok || blamed.Index != 1 || core.CodeOf(err) != core.CodeSyntax || result.Accepted != 0 {
		t.Errorf("got %+v, %v", result, err)
	}
	p.expect(wire.Accepted)
}

func TestABreachOfTheProtocolGetsAGoodbyeThatNamesIt(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	for want, frame := range map[string][]byte{
		"kind 99":             wire.Append(nil, 99, nil),
		"kind 255":            wire.Append(nil, 255, nil),
		"malformed":           wire.Append(nil, wire.Credit, nil, 1),
		"channel 1 is in use": subscribeFrame(1, 1),
	} {
		p := connect(t, service, subscribeFrame(1, 1))
		p.expect(wire.Answer)
		_, err := p.conn.Write(frame)
		check(t, err)
		if reason := p.expect(wire.Goodbye).Failure(); !strings.Contains(reason.Error(), want) {
			t.Errorf("want %q, got %v", want, reason)
		}
		check(t, p.conn.Close())
	}
	service.AwaitSubscriptions(t, 0)
}

func TestASilentClientIsPingedAndThenDropped(t *testing.T) {
	service := servetest.Start(t, servetest.Plan(), "keepAlive", "200ms")
	p := connect(t, service, subscribeFrame(1, 1))
	p.expect(wire.Answer)
	p.expect(wire.Ping)
	service.AwaitSubscriptions(t, 0)
	if rest, _ := io.ReadAll(p.conn); !strings.Contains(string(rest), "(<listen keepAlive>)") {
		t.Errorf("the last words were %q", rest)
	}
}

func TestWaitingProtocolMessagesAreLimitedAndAnsweredAtAShutdown(t *testing.T) {
	const limit = 64
	service := servetest.Start(t, servetest.Plan().With(core.Protocol{Tag: "wait", Handle: func(r *core.Request) (*core.Element, error) {
		<-r.Context.Done()
		return nil, r.Context.Err()
	}}))
	p := connect(t, service, nil)
	for channel := range uint64(limit + 1) {
		p.send(wire.Message, []byte("<wait/>"), channel)
	}
	if end := p.expect(wire.End); end.Uint() != limit || core.CodeOf(end.Failure()) != core.CodeOverflow {
		t.Fatal("the one too many was not refused")
	}
	closed := make(chan error)
	go func() { closed <- service.Close(t.Context()) }()
	for range limit {
		p.expect(wire.End)
	}
	if reason := p.expect(wire.Goodbye).Failure(); !errors.Is(reason, core.ErrClosed) {
		t.Errorf("got %v", reason)
	}
	check(t, errors.Join(p.conn.Close(), <-closed))
}

func TestDamagedFramesLeaveNothingBehind(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var frames []byte
		for range 20 {
			channel := random.Uint64N(8)
			frame := [][]byte{
				subscribeFrame(channel, 100), wire.Append(nil, wire.Cancel, nil, channel), wire.Append(nil, wire.Credit, nil, channel, 100),
				wire.Append(nil, wire.Message, []byte("<echo/>"), channel), wire.Append(nil, wire.Publish, wire.AppendEvent(nil, servetest.Numbered(1, 9))),
			}[random.IntN(5)]
			if random.IntN(4) == 0 {
				frame[random.IntN(len(frame))] = byte(random.Uint32())
			}
			frames = append(frames, frame...)
		}
		p := connect(t, service, nil)
		_, err := p.conn.Write(frames)
		check(t, errors.Join(err, p.conn.CloseWrite()))
		_, err = io.Copy(io.Discard, p.conn)
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			t.Fatalf("seed %d: the service did not hang up", seed)
		}
	}
	service.AwaitSubscriptions(t, 0)
}

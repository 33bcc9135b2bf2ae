package client_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// The root package tests the client against the real service. Here it meets faulty ones.

// dialFaulty connects to a service that reads everything, answers only subscriptions, and sends the frames
// after the first answer.
func dialFaulty(t *testing.T, pingMillis uint64, frames []byte, log io.Writer) *client.Conn {
	var sent atomic.Bool
	return dialServing(t, pingMillis, log, func(conn net.Conn) {
		for input := wire.NewReader(conn); ; {
			kind, payload, err := input.Next(wire.MaxPayload)
			if err != nil {
				return
			} else if kind == wire.Subscribe {
				if _, _ = conn.Write(wire.Append(nil, wire.Answer, []byte("s1"), uint64(payload[0]))); !sent.Swap(true) {
					_, _ = conn.Write(frames)
				}
			}
		}
	})
}

// dialServing connects to a service that says hello, and then does as it is told.
func dialServing(t *testing.T, pingMillis uint64, log io.Writer, serve func(net.Conn)) *client.Conn {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = conn.Write(wire.Append([]byte("HTTP/1.1 101 Switching Protocols\r\n\r\n"), wire.Hello, nil, pingMillis))
		serve(conn)
	}))
	t.Cleanup(server.Close)
	conn, err := client.Dial(t.Context(), server.URL, client.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestAFaultyServiceIsLeftWithAReasonAndAGap(t *testing.T) {
	large := wire.AppendNotifications(nil, wire.Notify, 1, "", []core.Notification{{Events: []*core.Event{servetest.Numbered(0, 2<<20)}}})
	for reason, frames := range map[string][]byte{
		"timeout":    nil,
		"kind 99":    wire.Append(nil, 99, nil),
		"never made": wire.Append(nil, wire.Accepted, nil),
		"malformed":  wire.Append(nil, wire.End, nil, 1),
		"no credit":  append(large, large...),
	} {
		log, pingMillis := make(logLines, 1), uint64(60_000)
		if frames == nil {
			pingMillis = 200
		}
		ctx := servetest.Context(t)
		s, err := dialFaulty(t, pingMillis, frames, log).Subscribe(ctx, servetest.All)
		if err != nil {
			t.Fatal(err)
		}
		if line := <-log; !strings.Contains(line, reason) {
			t.Errorf("want %q in %s", reason, line)
		}
		for got := make([]core.Notification, 1); got[0].Reason != "reconnected"; {
			if got, err = s.Receive(ctx, nil); err != nil {
				t.Fatalf("%s: %v", reason, err)
			}
		}
	}
}

func TestAnUnreadableNotificationBecomesAGap(t *testing.T) {
	ctx := servetest.Context(t)
	s, err := dialFaulty(t, 60_000, wire.Append(nil, wire.Notify, []byte{0, 1, 99}, 1), io.Discard).Subscribe(ctx, servetest.All)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.Receive(ctx, nil); err != nil || got[0].Gap != core.UnknownCount || got[0].Events != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

// impatient is a context that ends as soon as anybody waits on it.
type impatient struct {
	context.Context
	cancel func()
}

func (c impatient) Done() <-chan struct{} { c.cancel(); return c.Context.Done() }

func TestSubmitWaitsOnceAWindowIsUnansweredAndCloseReportsEach(t *testing.T) {
	const size = 100_000
	conn, submitted, failed := dialFaulty(t, 60_000, nil, io.Discard), 0, 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for ; submitted < 100; submitted++ {
		if conn.Submit(impatient{ctx, cancel}, []*core.Event{servetest.Numbered(0, size)}, func(_ int, _ core.Result, err error) {
			if errors.Is(err, core.ErrClosed) {
				failed++
			}
		}) != nil {
			break
		}
	}
	if conn.Close(); submitted != wire.Window/size+1 || failed != submitted {
		t.Errorf("%d were taken, and %d reported", submitted, failed)
	}
}

func TestSubmitDoesNotWaitForASocketThatIsFull(t *testing.T) {
	const beyondAnySocket, day = 64 << 20, 86_400_000
	for name, submit := range map[string]func(conn *client.Conn) *core.Event{
		"of itself": func(*client.Conn) *core.Event { return servetest.Numbered(0, beyondAnySocket) },
		"of an abandoned request": func(conn *client.Conn) *core.Event {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if _, err := conn.Send(impatient{ctx, cancel}, strings.Repeat(" ", beyondAnySocket)); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			return servetest.Numbered(0, 1)
		},
	} {
		conn := dialServing(t, day, io.Discard, func(net.Conn) { <-t.Context().Done() })
		event, returned := submit(conn), make(chan error, 1)
		go func() { returned <- conn.Submit(t.Context(), []*core.Event{event}, func(int, core.Result, error) {}) }()
		select {
		case err := <-returned:
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%s: Submit is stuck in its write", name)
		}
	}
}

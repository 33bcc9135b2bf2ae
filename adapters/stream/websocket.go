package stream

import (
	"cmp"
	"context"
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/budget"
	"github.com/espalier-pubsub/espalier/services/web"
)

// socket is a WebSocket connection. It has no credit: a client that stops reading stops all its subscriptions.
type socket struct {
	session *core.Session
	conn    *websocket.Conn
	pace    *paced
	feeds   feeds[string]
	calls   calls
	called  uint64
	line    []byte // the pump's

	handling sync.Mutex // held while a request is handled
	refusing bool       // no more requests are taken
}

func serveWebSocket(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	conn, err := websocket.Accept(handshake{w}, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // the listener has checked the origin
	if err != nil {
		return core.Errorf(core.CodeSyntax, "%w", err)
	}
	conn.SetReadLimit(-1) // readMessage has one that does not cost the client its connection
	s := &socket{session: session, conn: conn, calls: protocolCalls(session)}
	ready := make(chan struct{}, 1)
	s.feeds.wake = func() {
		select {
		case ready <- struct{}{}:
		default:
		}
	}

	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	s.pace = newPaced(ctx, nil, s.giveUp)
	goroutines.Go(func() {
		defer s.stopTakingRequests()
		defer hangUp()
		defer s.pace.account.Close()
		s.read(ctx)
	})
	goroutines.Go(func() { s.ping(ctx, web.KeepAlive(r)) })
	if s.pump(ctx, ready) == nil && s.send(parser.AppendErrorJSON(nil, web.ErrShuttingDown)) == nil {
		_ = conn.Close(websocket.StatusGoingAway, web.ErrShuttingDown.Error())
	}
	return nil
}

// handshake throws away the library's refusals, which are plain text, so that ours can be written.
type handshake struct{ http.ResponseWriter }

func (h handshake) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		h.ResponseWriter.WriteHeader(status)
	}
}

func (h handshake) Write(p []byte) (int, error) { return len(p), nil }

func (h handshake) Unwrap() http.ResponseWriter { return h.ResponseWriter }

func (s *socket) read(ctx context.Context) {
	for {
		limits := s.session.Broker().Limits()
		message, refusal, err := s.readMessage(ctx, limits.Request)
		if err != nil {
			return
		}
		s.handling.Lock()
		switch {
		case s.refusing:
		case refusal == nil:
			s.handle(ctx, message, &limits)
		default:
			s.refuse(nil, refusal)
		}
		s.handling.Unlock()
		s.pace.claim.Release()
	}
}

// readMessage skips a message that it refuses, and returns an error if the connection has failed.
func (s *socket) readMessage(ctx context.Context, limit int) (message []byte, refusal, err error) {
	_, r, err := s.conn.Reader(ctx)
	if err != nil {
		return nil, nil, err
	}
	s.pace.Reader, s.pace.begun = r, true
	defer s.pace.rest()
	switch message, err = io.ReadAll(io.LimitReader(charged{s.pace}, int64(limit)+1)); {
	case budget.IsRefusal(err):
		refusal = err
	case err != nil || len(message) <= limit:
		return message, nil, err
	default:
		refusal = web.TooLarge(limit, "request")
	}
	s.pace.claim.Release()
	_, err = io.Copy(io.Discard, s.pace)
	return nil, refusal, err
}

// charged reads a message that is being kept.
type charged struct{ *paced }

func (c charged) Read(p []byte) (int, error) {
	n, err := c.paced.Read(p)
	return n, cmp.Or(c.claim.Grow(n), err)
}

func (s *socket) giveUp(reason error) {
	ctx, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	_ = s.conn.Write(ctx, websocket.MessageText, parser.AppendErrorJSON(nil, reason))
	_ = s.conn.CloseNow()
}

// stopTakingRequests returns once those that were taken are answered.
func (s *socket) stopTakingRequests() {
	s.handling.Lock()
	defer s.handling.Unlock()
	s.refusing = true
	s.calls.finish()
}

// ping keeps proxies from closing a quiet connection. A missing pong is no fault: a reader may be stalled.
func (s *socket) ping(ctx context.Context, interval time.Duration) {
	for pings := time.Tick(interval); ; {
		select {
		case <-pings:
			_ = s.conn.Ping(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// pump returns nil once the service is shutting down and the client has had all that was left for it.
func (s *socket) pump(ctx context.Context, ready <-chan struct{}) error {
	for closing := s.session.Broker().Closing(); closing != nil || !s.feeds.drained(); {
		select {
		case <-ready:
		case <-closing:
			closing = nil
			s.stopTakingRequests()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := s.feeds.pump(s); err != nil {
			return err
		}
	}
	return nil
}

// send needs no context, because the connection is closed when that of its request ends.
func (s *socket) send(message []byte) error {
	return s.conn.Write(context.Background(), websocket.MessageText, message)
}

func (s *socket) startFeed(subscription source) {
	id := subscription.ID()
	if ended := s.feeds.find(id); ended != nil && s.feeds.stop(id, ended) { // a namesake whose last notifications are unread
		_ = s.end(ended, core.Errorf(core.CodeClosed, "replaced by a new subscription of this name before all was read"))
	}
	f := s.feeds.open(id)
	f.credit.Store(math.MaxInt64)
	s.feeds.start(id, f, subscription)
}

func (s *socket) notify(_ *feed, notifications []core.Notification) error {
	const longestKept = 64 << 10
	for _, n := range notifications {
		s.line = parser.AppendNotificationJSON(s.line[:0], n)
		if err := s.send(s.line); err != nil {
			return err
		}
		if cap(s.line) > longestKept {
			s.line = nil
		}
	}
	return nil
}

func (s *socket) end(f *feed, reason error) error {
	return s.send(prefixed("subscription", parser.AppendStringJSON(nil, f.subscription.ID()), parser.AppendErrorJSON(nil, reason)))
}

package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

const (
	mostLinks  = 512
	mostQueued = 64 << 20 // bytes that wait to be written to one link
)

// connection is a link to a neighbour, whichever of the two dialled.
type connection struct {
	socket    *websocket.Conn
	address   string
	principal core.Principal // what comes in is published by it, and what goes out is read by it
	accepted  bool
	permit    func() error // says why it may no longer be a peer; nil if the configuration names it
	*traffic

	other   string // the neighbour's id
	since   time.Time
	told    map[string]uint64 // the versions of the adverts that it has; guarded by the mesh
	toWrite signal

	mu     sync.Mutex
	queue  [][]byte
	queued int // bytes, with those that are being written
}

// traffic counts events, those sent again too.
type traffic struct{ sent, received tally }

type tally struct {
	atomic.Int64
	metric *core.Counter // nil unless the configuration names the link
}

func (t *tally) add(n int) {
	if t.Add(int64(n)); t.metric != nil {
		t.metric.Add(n)
	}
}

// Routes implements [web.Router].
func (m *mesh) Routes() []web.Route { return []web.Route{{Pattern: "GET " + path, Handle: m.accept}} }

func (m *mesh) accept(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	client := session.Client()
	permit := m.permitOf(r, client)
	if err := permit(); err != nil {
		return err
	}
	// The protocol's own message finds out whether it is selected, and whether this principal may use it.
	admitted := m.broker.Session(core.Client{Principal: client.Principal, Address: client.Address})
	defer admitted.Close()
	if _, err := admitted.Send(r.Context(), core.NewElement("protocol").Add(core.NewElement(Protocol.Tag))); err != nil {
		return err
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") || r.Header.Get("Sec-WebSocket-Protocol") != subprotocol {
		return core.Errorf(web.CodeUpgradeRequired, "%s is for peers, and needs a WebSocket with the subprotocol %s, which a proxy must pass on", path, subprotocol)
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}, InsecureSkipVerify: true}) // the listener has checked the origin
	if err != nil {
		return nil //nolint:nilerr // the library has answered
	}
	c := &connection{socket: socket, address: r.RemoteAddr, principal: client.Principal, accepted: true, permit: permit, traffic: new(traffic)}
	err = m.converse(r.Context(), c, func() { m.log.Info("a peer has linked", "from", c.address, "peer", c.other) })
	if m.ctx.Err() == nil && c.other != m.id {
		m.warn("a peer's link has ended", fmt.Errorf("from %s: %w", c.address, err))
	}
	return nil
}

// converse runs a link until it fails, and returns why. It calls up once the neighbour is known.
func (m *mesh) converse(ctx context.Context, c *connection, up func()) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(m.ctx, func() { fail(core.ErrClosed) })()
	defer func() { _ = c.socket.CloseNow() }()
	silence := time.AfterFunc(m.timeout, func() { fail(fmt.Errorf("the peer was silent for the timeout of %s", m.timeout)) })
	defer silence.Stop()
	heard := func() { silence.Reset(m.timeout) }

	greeting, err := m.greet(ctx, c, heard)
	if err == nil {
		err = m.join(c)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer m.leave(c)
	up()
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { fail(m.write(ctx, c, max(min(m.timeout, greeting.Timeout)/4, time.Millisecond))) })
	for err == nil {
		var f *frame
		if f, err = c.read(ctx, heard); err == nil {
			err = m.receive(f, c)
		}
	}
	fail(err)
	return context.Cause(ctx)
}

func (m *mesh) greet(ctx context.Context, c *connection, heard func()) (*hello, error) {
	c.socket.SetReadLimit(largestFrame)
	if err := c.write(ctx, &frame{Hello: &hello{Node: m.id, Timeout: m.timeout}}); err != nil {
		return nil, err
	}
	f, err := c.read(ctx, heard)
	switch {
	case err != nil:
		return nil, err
	case f.Hello == nil || !idPattern.MatchString(f.Hello.Node):
		return nil, errors.New("it does not speak " + subprotocol)
	}
	if c.other = f.Hello.Node; c.other == m.id {
		return nil, errors.New("it is this service itself, or runs on a copy of its data directory")
	}
	return f.Hello, nil
}

func (m *mesh) join(c *connection) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.links) >= mostLinks {
		return fmt.Errorf("there are %d links already, which is the limit", mostLinks)
	}
	c.since, c.told, c.toWrite = m.broker.Clock().Now(), map[string]uint64{}, newSignal()
	m.links = append(m.links, c)
	m.reroute()
	m.toAdvertise.raise()
	return nil
}

func (m *mesh) leave(c *connection) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.links = slices.DeleteFunc(m.links, func(other *connection) bool { return other == c })
	m.reroute()
	m.toAdvertise.raise()
}

func (m *mesh) countLinks() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.links)
}

// watched tells of each piece that is read, so that a long frame on a slow link is not taken for silence.
type watched struct {
	io.Reader
	heard func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.heard()
	return w.Reader.Read(p)
}

func (c *connection) read(ctx context.Context, heard func()) (*frame, error) {
	_, reader, err := c.socket.Reader(ctx)
	var message []byte
	if err == nil {
		message, err = io.ReadAll(watched{reader, heard})
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the peer closed the connection")
	} else if err != nil {
		return nil, fmt.Errorf("the connection was lost: %w", err)
	}
	return decodeFrame(message)
}

func (c *connection) write(ctx context.Context, f *frame) error {
	return c.socket.Write(ctx, websocket.MessageBinary, f.encode())
}

// enqueue never waits, or a ring of full links would stand still. It reports false if there was no room.
func (c *connection) enqueue(f *frame) bool {
	encoded := f.encode()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queued > mostQueued {
		return false
	}
	c.queue, c.queued = append(c.queue, encoded), c.queued+len(encoded)
	c.toWrite.raise()
	return true
}

func (c *connection) isBusy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queued > 0
}

// write sends adverts before other frames, so that the neighbour knows where those are from and where they go.
func (m *mesh) write(ctx context.Context, c *connection, interval time.Duration) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.toWrite:
		case <-ticker.C:
			if c.permit != nil {
				if err := c.permit(); err != nil {
					return err
				}
			}
			c.enqueue(&frame{})
		}
		c.mu.Lock()
		queue := c.queue
		c.queue = nil
		c.mu.Unlock()
		m.mu.Lock()
		news := m.news(c)
		m.mu.Unlock()
		for _, a := range news {
			if err := c.write(ctx, &frame{Advert: a}); err != nil {
				return err
			}
		}
		for _, encoded := range queue {
			if err := c.socket.Write(ctx, websocket.MessageBinary, encoded); err != nil {
				return err
			}
			c.mu.Lock()
			c.queued -= len(encoded)
			c.mu.Unlock()
		}
	}
}

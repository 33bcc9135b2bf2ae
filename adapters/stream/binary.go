package stream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/budget"
	"github.com/espalier-pubsub/espalier/services/web"
)

// binaryConn is a connection in the binary protocol. It has three goroutines. One reads, and acts at once on
// credit, cancellations and mailboxes, which may be what a waiting publish needs. One works through the other
// requests in order. One writes.
type binaryConn struct {
	session  *core.Session
	conn     net.Conn
	interval time.Duration // between pings
	account  *budget.Account

	requests *wire.Queue
	replies  *wire.Queue
	feeds    feeds[uint64]
	calls    calls
	errands  calls
	out      *wire.Buffer // what the writer has gathered

	turn      turn
	busyTurns int // how many more turns the writer takes the service to be busy
}

// linger is how long a connection that has said goodbye waits for the client to hang up. Closing a socket
// with unread input would reset it, and lose the client the last frames.
const linger = time.Second

func serveBinary(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return core.Errorf(core.CodeInternal, "cannot take over the connection: %w", err)
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	c := &binaryConn{
		session: session, conn: conn, interval: max(web.KeepAlive(r), time.Millisecond),
		requests: wire.NewQueue(), replies: wire.NewQueue(), calls: protocolCalls(session), errands: mailboxCalls(session),
	}
	c.feeds.wake = c.replies.Wake
	c.run(r, io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn))
	return nil
}

func (c *binaryConn) run(r *http.Request, input io.Reader) {
	defer c.errands.finish()
	defer func() { c.account.Close() }() // once nothing can charge it
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = c.conn.Close() })
	working, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)

	pace := newPaced(working, func() bool { return c.replies.Size() >= wire.Window }, func(reason error) {
		stopWork(reason)
		_ = c.conn.SetWriteDeadline(time.Now().Add(linger))
	})
	pace.Reader, c.account = &wire.Watched{Reader: input, Conn: c.conn, Interval: c.interval}, pace.account

	goroutines.Go(func() {
		defer hangUp()
		err := c.read(working, pace)
		pace.claim.Release()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = core.Errorf(web.CodeTimeout, "nothing came for %d intervals of %s (<listen keepAlive>)", wire.MissedPings, c.interval)
		}
		if _, isBreach := errors.AsType[*core.Error](err); isBreach {
			stopWork(err)
			_ = c.conn.SetDeadline(time.Now().Add(linger))
			_, _ = io.Copy(io.Discard, c.conn)
		}
	})
	goroutines.Go(func() { stopWork(c.work(working)) })
	if c.write(ctx, working) == nil {
		select {
		case <-ctx.Done():
		case <-time.After(linger):
		}
	}
}

// read returns a [*core.Error] if the client breaks the protocol.
func (c *binaryConn) read(working context.Context, input *paced) error {
	const roomForNumbers = 32
	frames := wire.NewReader(input)
	frames.Grow = func(bytes int) error {
		refusal := input.claim.Grow(bytes)
		if refusal != nil {
			input.claim.Release()
		}
		return refusal
	}
	for {
		limit := c.session.Broker().Limits().Request
		if run := frames.Run(wire.Publish, limit); len(run) > 0 {
			if c.hasRoom(working) {
				c.requests.Forward(run)
			}
			continue
		}
		kind, payload, err := frames.Next(max(limit, roomForNumbers))
		switch input.rest(); {
		case err == nil:
			err = c.accept(working, kind, payload)
		case errors.Is(err, wire.ErrOversize):
			err = c.refuseSkipped(working, kind, payload, web.TooLarge(limit, "request"))
		case budget.IsRefusal(err):
			err = c.refuseSkipped(working, kind, payload, err)
		}
		if err != nil {
			return err
		}
		if taken := input.claim.HandOver(); taken > 0 {
			c.enqueue(working, handled, nil, uint64(taken))
		}
	}
}

func (c *binaryConn) accept(working context.Context, kind wire.Kind, payload []byte) error {
	p := wire.Payload{Rest: payload}
	switch kind {
	case wire.Ping:
	case wire.Publish:
		c.enqueue(working, kind, payload)
	case wire.Message:
		if p.Uint(); p.Err == nil {
			c.enqueue(working, kind, payload)
		}
	case wire.Subscribe:
		channel, credit := p.Uint(), p.Int()
		if p.Err != nil || working.Err() != nil {
			break
		}
		f := c.feeds.open(channel)
		if f == nil {
			return channelInUse(channel)
		}
		f.channel = channel
		f.credit.Store(credit)
		c.enqueue(working, kind, payload)
	case wire.Read:
		return c.startReading(working, &p)
	case wire.Errand:
		return c.startErrand(working, &p)
	case wire.Credit:
		channel, bytes := p.Uint(), p.Count()
		if f := c.feeds.find(channel); f != nil && f.credit.Add(int64(bytes)) <= int64(bytes) {
			c.feeds.list(channel, f) // it had run out
		}
	case wire.Cancel:
		if channel := p.Uint(); p.Err == nil {
			c.cancel(working, channel)
		}
	default:
		return unexpected(kind)
	}
	return p.Err
}

func (c *binaryConn) cancel(working context.Context, channel uint64) {
	c.errands.cancel(channel)
	if f := c.feeds.find(channel); f != nil {
		c.feeds.stop(channel, f)
		c.replies.Wake() // a drain may have been waiting for this one
		return
	}
	c.calls.cancel(channel)
	c.enqueue(working, wire.Cancel, nil, channel) // in case the message has yet to start
}

func (c *binaryConn) refuseSkipped(working context.Context, kind wire.Kind, beginning []byte, reason error) error {
	p := wire.Payload{Rest: beginning}
	switch kind {
	case wire.Publish:
		c.enqueue(working, skippedPublish, wire.AppendError(nil, reason))
	case wire.Subscribe, wire.Message, wire.Read, wire.Errand:
		if channel := p.Uint(); p.Err == nil {
			c.enqueue(working, skippedRequest, wire.AppendError(nil, reason), channel)
		}
	default:
		return unexpected(kind)
	}
	return p.Err
}

func unexpected(kind wire.Kind) error {
	return core.Errorf(core.CodeSyntax, "a frame of kind %d is not one that a client sends in %s", kind, wire.Protocol)
}

// enqueue drops a request that comes after the work has stopped: the goodbye answers it.
func (c *binaryConn) enqueue(working context.Context, kind wire.Kind, rest []byte, numbers ...uint64) {
	if c.hasRoom(working) {
		c.requests.Send(kind, rest, numbers...)
	}
}

func (c *binaryConn) hasRoom(working context.Context) bool {
	return c.requests.AwaitRoom(working, 2*wire.Window) == nil
}

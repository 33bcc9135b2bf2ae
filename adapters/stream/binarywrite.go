package stream

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + wire.Protocol + "\r\n\r\n"

// write returns nil once it has said goodbye. At a shutdown that waits for the subscriptions to be read.
func (c *binaryConn) write(ctx, working context.Context) error {
	c.out = &wire.Buffer{Bytes: wire.Append([]byte(switching), wire.Hello, nil, uint64(c.interval.Milliseconds()))}
	pings := time.NewTicker(c.interval)
	defer pings.Stop()
	var farewell error
	for workEnded := working.Done(); ; {
		if err := c.feeds.pump(c); err != nil {
			return err
		}
		c.gatherReplies()
		last := farewell != nil && (!errors.Is(farewell, web.ErrShuttingDown) || c.feeds.drained())
		if last {
			c.add(wire.Goodbye, wire.AppendError(nil, farewell))
		}
		if err := c.flush(); err != nil || last {
			return err
		}
		select {
		case <-c.replies.Ready():
			c.letOthersGoFirst()
		case <-pings.C:
			c.add(wire.Ping, nil)
		case <-workEnded:
			farewell, workEnded = context.Cause(working), nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// letOthersGoFirst gives publishers that are waiting for a processor their turn, since they may add to the next
// write. If several do, a client that only listens waits for some more such turns. So a service with time to
// spare writes at once, and a saturated one spends its time on events and not on system calls.
func (c *binaryConn) letOthersGoFirst() {
	const several, turns, longest = 2, 4, time.Millisecond
	if c.pressed {
		c.pressed = false
		runtime.Gosched()
		return
	}
	began, before := time.Now(), c.feeds.firstBacklog()
	runtime.Gosched()
	if c.feeds.firstBacklog() >= before+several {
		time.Sleep(min(turns*time.Since(began), longest))
	}
}

func (c *binaryConn) gatherReplies() {
	for taken := c.replies.Take(); taken != nil; taken = c.replies.Take() {
		if c.pressed = true; c.out == nil {
			c.out = taken
			continue
		}
		c.out = c.out.Grow(len(taken.Bytes))
		c.out.Bytes = append(c.out.Bytes, taken.Bytes...)
		taken.Release()
	}
}

// buffer returns what is being gathered, with the replies so far: a subscription's Answer precedes its other frames.
func (c *binaryConn) buffer(room int) *wire.Buffer {
	c.gatherReplies()
	c.out = c.out.Grow(room)
	return c.out
}

func (c *binaryConn) add(kind wire.Kind, rest []byte, numbers ...uint64) {
	out := c.buffer(len(rest))
	out.Bytes = wire.Append(out.Bytes, kind, rest, numbers...)
}

func (c *binaryConn) flush() error {
	if c.out == nil {
		return nil
	}
	_, err := c.conn.Write(c.out.Bytes)
	c.out.Release()
	c.out = nil
	return err
}

func (c *binaryConn) notify(f *feed, notifications []core.Notification) error {
	// Visiting every event for its size would cost a cache miss each, so the first stands for all.
	size := 0
	for _, e := range notifications[0].Events {
		size += e.Size()
	}
	out := c.buffer(min(size*len(notifications), wire.Window))
	before := len(out.Bytes)
	out.Bytes = wire.AppendMail(out.Bytes, wire.Notify, f.channel, f.subscription.ID(), notifications)
	f.credit.Add(-int64(len(out.Bytes) - before - wire.HeaderSize))
	if len(out.Bytes) < wire.PieceSize {
		return nil
	}
	c.pressed = true
	return c.flush()
}

// end says nothing of a shutdown, after which the client is to subscribe again.
func (c *binaryConn) end(f *feed, reason error) error {
	if !errors.Is(reason, core.ErrClosed) || !web.ShuttingDown(c.session.Broker()) {
		c.add(wire.End, wire.AppendError(nil, reason), f.channel)
	}
	return nil
}

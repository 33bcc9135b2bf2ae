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

// turn is what the writer had to send when it was last woken.
type turn struct {
	pressed       bool // replies, for which a client waits, or more than one write holds
	notifications int
}

const (
	several  = 2  // notifications in one turn are the sign of a busy service
	patience = 16 // turns without that sign, after which it is taken to be quiet
)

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

// letOthersGoFirst decides from the writer's last turn whether others should run before its next. So a service
// with time to spare writes at once, and a saturated one spends its time on events and not on system calls.
func (c *binaryConn) letOthersGoFirst() {
	last := c.turn
	c.turn = turn{}
	switch {
	case last.pressed: // a publisher's subscribers go before its answer, and may be joined by more
		runtime.Gosched()
	case last.notifications >= several:
		c.busyTurns = patience
		c.awaitMore()
	case c.busyTurns > 0:
		c.busyTurns--
		c.awaitMore()
	}
}

// awaitMore gives publishers that are waiting for a processor their turn, since they may add to the next write.
// If several do, it waits for some more such turns, unless there is a reply to send.
func (c *binaryConn) awaitMore() {
	const turns, longest = 16, 2 * time.Millisecond
	began, before := time.Now(), c.feeds.firstBacklog()
	runtime.Gosched()
	if c.gatherReplies(); c.turn.pressed || c.feeds.firstBacklog() < before+several {
		return
	}
	select {
	case <-c.replies.Ready():
	case <-time.After(min(turns*time.Since(began), longest)):
	}
}

func (c *binaryConn) gatherReplies() {
	for taken := c.replies.Take(); taken != nil; taken = c.replies.Take() {
		if c.turn.pressed = true; c.out == nil {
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
	c.turn.notifications += len(notifications)
	out.Bytes = wire.AppendNotifications(out.Bytes, wire.Notify, f.channel, f.subscription.ID(), notifications)
	f.credit.Add(-int64(len(out.Bytes) - before - wire.HeaderSize))
	if len(out.Bytes) < wire.PieceSize {
		return nil
	}
	c.turn.pressed = true
	return c.flush()
}

// end says nothing of a shutdown, after which the client is to subscribe again.
func (c *binaryConn) end(f *feed, reason error) error {
	if !errors.Is(reason, core.ErrClosed) || !web.ShuttingDown(c.session.Broker()) {
		c.add(wire.End, wire.AppendError(nil, reason), f.channel)
	}
	return nil
}

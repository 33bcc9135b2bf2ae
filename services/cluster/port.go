package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// holdFor is how long a connection may take to begin, and then wait for a leader. It outlasts a failover, so a
	// client that connects during one is served late and not refused.
	holdFor    = 20 * time.Second
	retryPause = 100 * time.Millisecond
)

var errNoLeader = errors.New("no node leads the cluster")

func (n *Node) accept(ctx context.Context, work *sync.WaitGroup) {
	context.AfterFunc(ctx, func() { _ = n.socket.Close() })
	for ctx.Err() == nil {
		conn, err := n.socket.Accept()
		if err == nil {
			work.Go(func() { n.direct(ctx, conn) })
		} else if ctx.Err() == nil {
			n.log.Error("cannot accept a connection", "error", err)
			time.Sleep(10 * retryPause)
		}
	}
}

// direct gives a connection to this node's broker, or relays it to the leader's.
func (n *Node) direct(ctx context.Context, conn net.Conn) {
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer keep()
	c, proof, err := greet(conn)
	if err != nil {
		_ = conn.Close()
		return
	}
	waiting, cancel := context.WithTimeout(ctx, holdFor)
	defer cancel()
	for waiting.Err() == nil {
		term, at, changed := n.leader()
		if c.relayed && !at.accepts(c.from, proof) {
			_ = conn.Close() // the relay tries again once it knows who leads
			return
		}
		var arrivals chan<- *client
		if o := n.office.Load(); o != nil && o.term.Number() == term && o.term.Context().Err() == nil {
			arrivals, err = o.arrivals, errors.New("the broker is not running")
		} else if err = errNoLeader; term != 0 && !c.relayed && at.Address != n.seat.Address {
			if err = n.relay(ctx, c, at, changed); err == nil {
				return
			}
		}
		if errors.Is(err, errMixed) {
			break
		}
		select {
		case arrivals <- c:
			return
		case <-changed:
		case <-time.After(retryPause):
		case <-waiting.Done():
		}
	}
	if ctx.Err() == nil {
		n.log.Warn("turned a client away", "client", c.from, "error", err)
	}
	turnAway(c, err)
}

// turnAway closes a connection, after a 503 if it began as plain HTTP does.
func turnAway(c *client, reason error) {
	defer c.Close()
	if c.relayed || c.unread[0] < 'A' || c.unread[0] > 'Z' {
		return
	}
	if !errors.Is(reason, errMixed) {
		reason = errors.New("this node cannot reach a leader of the cluster") // the log has the addresses
	}
	body := fmt.Sprintf(`{"error":{"code":"unavailable","message":%q}}`+"\n", reason)
	_ = c.SetDeadline(time.Now().Add(time.Second))
	_, _ = fmt.Fprintf(c, "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nContent-Length: %d\r\nRetry-After: 1\r\nConnection: close\r\n\r\n%s", len(body), body)
	_ = c.CloseWrite()
	_, _ = io.Copy(io.Discard, c) // closing with the request unread could discard the reply
}

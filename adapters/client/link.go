package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
)

// link is one connection.
type link struct {
	conn     net.Conn
	frames   *wire.Reader
	out      *wire.Queue
	interval time.Duration // between pings
	writing  sync.Mutex    // held from taking frames until they are written

	// The rest is guarded by the lock of the Conn.
	unanswered     []publish // oldest first
	bytes          int       // of those
	sent, answered uint64
	loneEnd        uint64 // how far into the bytes sent the latest publish ends that found no other unanswered
	confirmed      uint64 // bytes that the service is known to have read
}

// goodbye is the service's last word, which tells that it never handled what it has not answered.
type goodbye struct{ error }

// serve returns why the connection ended.
func (c *Conn) serve(ctx context.Context, l *link) error {
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = l.conn.Close() })
	writer.Go(func() { l.write(ctx) })
	for {
		kind, payload, err := l.frames.Next(wire.MaxPayload)
		if err == nil {
			c.mu.Lock()
			err = c.receive(l, kind, payload)
			// A publisher that waits for the window then finds room for many, and not for one at a time.
			for run := l.frames.Run(wire.Accepted, 0); len(run) > 0 && err == nil; run = run[wire.HeaderSize:] {
				err = c.settleOldest(l, wire.Accepted, &wire.Payload{})
			}
			c.mu.Unlock()
		}
		if errors.Is(err, io.EOF) {
			return errors.New("the other side hung up")
		} else if err != nil {
			return err
		}
	}
}

// write leaves it to the reader to report a failure, after the frames that came before it.
func (l *link) write(ctx context.Context) {
	pings := time.NewTicker(l.interval)
	defer pings.Stop()
	for {
		select {
		case <-l.out.Ready():
		case <-pings.C:
			l.out.Send(wire.Ping, nil)
		case <-ctx.Done():
			return
		}
		l.writing.Lock()
		if l.writeAndUnlock(l.out.Take()) != nil {
			return
		}
	}
}

func (l *link) writeAndUnlock(taken *wire.Buffer) (err error) {
	defer l.writing.Unlock()
	if taken != nil {
		_, err = l.conn.Write(taken.Bytes)
		taken.Release()
	}
	return err
}

// receive needs the lock held.
func (c *Conn) receive(l *link, kind wire.Kind, payload []byte) (err error) {
	p := wire.Payload{Rest: payload}
	switch kind {
	case wire.Ping:
	case wire.Accepted, wire.Outcome:
		err = c.settleOldest(l, kind, &p)
	case wire.Notify:
		if s := c.subscriptions[p.Uint()]; s != nil {
			err = s.deliver(payload)
		}
	case wire.Answer:
		channel := p.Uint()
		c.answered(channel, answer{text: string(p.Rest)})
	case wire.End:
		if channel, reason := p.Uint(), p.Failure(); reason != nil {
			c.answered(channel, answer{err: reason})
		} else {
			err = wire.ErrMalformed
		}
	case wire.Goodbye:
		if err = wire.ErrMalformed; len(p.Rest) > 0 {
			if reason := p.Failure(); reason != nil {
				err = goodbye{reason}
			}
		}
	default:
		err = fmt.Errorf("a frame of kind %d is not one that a service sends in %s", kind, wire.Protocol)
	}
	if p.Err != nil {
		return p.Err
	}
	return err
}

// ErrUnanswered is in the error of a request that was sent, and whose connection ended before its answer came.
var ErrUnanswered = errors.New("the request may or may not have been carried out")

// drop fails all that was under way on a connection that has ended.
func (c *Conn) drop(l *link, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link, c.outage = nil, core.Errorf(core.CodeUnavailable, "lost the connection to %s: %w", c.target, cause)
	failure := core.Errorf(core.CodeUnavailable, "%s; %w", c.outage.Error(), ErrUnanswered)
	if farewell, ok := errors.AsType[goodbye](cause); ok && errors.Is(farewell.error, core.ErrClosed) {
		failure = farewell.error
	} else if c.ended != nil {
		failure = core.Errorf(core.CodeClosed, "the client was closed; %w", ErrUnanswered)
	}
	for len(l.unanswered) > 0 {
		l.settle(core.Result{}, failure)
	}
	for channel := range c.waiting {
		c.answered(channel, answer{err: failure})
	}
	for _, s := range c.subscriptions {
		if s.isMailbox {
			s.end(errLinkLost)
		}
	}
	c.announce()
}

package client

import (
	"context"
	"math"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// answer is what the service says first on a channel.
type answer struct {
	text string
	err  error
}

// Send has a protocol message handled, and returns the <protocol> element of the answers.
func (c *Conn) Send(ctx context.Context, message string) (*core.Element, error) {
	xml, err := c.request(ctx, func(l *link, channel uint64) { l.out.Send(wire.Message, []byte(message), channel) })
	if err != nil {
		return nil, err
	}
	return parser.Document("", []byte(xml), core.Limits{Depth: math.MaxInt16})
}

// request calls send, with the lock held, for a new channel, and waits for the answer.
func (c *Conn) request(ctx context.Context, send func(l *link, channel uint64)) (string, error) {
	c.mu.Lock()
	l, err := c.awaitLink(ctx)
	if err != nil {
		c.mu.Unlock()
		return "", err
	}
	c.channels++
	channel, answered := c.channels, make(chan answer, 1)
	c.waiting[channel] = answered
	send(l, channel)
	c.mu.Unlock()
	select {
	case a := <-answered:
		return a.text, a.err
	case <-ctx.Done():
		c.abandon(channel)
		return "", context.Cause(ctx)
	}
}

// abandon tells the service that the client has no more use for a channel.
func (c *Conn) abandon(channel uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, isWaiting := c.waiting[channel]
	s := c.subscriptions[channel]
	if c.link != nil && (isWaiting || s != nil) {
		c.link.out.Send(wire.Cancel, nil, channel)
	}
	if delete(c.waiting, channel); s != nil {
		s.end(core.ErrClosed)
	}
}

// answered takes an Answer or End frame. The caller holds the lock.
func (c *Conn) answered(channel uint64, a answer) {
	if s := c.subscriptions[channel]; s != nil {
		s.answered(a)
	}
	if waiter := c.waiting[channel]; waiter != nil {
		delete(c.waiting, channel)
		waiter <- a
	}
}

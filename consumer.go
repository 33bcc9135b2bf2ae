package espalier

import (
	"context"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// Consumer reads a [Mailbox] in order. What it does not acknowledge comes again to the next consumer. After a
// lost connection it goes on where it was, with neither a hole nor a repeat.
//
// One goroutine at a time may read it, and any may acknowledge, flush or close.
type Consumer struct {
	Subscription
	mailbox Mailbox
	life    context.Context
	end     context.CancelFunc

	mu      sync.Mutex
	next    *acknowledgement // is yet to be sent
	latest  *acknowledgement // is next, on its way, or done
	sending bool
}

// acknowledgement stands for all the calls of Ack that were made while the one before was on its way.
type acknowledgement struct {
	through core.Cursor
	done    chan struct{}
	err     error
}

func newConsumer(m Mailbox, reading source) *Consumer {
	c := &Consumer{Subscription: Subscription{source: reading}, mailbox: m}
	c.life, c.end = context.WithCancel(context.Background())
	m.client.consumers.Store(c, nil)
	return c
}

// Ack acknowledges all up to and including a cursor. It does not wait, and is cheap enough to call for each
// notification: only the latest cursor is sent, and sent again after a lost connection. [Consumer.Flush]
// tells when that is safe.
func (c *Consumer) Ack(through core.Cursor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &acknowledgement{done: make(chan struct{})}
		c.latest = c.next
	}
	if was := c.next.through; was.Epoch != through.Epoch || was.Position < through.Position {
		c.next.through = through
	}
	if !c.sending {
		c.sending = true
		go c.send()
	}
}

func (c *Consumer) send() {
	for a := c.takeNext(); a != nil; a = c.takeNext() {
		a.err = c.mailbox.client.broker.Insist(c.life, func() error { return c.mailbox.Ack(c.life, a.through) })
		close(a.done)
	}
}

func (c *Consumer) takeNext() (a *acknowledgement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a, c.next, c.sending = c.next, nil, c.next != nil
	return a
}

// Flush waits until what has been acknowledged is safe, or returns why it is not.
func (c *Consumer) Flush(ctx context.Context) error {
	c.mu.Lock()
	a := c.latest
	c.mu.Unlock()
	if a == nil {
		return nil
	}
	select {
	case <-a.done:
		return a.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close flushes, with the client's patience, and lets another consumer have the mailbox.
func (c *Consumer) Close() error {
	ctx, cancel := c.mailbox.client.patient()
	defer cancel()
	return c.close(ctx)
}

func (c *Consumer) close(ctx context.Context) error {
	defer c.source.Close()
	defer c.end()
	c.mailbox.client.consumers.Delete(c)
	return c.Flush(ctx)
}

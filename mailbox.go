package espalier

import (
	"context"
	"math"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// Mailbox is where notifications wait until they are acknowledged. Either one [Consumer] reads it in order,
// or a pool of workers leases from it. It is safe for concurrent use.
type Mailbox struct {
	client *Client
	path   string
}

// Mailbox returns the mailbox at a path such as "queues/orders". It does not ask whether there is one.
func (c *Client) Mailbox(path string) Mailbox { return Mailbox{c, path} }

// Named returns the mailbox of a named subscription.
func (c *Client) Named(name string) Mailbox { return c.Mailbox(inbox.Subscriptions + "/" + name) }

// Queue returns the mailbox of a queue, which may be one of dead letters.
func (c *Client) Queue(name string) Mailbox { return c.Mailbox(inbox.Queues + "/" + name) }

// Consume begins with the oldest notification that is not acknowledged. A second consumer is refused with
// [core.CodeConflict]. The context bounds only the opening.
func (m Mailbox) Consume(ctx context.Context) (*Consumer, error) {
	return m.ConsumeAfter(ctx, core.Cursor{})
}

// ConsumeAfter is Consume for a reader that has had all up to a cursor. If the mailbox does not know the
// cursor, the reader gets a gap notice and then all that is not acknowledged.
func (m Mailbox) ConsumeAfter(ctx context.Context, after core.Cursor) (*Consumer, error) {
	reading, err := m.client.broker.read(ctx, m.path, after)
	if err != nil {
		return nil, err
	}
	return newConsumer(m, reading), nil
}

// Ack acknowledges all up to and including a cursor, and returns once that is safe. An old cursor is
// harmless, and an unknown one is an error.
func (m Mailbox) Ack(ctx context.Context, through core.Cursor) error {
	return m.do(ctx, inbox.Request{Op: inbox.Ack, Cursors: []core.Cursor{through}})
}

// Lease waits for notifications that no other worker has, and returns no more than most. They are hidden
// from the others until they are settled or rejected, or the lease ends. This gives up order.
func (m Mailbox) Lease(ctx context.Context, most int, lease time.Duration) ([]core.Notification, error) {
	return m.client.broker.Do(ctx, inbox.Request{Op: inbox.Lease, Path: m.path, Most: most, Duration: lease, Wait: math.MaxInt64})
}

// Settle acknowledges just the notifications that have these cursors, and returns once that is safe.
func (m Mailbox) Settle(ctx context.Context, cursors ...core.Cursor) error {
	return m.do(ctx, inbox.Request{Op: inbox.Settle, Cursors: cursors})
}

// Reject says that notifications could not be dealt with. They may be leased again after the pause, unless
// they have failed maxDeliveries times: then they move to the dead-letter queue, with the reason.
func (m Mailbox) Reject(ctx context.Context, reason string, pause time.Duration, cursors ...core.Cursor) error {
	return m.do(ctx, inbox.Request{Op: inbox.Reject, Cursors: cursors, Reason: reason, Duration: pause})
}

func (m Mailbox) do(ctx context.Context, r inbox.Request) error {
	r.Path = m.path
	_, err := m.client.broker.Do(ctx, r)
	return err
}

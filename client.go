package espalier

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// Client publishes to a broker and subscribes to it. It is safe for concurrent use. Its errors have a
// [core.Code], which [core.CodeOf] returns.
type Client struct {
	broker    broker
	patience  time.Duration
	submitted tally
	report    client.Report // submitted.add, bound once
	consumers sync.Map      // the open ones are its keys
}

// broker is embedded or remote. Its methods are as those of [client.Conn].
type broker interface {
	Publish(ctx context.Context, events ...*core.Event) (core.Result, error)
	Submit(ctx context.Context, events []*core.Event, report client.Report) error
	Settle(ctx context.Context) error
	Send(ctx context.Context, message string) (*core.Element, error)
	Do(ctx context.Context, r inbox.Request) ([]core.Notification, error)
	Insist(ctx context.Context, request func() error) error
	read(ctx context.Context, path string, after core.Cursor) (source, error)
	subscribe(ctx context.Context, document string) (source, error)
	close(ctx context.Context) error
}

func newClient(b broker, patience time.Duration) *Client {
	c := &Client{broker: b, patience: patience}
	c.report = c.submitted.add
	return c
}

// Publish returns once the events are matched and safe. If any is invalid or refused, none is published; of
// several, a [*core.EventError] says which. An embedded broker takes the events over, so the caller must not
// use them again; a dialled client is done with them when it returns.
func (c *Client) Publish(ctx context.Context, events ...*core.Event) (core.Result, error) {
	return c.broker.Publish(ctx, events...)
}

// Submit is Publish without the wait for the outcome, which [Client.Flush] reports. It waits only while too
// much is under way. Once an earlier Submit is known to have failed, it takes nothing and returns that failure,
// until Flush has been called.
func (c *Client) Submit(ctx context.Context, events ...*core.Event) error {
	if err := c.submitted.failure(); err != nil {
		return err
	}
	return c.broker.Submit(ctx, events, c.report)
}

// Flush waits for all that was submitted, and returns the sum of the results since the last Flush. If a Submit
// failed, the error is a [*core.EventError] about the first that did. Its Index counts all the events since the
// last Flush, and is that of the event at fault, or else of the first that this Submit did not publish.
// Later ones that were under way by then may have been published; the result counts them.
func (c *Client) Flush(ctx context.Context) (core.Result, error) {
	if err := c.broker.Settle(ctx); err != nil {
		return core.Result{}, err
	}
	return c.submitted.take()
}

// Subscribe takes a subscription in XML, and returns once it is in force. The context bounds only that wait.
func (c *Client) Subscribe(ctx context.Context, document string) (*Subscription, error) {
	s, err := c.broker.subscribe(ctx, document)
	if err != nil {
		return nil, err
	}
	return &Subscription{source: s}, nil
}

// Send takes a protocol message in XML, and returns the <protocol> element that holds the answers.
func (c *Client) Send(ctx context.Context, message string) (*core.Element, error) {
	return c.broker.Send(ctx, message)
}

// patient returns a context for closing.
func (c *Client) patient() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), c.patience,
		core.Errorf(core.CodeUnavailable, "gave up after %s on what was still under way", c.patience))
}

// Close flushes, closes the client's subscriptions and consumers, and lets go of the broker.
func (c *Client) Close() error {
	ctx, cancel := c.patient()
	defer cancel()
	_, err := c.Flush(ctx)
	for consumer := range c.consumers.Range {
		err = errors.Join(err, consumer.(*Consumer).close(ctx))
	}
	return errors.Join(err, c.broker.close(ctx))
}

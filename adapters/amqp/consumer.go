package amqp

import (
	"context"
	"errors"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/espalier-pubsub/espalier/adapters/link"
)

// mostWaiting is how many messages the broker may send ahead of their acknowledgements. The rest wait in the queue.
const mostWaiting = 1024

// consumer reads one queue, which a binding for each filter feeds with one copy of a message.
type consumer struct {
	settings
	host       link.Host
	connection *amqp091.Connection
	queue      string
	binder     *amqp091.Channel // apart from the one that reads, because a refusal closes it
}

func (c *consumer) prepare(connection *amqp091.Connection) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	kept := c.Session != ""
	queue, err := channel.QueueDeclare(c.Session, kept, !kept, !kept, false, nil)
	if err == nil {
		c.queue, err = queue.Name, channel.Qos(mostWaiting, 0, false)
	}
	if err != nil {
		return err
	}
	// Alone, since a second reader of the queue would take half of its messages.
	deliveries, err := channel.Consume(c.queue, "", false, true, false, false, nil)
	if err != nil {
		return err
	}
	waiting := make(chan amqp091.Delivery, mostWaiting) // the client's own channel does not show how many wait
	go func() {
		defer close(waiting)
		for d := range deliveries {
			waiting <- d
		}
	}()
	go c.deliver(waiting)
	return nil
}

func (c *consumer) deliver(waiting <-chan amqp091.Delivery) {
	var messages []link.Message
	for batch := range link.Batches(nil, waiting) {
		messages = messages[:0]
		for _, d := range batch {
			mark, _ := d.Headers[link.MarkHeader].(string)
			messages = append(messages, link.Message{Topic: d.RoutingKey, Payload: d.Body, ContentType: d.ContentType, Mark: mark})
		}
		// After a failure the rest are read unacknowledged, until the link has closed the connection.
		if err := c.host.Deliver(messages); err == nil {
			if err := batch[len(batch)-1].Ack(true); err != nil {
				c.host.Fail(err)
			}
		}
	}
	c.host.Fail(errors.New("the broker stopped sending, as it does when it shuts down or the queue is deleted"))
}

func (c *consumer) bind(change func() error) (err error) {
	if c.binder == nil || c.binder.IsClosed() {
		if c.binder, err = c.connection.Channel(); err != nil {
			return err
		}
	}
	err = change()
	if refusal := refusalOf(err); refusal != nil {
		c.binder = nil
		return refusal
	}
	return err
}

func (c *consumer) Subscribe(_ context.Context, filter string) error {
	if err := checkKey(filter); err != nil {
		return err
	}
	return c.bind(func() error { return c.binder.QueueBind(c.queue, filter, c.exchange, false, nil) })
}

func (c *consumer) Unsubscribe(_ context.Context, filter string) error {
	return c.bind(func() error { return c.binder.QueueUnbind(c.queue, filter, c.exchange, nil) })
}

package amqp

import (
	"context"
	"errors"
	"sync"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/espalier-pubsub/espalier/adapters/link"
)

// publisher sends persistent messages, and waits for the broker to confirm them.
type publisher struct {
	exchange   string
	connection *amqp091.Connection

	mu      sync.Mutex // a refusal names no message, so only one batch is under way
	channel *amqp091.Channel
	closed  chan *amqp091.Error
}

func (p *publisher) prepare(connection *amqp091.Connection) (err error) {
	if p.channel, err = connection.Channel(); err != nil {
		return err
	}
	p.closed = p.channel.NotifyClose(make(chan *amqp091.Error, 1))
	if err := p.channel.ExchangeDeclarePassive(p.exchange, amqp091.ExchangeTopic, true, false, false, false, nil); err != nil {
		return err
	}
	return p.channel.Confirm(false)
}

func (p *publisher) Send(ctx context.Context, messages []link.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The broker refuses a message by closing the channel. Those that it had not confirmed then go one at a time.
	for count := len(messages); len(messages) > 0; {
		confirmed, err := p.publish(ctx, messages[:min(count, len(messages))])
		if messages = messages[confirmed:]; err == nil {
			continue
		}
		refusal := refusalOf(err)
		if refusal == nil {
			return err
		}
		if err := p.prepare(p.connection); err != nil {
			return err
		}
		if count == 1 {
			messages[0].Refused, messages = refusal, messages[1:]
		}
		count = 1
	}
	return nil
}

// publish returns how many of the first messages are confirmed or refused.
func (p *publisher) publish(ctx context.Context, messages []link.Message) (confirmed int, err error) {
	var confirmations []*amqp091.DeferredConfirmation
	for i := range messages {
		m := &messages[i]
		var confirmation *amqp091.DeferredConfirmation
		if m.Refused = checkKey(m.Topic); m.Refused == nil {
			if confirmation, err = p.channel.PublishWithDeferredConfirm(p.exchange, m.Topic, false, false, publishingOf(m)); err != nil {
				break
			}
		}
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		if confirmation != nil {
			taken, waitErr := confirmation.WaitContext(ctx)
			if waitErr != nil {
				return confirmed, waitErr
			}
			if !taken {
				err = errors.New("the broker did not take a message, as when a queue is full")
				break
			}
		}
		confirmed++
	}
	if err != nil && p.channel.IsClosed() {
		err = reasonOf(p.closed)
	}
	return confirmed, err
}

func publishingOf(m *link.Message) amqp091.Publishing {
	publishing := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Headers: amqp091.Table{link.MarkHeader: m.Mark}, Body: m.Payload}
	if len(m.ContentType) <= longestName {
		publishing.ContentType = m.ContentType
	}
	return publishing
}

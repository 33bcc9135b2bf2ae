package nats

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

const (
	// mostWaiting is how many messages may wait to be delivered. NATS core cannot slow a publisher down.
	mostWaiting = 1 << 16
	// longestSubject leaves room in the server's default control line of 4096 bytes, past which it hangs up.
	longestSubject    = 4000
	contentTypeHeader = "Content-Type"
)

type conn struct {
	nc      *natsgo.Conn
	host    link.Host
	timeout time.Duration
	// group is a queue group of this connection alone, in which a message that passes several filters is sent once.
	group   string
	waiting chan *natsgo.Msg // shared by the subscriptions, which keeps the server's order
	closed  chan struct{}

	subscribing   sync.Mutex
	subscriptions map[string]*natsgo.Subscription
	leaving       map[string]*time.Timer // of the subscriptions that are no longer wanted
	subscribed    time.Time              // when one was last wanted

	mu       sync.Mutex
	watchers map[*[]string]bool // each gathers the server's complaints during one exchange
	handled  error              // the client's latest error that onError has had
	progress chan struct{}      // closed when that changes
}

func newConn(host link.Host, timeout time.Duration) *conn {
	return &conn{
		host: host, timeout: timeout, group: "espalier-" + rand.Text(), subscriptions: map[string]*natsgo.Subscription{},
		waiting: make(chan *natsgo.Msg, mostWaiting), closed: make(chan struct{}),
		leaving: map[string]*time.Timer{}, watchers: map[*[]string]bool{}, progress: make(chan struct{}),
	}
}

func (c *conn) deliver() {
	var messages []link.Message
	for batch := range link.Batches(c.closed, c.waiting) {
		messages = messages[:0]
		for _, m := range batch {
			messages = append(messages, link.Message{
				Topic: m.Subject, Payload: m.Data, ContentType: m.Header.Get(contentTypeHeader), Mark: m.Header.Get(link.MarkHeader),
			})
		}
		if c.host.Deliver(messages) != nil {
			return
		}
	}
}

const deniedSubscription = "Subscription to "

func (c *conn) onError(_ *natsgo.Conn, _ *natsgo.Subscription, err error) {
	c.mu.Lock()
	watched := len(c.watchers) > 0
	for complaints := range c.watchers {
		*complaints = append(*complaints, err.Error())
	}
	close(c.progress)
	c.handled, c.progress = err, make(chan struct{})
	c.mu.Unlock()
	switch {
	case errors.Is(err, natsgo.ErrSlowConsumer):
		c.host.Missed(core.UnknownCount, fmt.Sprintf("more than %d messages from NATS were waiting", mostWaiting))
	case !watched && strings.Contains(err.Error(), deniedSubscription):
		c.host.Fail(err) // the server has reloaded its permissions, and taken a subscription away
	}
}

// exchange writes, waits for the answer to a ping, and returns the errors that the server sent before that.
// They name no request, and reach onError on another goroutine.
func (c *conn) exchange(ctx context.Context, write func() error) (_ []string, err error) {
	var complaints []string
	c.mu.Lock()
	c.watchers[&complaints] = true
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if err = write(); err == nil {
		err = c.nc.FlushWithContext(ctx)
	}
	for {
		latest := c.nc.LastError()
		c.mu.Lock()
		progress := c.progress
		if err != nil || errors.Is(c.handled, latest) {
			delete(c.watchers, &complaints)
			c.mu.Unlock()
			return complaints, err
		}
		c.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
}

func mentions(complaints []string, text string) bool {
	return slices.ContainsFunc(complaints, func(complaint string) bool { return strings.Contains(complaint, text) })
}

func checkSubject(subject string) error {
	if len(subject) > longestSubject {
		return link.Refusal("the subject has %d bytes, and NATS takes %d", len(subject), longestSubject)
	}
	return nil
}

func (c *conn) Subscribe(ctx context.Context, filter string) error {
	if err := checkSubject(filter); err != nil {
		return err
	}
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	defer func() { c.subscribed = time.Now() }()
	if timer := c.leaving[filter]; timer != nil {
		timer.Stop()
		delete(c.leaving, filter)
		return nil
	}
	var subscription *natsgo.Subscription
	complaints, err := c.exchange(ctx, func() (err error) {
		subscription, err = c.nc.ChanQueueSubscribe(filter, c.group, c.waiting)
		return err
	})
	switch {
	case err != nil:
		return err
	case mentions(complaints, deniedSubscription+strconv.Quote(filter)):
		err = link.Refusal("the NATS server does not permit this subscription")
	case mentions(complaints, natsgo.ErrMaxSubscriptionsExceeded.Error()):
		err = link.Refusal("the NATS server takes no more subscriptions")
	default:
		c.subscriptions[filter] = subscription
		return nil
	}
	return errors.Join(err, subscription.Unsubscribe())
}

// Unsubscribe leaves a filter in place for a while after another was added. The server finds a message's
// subscriptions before it sends to them, and loses the message if the one that it found has gone meanwhile.
func (c *conn) Unsubscribe(_ context.Context, filter string) error {
	const overlap = 500 * time.Millisecond
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(c.subscribed.Add(overlap)), func() {
		c.subscribing.Lock()
		defer c.subscribing.Unlock()
		if c.leaving[filter] == timer {
			_ = c.subscriptions[filter].Drain() // keeps what is on its way; fails only if the connection has
			delete(c.leaving, filter)
			delete(c.subscriptions, filter)
		}
	})
	c.leaving[filter] = timer
	return nil
}

func (c *conn) Send(ctx context.Context, messages []link.Message) error {
	complaints, err := c.exchange(ctx, func() error {
		for i := range messages {
			if err := c.publish(&messages[i]); err != nil {
				return err
			}
		}
		return nil
	})
	for i := 0; i < len(messages) && len(complaints) > 0; i++ {
		if mentions(complaints, "Publish to "+strconv.Quote(messages[i].Topic)) {
			messages[i].Refused = link.Refusal("the NATS server does not permit publishing to %s", core.Quote(messages[i].Topic))
		}
	}
	return err
}

func (c *conn) publish(m *link.Message) error {
	if m.Refused = checkSubject(m.Topic); m.Refused != nil {
		return nil
	}
	header := natsgo.Header{link.MarkHeader: {m.Mark}}
	if m.ContentType != "" {
		header.Set(contentTypeHeader, m.ContentType)
	}
	err := c.nc.PublishMsg(&natsgo.Msg{Subject: m.Topic, Header: header, Data: m.Payload})
	if errors.Is(err, natsgo.ErrMaxPayload) {
		m.Refused, err = core.Errorf(core.CodeTooLarge, "a payload of %d bytes, with its headers, is past the NATS server's max_payload of %d", len(m.Payload), c.nc.MaxPayload()), nil
	}
	return err
}

func (c *conn) CarriesMarks() bool { return true }

func (c *conn) Close() {
	close(c.closed)
	c.nc.Close()
}

package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// connection is one [Conn] with what has been said over it, and that Conn's [Host].
type connection struct {
	link    *link
	ctx     context.Context
	fail    context.CancelCauseFunc
	dialled chan struct{} // closed once conn and marks are set
	conn    Conn
	marks   bool

	tuning  sync.Mutex
	filters map[string]bool // that the broker has

	delivering sync.Mutex
	payloads   parser.Payloads
	events     []*core.Event
	parcels    []core.Parcel
}

func (c *connection) close() {
	c.fail(errors.New("the connection was closed"))
	c.conn.Close()
	c.delivering.Lock() // so that nothing of this connection comes after the gap notice, or after the next one's messages
	defer c.delivering.Unlock()
	c.events, c.parcels = nil, nil
}

func isRefusal(err error) bool { return core.CodeOf(err) == core.CodeDenied }

// exchange fails the connection unless the broker answers in time. Closing it also ends a write that is stuck.
func (c *connection) exchange(ask func(ctx context.Context) error) error {
	defer time.AfterFunc(c.link.endpoint.Timeout, func() { c.fail(c.link.silence()) }).Stop()
	err := ask(c.ctx)
	if err == nil || isRefusal(err) {
		return err
	}
	c.fail(err)
	return context.Cause(c.ctx)
}

// tune gives the broker the filters that are wanted, and only then takes the others away.
func (c *connection) tune() error {
	c.tuning.Lock()
	defer c.tuning.Unlock()
	stale := maps.Clone(c.filters)
	for _, filter := range c.link.role.filters() {
		if delete(stale, filter); c.filters[filter] {
			continue
		}
		if err := c.exchange(func(ctx context.Context) error { return c.conn.Subscribe(ctx, filter) }); err != nil {
			return fmt.Errorf("the filter %s: %w", core.Quote(filter), err)
		}
		c.filters[filter] = true
	}
	for _, filter := range slices.Sorted(maps.Keys(stale)) {
		if err := c.exchange(func(ctx context.Context) error { return c.conn.Unsubscribe(ctx, filter) }); err != nil {
			return fmt.Errorf("the filter %s: %w", core.Quote(filter), err)
		}
		delete(c.filters, filter)
	}
	c.link.counts.filters.Store(int64(len(c.filters)))
	return nil
}

// publish is send for a dispatcher. An upstream service may hold a publisher back for any length of time.
func (c *connection) publish(ctx context.Context, messages []Message) error {
	if !c.link.driver.Upstream {
		return c.send(messages)
	}
	err := c.conn.Send(ctx, messages)
	if err == nil && messages[0].Refused == nil {
		c.link.counts.sent.add(len(messages))
	}
	return err
}

// send returns once the broker has confirmed each message that is not Refused.
func (c *connection) send(messages []Message) error {
	const mostBytes = 1 << 20 // in one exchange, which must fit in the timeout
	for i := range messages {
		if m, most := &messages[i], c.link.maxPayload; most > 0 && len(m.Payload) > most {
			m.Refused = core.Errorf(core.CodeTooLarge, "a payload of %d bytes is past the link's maxPayload of %s", len(m.Payload), core.FormatSize(most))
		}
	}
	for len(messages) > 0 {
		count, bytes := 0, 0
		for ; count < min(len(messages), mostInBatch) && bytes < mostBytes && messages[count].Refused == nil; count++ {
			bytes += len(messages[count].Payload)
		}
		if count > 0 {
			if err := c.sendTogether(messages[:count]); err != nil {
				return err
			}
		}
		messages = messages[max(count, 1):]
	}
	return nil
}

func (c *connection) sendTogether(messages []Message) error {
	l := c.link
	echoed := !c.marks && l.endpoint.Receives
	for i := 0; echoed && i < len(messages); i++ {
		l.awaited.add(&messages[i], 1)
	}
	if err := c.exchange(func(ctx context.Context) error { return c.conn.Send(ctx, messages) }); err != nil {
		c.fail(err)
		return err
	}
	for i := range messages {
		if messages[i].Refused == nil {
			l.counts.sent.add(1)
		} else if echoed {
			l.awaited.add(&messages[i], -1)
		}
	}
	return nil
}

// Fail implements [Host].
func (c *connection) Fail(err error) {
	if err == nil {
		err = errors.New("the broker closed it")
	}
	c.fail(fmt.Errorf("the connection was lost: %w", err))
}

// Missed implements [Host]. Subscribers get no count, since it is not known which messages they would have selected.
func (c *connection) Missed(count int64, reason string) {
	l := c.link
	l.counts.missed.add(int(max(count, 1)))
	l.complain("messages from the other broker were missed", errors.New(reason))
	l.reportLoss("dropped messages ("+reason+")", l.role.feeds)
}

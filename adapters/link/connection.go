package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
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
	timeout := c.link.endpoint.Timeout
	defer time.AfterFunc(timeout, func() { c.fail(fmt.Errorf("the broker did not answer within the timeout of %s", timeout)) }).Stop()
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
	if count > 0 {
		l.counts.missed.add(int(count))
	}
	l.complain("messages from the other broker were missed", errors.New(reason))
	reason = fmt.Sprintf("the %s %s missed messages: %s", l.kind, core.Quote(l.name), reason)
	l.update(func(tx *core.Tx) { tx.BeginOutage(reason, l.role.feeds).End(tx) })
}

// Deliver implements [Host].
func (c *connection) Deliver(messages []Message) error {
	select {
	case <-c.dialled:
	case <-c.ctx.Done():
	}
	c.delivering.Lock()
	defer c.delivering.Unlock()
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	l := c.link
	r := reading{connection: c, ownMark: l.broker.Node() + "/", formats: l.broker.Formats()}
	r.input = core.Input{Limits: l.broker.Limits(), Warn: func(_ core.Position, guess string) { l.log.Debug("a payload is doubtful", "guess", guess) }}
	for i := range messages {
		if err := r.read(&messages[i]); err != nil {
			l.refuse(fmt.Errorf("on %s: %w", core.Quote(messages[i].Topic), err))
		}
	}
	l.counts.received.add(len(messages))
	var err error
	if len(c.parcels) > 0 {
		err = l.role.admit(c.ctx, c.parcels)
	}
	clear(c.parcels)
	clear(c.events)
	if c.parcels = c.parcels[:0]; err != nil {
		c.fail(err)
	}
	return err
}

// reading turns one batch of messages into parcels.
type reading struct {
	*connection
	ownMark string
	input   core.Input
	formats []core.Format

	mapped        bool // messages come in runs on one topic
	remote, local string
}

func (r *reading) read(m *Message) (err error) {
	l := r.link
	switch {
	case m.Refused != nil:
		return m.Refused
	case m.Retained && !l.endpoint.Retained:
		l.counts.skipped.add(1)
		return nil
	case strings.HasPrefix(m.Mark, r.ownMark), !r.marks && !m.Retained && l.awaited.add(m, -1):
		l.counts.echoes.add(1)
		return nil
	case len(m.Mark) > longestMark:
		m.Mark = ""
	}
	remote := m.Topic
	if m.Event != nil {
		remote, r.events = m.Event.Topic, append(r.events[:0], m.Event)
	} else if r.events, err = readPayload(r.events[:0], m, r.input, r.formats); err != nil {
		return err
	}
	if !r.mapped || remote != r.remote {
		if r.local, r.mapped = l.role.topicOf(remote); !r.mapped {
			return errors.New("the link did not ask for that topic")
		}
		r.remote = remote
	}
	for i, e := range r.events {
		r.add(m, i, e)
	}
	return nil
}

func (r *reading) add(m *Message, index int, e *core.Event) {
	l, bridged := r.link, strings.HasPrefix(m.Mark, bridgeMark)
	if bridged && index == 0 {
		identify(e, m.Mark)
	}
	if (bridged || !r.marks && l.kind == kindBridge) && !l.links.crossings.enter(e, l.name, bridged) {
		l.counts.echoes.add(1)
		return
	}
	// The broker's permissions and filters went by its own topic, so a payload can choose no more than the spelling.
	if e.Topic == "" || r.local == "" || core.TopicKey(e.Topic) != core.TopicKey(r.local) {
		e.Topic = r.local
	}
	if m.Retained {
		e = e.With(retainedAttribute, core.BoolValue(true))
	}
	parcel := core.Parcel{Event: e}
	if !bridged && !m.Retained {
		if parcel.Token = m.Mark; m.Mark != "" && index > 0 {
			parcel.Token += "#" + strconv.Itoa(index)
		}
	}
	r.parcels = append(r.parcels, parcel)
}

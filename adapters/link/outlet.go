package link

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// outlet is the way out over a bridge. Events wait in a mailbox until the other broker has confirmed them.
type outlet struct {
	*bridge
	format    string
	attempts  int // how often a lone item may fail; 0 for ever
	mailboxes *mailbox.Registry
	options   mailbox.Options
	feed      *standing
	counted   int64 // how much of the loss that waits in the mailbox is in the metrics; forward's own
}

func newOutlet(s *core.Setup, b *bridge) (*outlet, error) {
	out := &outlet{bridge: b, format: s.String("format")}
	out.options = mailbox.Options{Volatile: s.Bool("volatile"), MaxBytes: int64(s.Int("maxBytes")), MaxAge: s.Duration("maxAge")}
	if s.Has("deadLetter") {
		out.options.MaxDeliveries, out.options.DeadLetter = 1, "queue/"+s.String("deadLetter")
		out.attempts = s.Int("maxDeliveries")
	}
	var found bool
	if out.mailboxes, found = core.Find[*mailbox.Registry](s); !found {
		return nil, s.Element().Position.Errorf(core.CodeMissingNeed, `a bridge that sends needs the service "mailbox", which the configuration does not select`)
	}
	if err := out.options.Check(out.mailboxName()); err != nil {
		return nil, s.Element().Position.Locate(err)
	}
	root := b.filter
	if root == nil {
		root = core.NewElement("subscription").Add(&core.Element{Name: "filter", Position: s.Element().Position})
	}
	out.feed = b.newStanding(s, core.Source{
		Name: b.subscriptionName("out"), Root: root, Sink: out.keep,
		Within: []core.Condition{{Holds: out.carries, Constraints: b.constraints()}},
	})
	b.waiting = out.count
	return out, nil
}

func (out *outlet) mailboxName() string { return "bridge/" + out.name }

func (out *outlet) count() int64 {
	if box := out.mailboxes.Box(out.mailboxName()); box != nil {
		return box.Stats().Count
	}
	return 0
}

// carries leaves out what has no place in the bridge's mapping, and what it would take back to where it came from.
func (out *outlet) carries(e *core.Event) bool {
	rest, ok := below(out.mapping.local, e.Topic)
	if ok && out.mapping.Topics != nil {
		_, ok = out.mapping.toRemote(rest)
	}
	cameBy := e.Origin().Link
	if !ok || cameBy == "" || cameBy == out.name {
		return ok && cameBy == ""
	}
	other := out.links.named(cameBy)
	return other == nil || other.place != out.place || other.role.remoteTopicOf(e.Topic) != out.remoteTopicOf(e.Topic)
}

func (out *outlet) keep(tx *core.Tx, n core.Notification) {
	if n.Gap != 0 {
		out.lose(n.Gap, "events may not have reached the bridge", errors.New(n.Reason))
		return
	}
	box, err := out.mailboxes.Open(tx, out.mailboxName(), out.options)
	if err == nil {
		err = box.Append(tx, n)
	}
	if err != nil {
		tx.Prepare(func() error { return err }) // so that the publisher is told
	}
}

func (out *outlet) open(ctx context.Context) error { return out.feed.subscribe(ctx) }

// keepSubscribed renews the subscription when it has overrun its budget, or has been closed by hand.
func (out *outlet) keepSubscribed() {
	for backoff := out.backoff; ; {
		select {
		case <-out.feed.subscription.Done():
		case <-out.ctx.Done():
			return
		}
		if out.broker.Subscription(out.feed.source.Name) != nil {
			return // it is that of a bridge which is taking this one's place
		}
		err := out.feed.subscribe(out.ctx)
		if errors.Is(err, core.ErrClosed) {
			return
		}
		out.lose(core.UnknownCount, "the bridge's subscription ended, so events may not have gone out", err)
		if err != nil && !backoff.Wait(out.ctx, out.broker.Clock()) {
			return
		}
	}
}

func (out *outlet) forward() {
	for backoff := out.backoff; ; {
		err := out.drain()
		if out.ctx.Err() == nil && !errors.Is(err, core.ErrClosed) {
			out.complain("the bridge cannot read its mailbox", err)
		}
		if !backoff.Wait(out.ctx, out.broker.Clock()) {
			break
		}
	}
	if waiting := out.count(); waiting > 0 {
		out.log.Warn("the bridge stops with notifications in its mailbox", "mailbox", out.mailboxName(), "waiting", waiting)
	}
}

// drain sends what the mailbox holds until that fails or the bridge stops.
func (out *outlet) drain() error {
	var box *mailbox.Box
	if err := out.broker.Update(out.ctx, func(tx *core.Tx) (err error) {
		box, err = out.mailboxes.Open(tx, out.mailboxName(), out.options)
		return err
	}); err != nil {
		return err
	}
	reader, err := box.Read(core.Cursor{})
	if err != nil {
		return err
	}
	defer reader.Close()
	// After a failure items go one at a time, so that one which the broker will not have is known from the others.
	for singly, failures := 0, 0; ; {
		c, err := out.awaitConnection(box)
		if err != nil {
			return err
		}
		most := mostInBatch
		if singly > 0 {
			most, singly = 1, singly-1
		}
		items, err := reader.Receive(out.ctx, most)
		if err != nil {
			return err
		}
		if c.ctx.Err() != nil { // it was lost while there was nothing to send
			reader.Rewind()
			continue
		}
		messages, owners := out.messagesOf(items)
		if err := c.send(messages); err != nil {
			if len(items) == 1 {
				failures++
			}
			if out.attempts == 0 || failures < out.attempts || out.ctx.Err() != nil {
				reader.Rewind()
				singly += len(items)
				continue
			}
			for i := range messages {
				messages[i].Refused = fmt.Errorf("sending it failed %d times: %w", failures, err)
			}
		}
		failures = 0
		if err := out.settle(box, items, messages, owners); err != nil {
			return err
		}
	}
}

// awaitConnection wakes at each attempt to connect, and so reports what the mailbox drops while the outage lasts.
func (out *outlet) awaitConnection(box *mailbox.Box) (*connection, error) {
	for {
		c, changed := out.connection()
		if c != nil && c.tune() == nil { // an echo that is awaited must come, so the filter goes first
			return c, nil
		}
		out.countDropped(box.Stats().Lost, "the mailbox is past its maxBytes or maxAge")
		select {
		case <-changed:
		case <-out.ctx.Done():
			return nil, out.ctx.Err()
		}
	}
}

// messagesOf returns a message for each event, and for each message the cursor of its item.
func (out *outlet) messagesOf(items []mailbox.Item) (messages []Message, owners []core.Cursor) {
	var buffer []byte
	for _, item := range items {
		for _, e := range item.Events {
			out.links.crossings.leave(e)
			var m Message
			m, buffer = out.messageOf(e, buffer)
			messages, owners = append(messages, m), append(owners, item.Cursor)
		}
	}
	return messages, owners
}

// messageOf sends an event that an operator derived, and that so has no topic, to the start of the remote filter.
func (out *outlet) messageOf(e *core.Event, buffer []byte) (Message, []byte) {
	m := Message{Mark: markOf(e)}
	rest, _ := below(out.mapping.local, e.Topic)
	if out.mapping.Topics == nil {
		m.Event = withTopic(e, topicOf(rest))
		return m, buffer
	}
	var fits bool
	if m.Topic, fits = out.mapping.toRemote(rest); !fits {
		m.Refused = fmt.Errorf("its topic %s has no place in the filter %s", core.Quote(e.Topic), core.Quote(out.remote))
		return m, buffer
	}
	format := out.format
	if format == formatAuto && cameRaw(e, out.broker.Limits()) {
		format = formatRaw
	}
	if out.mapping.fixed == len(out.mapping.remote) {
		rest = nil
	}
	theirs := topicOf(slices.Concat(out.mapping.unescapeAll(out.mapping.remote[:out.mapping.fixed], 0), rest))
	buffer = writePayload(&m, withTopic(e, theirs), format, buffer)
	return m, buffer
}

func withTopic(e *core.Event, topic string) *core.Event {
	if core.TopicKey(e.Topic) != core.TopicKey(topic) {
		e = e.Derive()
		e.Topic = topic
	}
	return e
}

// settle acknowledges items that the broker has answered for. No protocol can pass a gap notice on, so those
// that the mailbox made are counted and logged.
func (out *outlet) settle(box *mailbox.Box, items []mailbox.Item, messages []Message, owners []core.Cursor) error {
	for _, item := range items {
		if item.Gap != 0 {
			out.countDropped(item.Gap, item.Reason)
			out.counted = 0
		}
	}
	for i, m := range messages {
		if m.Refused == nil {
			continue
		}
		out.lose(1, "an event cannot go out", fmt.Errorf("on %s: %w", core.Quote(m.Topic), m.Refused))
		if out.options.DeadLetter != "" {
			if err := box.Reject(out.ctx, m.Refused.Error(), 0, owners[i]); err != nil {
				return err
			}
		}
	}
	// What the broker has confirmed must not be sent again just because the bridge is stopping.
	return box.Ack(context.WithoutCancel(out.ctx), items[len(items)-1].Cursor)
}

// countDropped takes the size of the mailbox's gap, which grows until it is acknowledged.
func (out *outlet) countDropped(gap int64, reason string) {
	if gap == core.UnknownCount {
		gap = 1
	}
	if gap > out.counted {
		out.lose(gap-out.counted, "events were dropped before they could go out", errors.New(reason))
		out.counted = gap
	}
}

// lose counts and logs what will not go out. A loss of unknown size counts as one.
func (out *outlet) lose(count int64, what string, why error) {
	out.counts.unsent.add(int(max(count, 1)))
	out.complain(what, why)
}

package link

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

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
		err = l.role.admit(c.ctx, c.parcels, c.marks)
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
	case strings.HasPrefix(m.Mark, r.ownMark) && !l.driver.Upstream, !r.marks && !m.Retained && l.awaited.add(m, -1):
		l.counts.echoes.add(1)
		return nil
	case len(m.Mark) > longestMark:
		m.Mark = ""
	}
	remote := m.Topic
	if m.Event != nil {
		remote, r.events = m.Event.Topic, append(r.events[:0], m.Event)
	} else if r.events, err = readPayload(&r.payloads, r.events[:0], m, r.input, r.formats); err != nil {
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
	bridged := isBridgeMark(m.Mark)
	if bridged && index == 0 {
		identify(e, m.Mark)
	}
	// The broker's permissions and filters went by its own topic, so a payload can choose no more than the spelling.
	if e.Topic == "" || r.local == "" || core.TopicKey(e.Topic) != core.TopicKey(r.local) {
		e.Topic = r.local
	}
	if m.Retained {
		e = e.With(retainedAttribute, core.BoolValue(true))
	}
	parcel := core.Parcel{Event: e}
	if bridged || !m.Retained { // a replay is no copy of the message that it repeats
		if parcel.Token = m.Mark; m.Mark != "" && index > 0 {
			parcel.Token += "#" + strconv.Itoa(index)
		}
	}
	r.parcels = append(r.parcels, parcel)
}

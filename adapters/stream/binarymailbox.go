package stream

import (
	"context"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// Requests about mailboxes do not queue with the others, because an acknowledgement may be just what a
// waiting publish needs.

func (c *binaryConn) startReading(working context.Context, p *wire.Payload) error {
	channel, credit := p.Uint(), p.Int()
	path, after := p.Reading()
	if p.Err != nil || working.Err() != nil {
		return p.Err
	}
	f := c.feeds.open(channel)
	if f == nil {
		return channelInUse(channel)
	}
	f.channel = channel
	f.credit.Store(credit)
	refuse := func(err error) {
		c.feeds.stop(channel, f)
		c.refuse(channel, err)
	}
	c.errand(working, channel, refuse, func(ctx context.Context) error {
		reading, err := inbox.Read(ctx, c.session, path, after)
		if err == nil {
			c.replies.Send(wire.Answer, []byte(reading.ID()), channel)
			c.feeds.start(channel, f, inbox.NewFeed(reading))
		}
		return err
	})
	return nil
}

func (c *binaryConn) startErrand(working context.Context, p *wire.Payload) error {
	channel := p.Uint()
	if p.Err != nil || working.Err() != nil {
		return p.Err
	}
	request := p.Errand()
	if core.CodeOf(p.Err) == core.CodeSyntax {
		return p.Err
	}
	oversize := p.Err
	c.errand(working, channel, func(err error) { c.refuse(channel, err) }, func(ctx context.Context) error {
		if oversize != nil {
			return oversize
		}
		leased, err := inbox.Do(ctx, c.session, request)
		if err == nil {
			c.replies.Add(func(dst []byte) []byte { return wire.AppendNotifications(dst, wire.Answer, channel, "", leased) })
			c.replies.Wake()
		}
		return err
	})
	return nil
}

// errand starts work once the client has read enough of the earlier replies.
func (c *binaryConn) errand(working context.Context, channel uint64, refuse func(error), work func(context.Context) error) {
	if c.replies.AwaitRoom(working, wire.Window) != nil {
		return
	}
	err := c.errands.run(working, channel, func(ctx context.Context) {
		if err := work(ctx); err != nil {
			refuse(err)
		}
	})
	if err != nil {
		refuse(err)
	}
}

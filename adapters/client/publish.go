package client

import (
	"context"
	"errors"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
)

// Report is told what became of a publish of a number of events. It must not block or call the [Conn].
type Report func(events int, result core.Result, err error)

// publish is a Publish frame that is yet to be answered.
type publish struct {
	events, bytes int
	report        Report
}

// Publish returns once the service has the events safe. If ctx ends first, they may still be published.
func (c *Conn) Publish(ctx context.Context, events ...*core.Event) (core.Result, error) {
	type outcome struct {
		result core.Result
		err    error
	}
	settled := make(chan outcome, 1)
	err := c.Submit(ctx, events, func(_ int, result core.Result, err error) { settled <- outcome{result, err} })
	if err != nil {
		return core.Result{}, err
	}
	select {
	case o := <-settled:
		return o.result, o.err
	case <-ctx.Done():
		return core.Result{}, context.Cause(ctx)
	}
}

// Submit sends the events as one publish, waiting only while a full window of earlier ones is unanswered.
// Unless it returns an error, report is called once. Reports come in the order of the calls.
func (c *Conn) Submit(ctx context.Context, events []*core.Event, report Report) error {
	for i, e := range events {
		if e == nil {
			return &core.EventError{Index: i, Err: core.Errorf(core.CodeBadValue, "the event is nil")}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l, err := c.awaitLink(ctx)
	for ; err == nil && l.bytes >= wire.Window; l, err = c.awaitLink(ctx) {
		c.awaitChange(ctx, nil)
	}
	if err != nil {
		return err
	}
	bytes := l.out.Add(func(dst []byte) []byte { return appendPublish(dst, events) })
	if bytes == 0 {
		return core.Errorf(core.CodeTooLarge, "the events are over the protocol's limit of %s; send fewer at once", core.FormatSize(wire.MaxPayload))
	}
	lone := len(l.unanswered) == 0
	if lone {
		l.loneEnd = l.out.Total()
	}
	l.unanswered = append(l.unanswered, publish{len(events), bytes, report})
	l.bytes += bytes
	l.sent++
	// A lone publish has nothing to be batched with, and waking the writer would only delay it. So little is
	// under way that any socket has room for it, and the write cannot outlast ctx.
	const socketRoom = 4 << 10
	if !lone || l.loneEnd-l.confirmed > socketRoom || !l.writing.TryLock() {
		l.out.Wake()
		return nil
	}
	taken := l.out.Take()
	c.mu.Unlock()
	_ = l.writeAndUnlock(taken) // the reader reports a failure
	c.mu.Lock()
	return nil
}

// appendPublish appends nothing if the events do not fit a frame.
func appendPublish(dst []byte, events []*core.Event) []byte {
	dst, start := wire.Begin(dst, wire.Publish)
	for _, e := range events {
		if dst = wire.AppendEvent(dst, e); len(dst)-start > wire.MaxPayload {
			return dst[:start]
		}
	}
	return wire.Finish(dst, start)
}

// Settle returns once every earlier [Conn.Submit] has had its report, or ctx has ended.
func (c *Conn) Settle(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.link; l != nil {
		for sent := l.sent; l.answered < sent; c.awaitChange(ctx, nil) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (c *Conn) settleOldest(l *link, kind wire.Kind, p *wire.Payload) error {
	if len(l.unanswered) == 0 {
		return errors.New("the service answered a publish that was never made")
	}
	result, failure := core.Result{Accepted: l.unanswered[0].events}, error(nil)
	if kind == wire.Outcome {
		result, failure = p.Outcome()
	}
	if p.Err == nil {
		l.settle(result, failure)
		c.announce()
	}
	return p.Err
}

func (l *link) settle(result core.Result, err error) {
	oldest := l.unanswered[0]
	l.unanswered[0] = publish{}
	l.unanswered = l.unanswered[1:]
	l.bytes -= oldest.bytes
	l.answered++
	l.confirmed = l.loneEnd // answers come in order, and that publish was the oldest
	oldest.report(oldest.events, result, err)
}

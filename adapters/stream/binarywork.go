package stream

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/budget"
	"github.com/espalier-pubsub/espalier/services/web"
)

// These stand in the queue of requests, so that they are dealt with in order.
const (
	skippedPublish wire.Kind = 255 - iota // error: why the frame was too long to keep
	skippedRequest                        // channel, error
	handled                               // bytes of the budget that the frame before it held
)

// worker handles the requests of a binary connection, in order.
type worker struct {
	*binaryConn
	batch   web.Batch
	claim   budget.Claim // for the batch
	several bool         // requests have gathered, and readers are woken once for all

	commits   chan submission // made when a publish first has a commit to wait for
	unsettled atomic.Int64    // submissions in commits, or being waited for
	settling  sync.WaitGroup
}

// submission is a publish that is yet to be answered.
type submission struct {
	events  int
	receipt core.Receipt
	refusal error // why it was never submitted
}

// work returns why it stopped, once all that it began is answered.
func (c *binaryConn) work(ctx context.Context) error {
	w := worker{binaryConn: c}
	w.claim.Client = c
	defer w.finish()
	// A batch is answered in one write, and goes to each subscriber in one, unless one of its publishes is held up.
	const longestDelay = 5 * time.Millisecond
	var timed atomic.Bool // the delay is running
	announce := func() {
		timed.Store(false)
		c.session.Broker().WakeReaders()
		c.replies.Wake()
	}
	delay := time.AfterFunc(longestDelay, announce)
	for {
		delay.Stop()
		timed.Store(false)
		select {
		case <-c.requests.Ready():
		case <-c.session.Broker().Closing():
			return web.ErrShuttingDown
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		taken := c.requests.Take()
		if taken == nil {
			continue
		}
		limits := c.session.Broker().Limits()
		_, _, others := wire.Cut(taken.Bytes)
		w.several = len(others) > 0
		for rest := taken.Bytes; len(rest) > 0 && c.replies.AwaitRoom(ctx, wire.Window) == nil; {
			if w.several && !timed.Load() {
				timed.Store(true)
				delay.Reset(longestDelay)
			}
			kind, payload, after := wire.Cut(rest)
			w.handle(ctx, kind, wire.Payload{Rest: payload}, &limits)
			rest = after
		}
		if taken.Release(); w.several {
			announce()
		} else {
			c.replies.Wake()
		}
	}
}

// Account implements [budget.Client].
func (c *binaryConn) Account() *budget.Account { return c.account }

// Excuse implements [budget.Client]: the worker keeps no clock on the client.
func (*binaryConn) Excuse() {}

func (w *worker) finish() {
	if w.commits != nil {
		close(w.commits)
	}
	w.settling.Wait()
	w.calls.finish()
}

func (w *worker) handle(ctx context.Context, kind wire.Kind, p wire.Payload, limits *core.Limits) {
	switch kind {
	case wire.Publish:
		w.answer(ctx, w.submit(ctx, p, limits))
	case skippedPublish:
		w.answer(ctx, submission{refusal: p.Failure()})
	case skippedRequest:
		w.refuse(p.Uint(), p.Failure())
	case handled:
		w.account.Release(p.Count())
	case wire.Subscribe:
		channel, _ := p.Uint(), p.Int()
		w.subscribe(ctx, channel, bytes.Clone(p.Rest), limits)
	case wire.Message:
		channel := p.Uint()
		w.calls.start(ctx, channel, bytes.Clone(p.Rest), func(xml []byte, err error) {
			if err != nil {
				w.refuse(channel, err)
			} else {
				w.replies.Send(wire.Answer, xml, channel)
			}
		})
	case wire.Cancel:
		w.calls.cancel(p.Uint())
	}
}

func (c *binaryConn) refuse(channel uint64, reason error) {
	c.replies.Send(wire.End, wire.AppendError(nil, reason), channel)
}

func (w *worker) subscribe(ctx context.Context, channel uint64, text []byte, limits *core.Limits) {
	f := w.feeds.find(channel)
	if f == nil || f.subscription != nil { // it was cancelled while it waited
		return
	}
	subscription, err := subscribe(ctx, w.session, text, limits)
	if err != nil {
		w.feeds.stop(channel, f)
		w.refuse(channel, err)
		return
	}
	w.replies.Send(wire.Answer, []byte(subscription.ID()), channel)
	w.feeds.start(channel, f, subscription)
}

func subscribe(ctx context.Context, session *core.Session, text []byte, limits *core.Limits) (*core.Subscription, error) {
	source, err := parser.Subscription("", text, *limits)
	if err != nil {
		return nil, err
	}
	return session.Subscribe(ctx, source)
}

func (w *worker) submit(ctx context.Context, p wire.Payload, limits *core.Limits) submission {
	w.batch.Budget = &w.claim
	defer w.claim.Release()
	defer w.batch.Reset()
	for len(p.Rest) > 0 {
		e, err := core.DecodeEvent(p.EventBytes(), limits)
		if index := len(w.batch.Events); err != nil && (index > 0 || len(p.Rest) > 0) {
			err = &core.EventError{Index: index, Err: err}
		} else if err == nil {
			err = w.batch.Add(e, core.Position{}, limits)
		}
		if err != nil {
			return submission{refusal: err}
		}
	}
	if w.several {
		return submission{events: len(w.batch.Events), receipt: w.session.SubmitQuietly(ctx, w.batch.Events...)}
	}
	return submission{events: len(w.batch.Events), receipt: w.session.Submit(ctx, w.batch.Events...)}
}

// answer leaves the wait for a commit to another goroutine, so that later publishes can share the next one.
func (w *worker) answer(ctx context.Context, s submission) {
	if s.receipt.Settled() && w.unsettled.Load() == 0 {
		w.settle(ctx, s)
		return
	}
	if w.commits == nil {
		const mostUnsettled = 2048
		w.commits = make(chan submission, mostUnsettled)
		w.settling.Go(func() {
			for s := range w.commits {
				w.settle(ctx, s)
				w.unsettled.Add(-1)
				w.replies.Wake()
			}
		})
	}
	w.unsettled.Add(1)
	w.commits <- s
}

func (w *worker) settle(ctx context.Context, s submission) {
	result, err := core.Result{}, s.refusal
	if err == nil {
		result, err = s.receipt.Wait(ctx)
	}
	w.replies.Add(func(dst []byte) []byte { return wire.AppendOutcome(dst, s.events, result, err) })
}

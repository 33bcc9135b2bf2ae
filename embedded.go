package espalier

import (
	"context"
	"sync"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// embedded is a broker in this program.
type embedded struct {
	session    *core.Session
	ownsBroker bool

	mu        sync.Mutex
	unsettled []*submission // oldest first
}

// submission is a publish whose commit, or an earlier one's, may still be under way.
type submission struct {
	events  int
	receipt core.Receipt
	report  client.Report
}

const mostUnsettled = 2048

func (e *embedded) Publish(ctx context.Context, events ...*core.Event) (core.Result, error) {
	return e.session.Publish(ctx, events...)
}

func (e *embedded) Submit(ctx context.Context, events []*core.Event, report client.Report) error {
	if err := e.settleAllBut(ctx, mostUnsettled); err != nil {
		return err
	}
	receipt := e.session.Submit(ctx, events...)
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.unsettled) > 0 || !receipt.Settled() {
		e.unsettled = append(e.unsettled, &submission{len(events), receipt, report})
		return nil
	}
	result, err := receipt.Wait(ctx)
	if err == core.ErrClosed { //nolint:errorlint // bare, it means that nothing was taken
		return err
	}
	report(len(events), result, err)
	return nil
}

func (e *embedded) Settle(ctx context.Context) error { return e.settleAllBut(ctx, 0) }

// settleAllBut reports the submissions that are unsettled now, but for some of the newest.
func (e *embedded) settleAllBut(ctx context.Context, newest int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for left := len(e.unsettled) - newest; left > 0 && len(e.unsettled) > 0; left-- {
		oldest := e.unsettled[0]
		e.mu.Unlock()
		result, err := oldest.receipt.Wait(ctx)
		e.mu.Lock()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if len(e.unsettled) > 0 && e.unsettled[0] == oldest { // else another caller has reported it
			e.unsettled[0], e.unsettled = nil, e.unsettled[1:]
			oldest.report(oldest.events, result, err)
		}
	}
	return nil
}

func (e *embedded) Send(ctx context.Context, message string) (*core.Element, error) {
	protocol, err := parser.Protocol("", []byte(message), e.session.Broker().Limits())
	if err != nil {
		return nil, err
	}
	return e.session.Send(ctx, protocol)
}

func (e *embedded) subscribe(ctx context.Context, document string) (source, error) {
	parsed, err := parser.Subscription("", []byte(document), e.session.Broker().Limits())
	if err != nil {
		return nil, err
	}
	return e.session.Subscribe(ctx, parsed)
}

func (e *embedded) Do(ctx context.Context, r inbox.Request) ([]core.Notification, error) {
	return inbox.Do(ctx, e.session, r)
}

func (e *embedded) Insist(_ context.Context, request func() error) error { return request() }

func (e *embedded) read(ctx context.Context, path string, after core.Cursor) (source, error) {
	return inbox.Read(ctx, e.session, path, after)
}

func (e *embedded) close(ctx context.Context) error {
	if e.session.Close(); e.ownsBroker {
		return e.session.Broker().Close(ctx)
	}
	return nil
}

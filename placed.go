package espalier

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// upstream is the service that comes with the dispatcher "remote", and knows what runs on which side.
type upstream interface {
	Server() *client.Conn
	Place(ctx context.Context, session *core.Session, document string) (*core.Subscription, *client.Subscription, error)
	Send(ctx context.Context, session *core.Session, message string) (*core.Element, error)
}

func embed(b *core.Broker, owned bool) broker {
	here := &embedded{session: b.Session(core.Client{}), ownsBroker: owned}
	if up, ok := core.Find[upstream](b); ok && up.Server() != nil {
		return placed{here, up, new(sync.Map)}
	}
	return here
}

// placed is an embedded broker that is the client of a server, which does whatever this one has no component for.
type placed struct {
	*embedded
	upstream upstream
	onServer *sync.Map // its keys are the subscriptions that run there
}

func lacks[Service any](p placed) bool {
	_, found := core.Find[Service](p.session.Broker())
	return !found
}

// isForServer reports whether the events include one for a queue, of which the client has none.
func (p placed) isForServer(events []*core.Event) bool {
	return slices.ContainsFunc(events, func(e *core.Event) bool { return e != nil && e.Recipient != "" }) && lacks[core.Postbox](p)
}

func (p placed) Publish(ctx context.Context, events ...*core.Event) (core.Result, error) {
	if p.isForServer(events) {
		return p.upstream.Server().Publish(ctx, events...)
	}
	result, err := p.embedded.Publish(ctx, events...)
	return result, serversOwn(err)
}

// serversOwn returns the server's refusal of a publish as a dialled client has it, and any other error as it is.
func serversOwn(err error) error {
	if refusal, ok := errors.AsType[interface {
		error
		Verdict() error
	}](err); ok {
		return refusal.Verdict()
	}
	return err
}

func (p placed) Submit(ctx context.Context, events []*core.Event, report client.Report) error {
	if !p.isForServer(events) {
		return p.embedded.Submit(ctx, events, func(count int, result core.Result, err error) { report(count, result, serversOwn(err)) })
	}
	err := p.Settle(ctx) // reports keep the order of the calls
	if err == nil {
		result, failure := p.upstream.Server().Publish(ctx, events...)
		report(len(events), result, failure)
	}
	return err
}

func (p placed) subscribe(ctx context.Context, document string) (source, error) {
	here, there, err := p.upstream.Place(ctx, p.session, document)
	if there == nil {
		return here, err
	}
	p.onServer.Store(there, true)
	return serverSubscription{there, p.onServer}, nil
}

// serverSubscription is listed until it is closed, since the connection may outlast the client that made it.
type serverSubscription struct {
	*client.Subscription
	list *sync.Map
}

func (s serverSubscription) Close() {
	s.list.Delete(s.Subscription)
	s.Subscription.Close()
}

func (p placed) close(ctx context.Context) error {
	for s := range p.onServer.Range {
		s.(*client.Subscription).Close()
	}
	return p.embedded.close(ctx)
}

func (p placed) Send(ctx context.Context, message string) (*core.Element, error) {
	return p.upstream.Send(ctx, p.session, message)
}

// mailboxes returns the side that keeps them.
func (p placed) mailboxes() broker {
	if lacks[inbox.Keeper](p) {
		return remote{p.upstream.Server()}
	}
	return p.embedded
}

func (p placed) Do(ctx context.Context, r inbox.Request) ([]core.Notification, error) {
	return p.mailboxes().Do(ctx, r)
}

func (p placed) Insist(ctx context.Context, request func() error) error {
	return p.mailboxes().Insist(ctx, request)
}

func (p placed) read(ctx context.Context, path string, after core.Cursor) (source, error) {
	return p.mailboxes().read(ctx, path, after)
}

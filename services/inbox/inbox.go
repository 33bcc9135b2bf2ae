// Package inbox is how clients read and acknowledge mailboxes, whoever fills them: over HTTP, over a
// connection, or in the same program.
//
// A client names a mailbox by a path such as "queues/orders": a collection, a slash and a name. A service
// that is a [Keeper] has collections, and decides who may open what. Every listener then serves
// /v1/COLLECTION/{name}/events, /ack and /nack, and the Go client reads the path with Client.Mailbox.
package inbox

import (
	"context"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// The collections that the Go client has methods for.
const (
	Subscriptions = "subscriptions"
	Queues        = "queues" // where dead letters go, too
)

// Keeper is a service whose mailboxes clients may read.
type Keeper interface {
	Collections() []Collection
}

// Collection is the mailboxes whose paths begin with one name.
type Collection struct {
	Name string
	// Access is what the authorizer is asked before a visit, and again before each batch of a stream.
	Access func(name string) core.Access
	// Open returns the mailbox, or nil if there is none. It may be called concurrently, and may block.
	Open func(v Visit) (Box, error)
	// Fallback gives way to another collection of the same name.
	Fallback bool
}

// Visit is one stream, fetch, lease or acknowledgement.
type Visit struct {
	Session *core.Session
	Name    string // within the collection
	Reads   bool   // it is not an acknowledgement

	Context context.Context    // ends when the visit does
	End     func(reason error) // ends the visit, and tells the client why

	access func(name string) core.Access
}

func collections(b *core.Broker) (all []Collection) {
	for _, keeper := range core.FindAll[Keeper](b) {
		for _, c := range keeper.Collections() {
			switch i := slices.IndexFunc(all, func(other Collection) bool { return other.Name == c.Name }); {
			case i < 0:
				all = append(all, c)
			case all[i].Fallback:
				all[i] = c
			}
		}
	}
	return all
}

// visit opens the mailbox at a path. Unless that fails, the caller must end the visit.
func visit(ctx context.Context, session *core.Session, path string, reads bool) (Visit, Box, error) {
	collection, name, _ := strings.Cut(path, "/")
	var known []string
	for _, c := range collections(session.Broker()) {
		if known = append(known, c.Name); c.Name != collection {
			continue
		}
		if name == "" {
			return Visit{}, nil, core.Errorf(core.CodeBadValue, "the path %s names no mailbox; write %s/NAME", core.Quote(path), c.Name)
		}
		v := Visit{Session: session, Name: name, Reads: reads, access: c.Access}
		if err := v.authorize(); err != nil {
			return v, nil, err
		}
		v.Context, v.End = withSession(ctx, session)
		box, err := c.Open(v)
		if err == nil && box == nil {
			err = core.Errorf(core.CodeNotFound, "there is no mailbox %s", core.Quote(path))
		}
		if err != nil {
			v.End(err)
		}
		return v, box, err
	}
	return Visit{}, nil, core.Errorf(core.CodeNotFound, "this service has no mailboxes under %s%s", core.Quote(collection), core.Suggest(collection, known))
}

func (v Visit) authorize() error { return v.Session.Authorize(v.access(v.Name)) }

type lifeKey struct{}

// withSession returns a context that also ends when the session closes.
func withSession(ctx context.Context, session *core.Session) (context.Context, func(error)) {
	var finish context.CancelFunc
	life := session.Value(lifeKey{}, func() any {
		life, cancel := context.WithCancel(context.Background())
		finish = cancel
		return life
	}).(context.Context)
	if finish != nil {
		session.OnClose(finish)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	if life.Err() != nil {
		cancel(core.ErrClosed)
	}
	stop := context.AfterFunc(life, func() { cancel(core.ErrClosed) })
	return ctx, func(reason error) { stop(); cancel(reason) }
}

// appendNotifications puts the notices that a mailbox made itself under the name that the client knows.
func appendNotifications(dst []core.Notification, name string, items []Item) []core.Notification {
	for i := range items {
		if dst = append(dst, items[i].Notification); items[i].Subscription == "" {
			dst[len(dst)-1].Subscription = name
		}
	}
	return dst
}

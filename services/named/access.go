package named

import (
	"context"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Collections implements [inbox.Keeper]. Dead letters can be read even if no pack provides queues.
func (r *Registry) Collections() []inbox.Collection {
	return []inbox.Collection{
		{Name: inbox.Subscriptions, Access: r.access, Open: mailbox.Offer(r.open)},
		{Name: inbox.Queues, Access: queueAccess, Fallback: true, Open: mailbox.Offer(func(v inbox.Visit) (*mailbox.Box, error) {
			return r.mailboxes.Box(queuePrefix + v.Name), nil
		})},
	}
}

func queueAccess(name string) core.Access {
	return core.Access{Action: core.ActionConsume, Name: queuePrefix + name}
}

// owner returns whose a name is. A mailbox that has outlived its subscription is the service's own.
func (r *Registry) owner(name string) (owner string, taken bool) {
	r.mu.Lock()
	e := r.entries[name]
	if e != nil {
		owner = e.Owner.Name
	}
	r.mu.Unlock()
	if e != nil {
		return owner, true
	}
	if sub := r.broker.Subscription(name); sub != nil && r.mailboxes.Box(namedPrefix+name) == nil {
		return sub.Principal().Name, true
	}
	return core.Self().Name, r.box(name) != nil
}

func (r *Registry) access(name string) core.Access {
	owner, taken := r.owner(name)
	if !taken {
		owner = "" // so that the answer is that there is none
	}
	return core.Access{Action: core.ActionConsume, Name: namedPrefix + name, Owner: owner}
}

// accessAs is access for one who would become the owner of a free name.
func (r *Registry) accessAs(session *core.Session, name string) core.Access {
	owner, taken := r.owner(name)
	if !taken {
		owner = session.Client().Principal.Name
	}
	return core.Access{Action: core.ActionConsume, Name: namedPrefix + name, Owner: owner}
}

func (r *Registry) open(v inbox.Visit) (*mailbox.Box, error) {
	if box := r.box(v.Name); box != nil {
		if leave := r.visit(v.Name, v.End); leave != nil {
			context.AfterFunc(v.Context, leave)
		}
		return box, nil
	}
	if _, taken := r.owner(v.Name); taken {
		return nil, core.Errorf(core.CodeNotFound, "the subscription %s has no mailbox of its own: its policy sends its notifications elsewhere", core.Quote(v.Name))
	}
	return nil, notFound(v.Name)
}

// visit keeps a subscription from expiring until leave is called. That is nil if the name has no entry.
func (r *Registry) visit(name string, end func(error)) (leave func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[name]
	if e == nil {
		return nil
	}
	e.visits[&end], e.lastRead = struct{}{}, r.broker.Clock().Now()
	return func() {
		r.change(func() { delete(e.visits, &end); e.lastRead = r.broker.Clock().Now() })
	}
}

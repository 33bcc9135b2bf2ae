package named

import (
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Adopt takes a subscription from its session and keeps it under its ID, until nobody has read it for the
// time of the expiry or the service stops. What it would have pushed waits in a mailbox.
func (r *Registry) Adopt(tx *core.Tx, sub *core.Subscription, expires time.Duration) error {
	name := sub.ID()
	if r.find(name) != nil || r.mailboxes.Box(namedPrefix+name) != nil {
		return core.Errorf(core.CodeConflict, "there is a named subscription %s already", core.Quote(name))
	}
	if sub.HasSink(tx) {
		sub.Detach(tx, nil)
	} else if err := r.divert(tx, sub, passingPrefix+name, mailbox.Options{}); err != nil {
		return err
	}
	e := &entry{name: name, passing: true, sub: sub, visits: map[*func(error)]struct{}{}}
	e.record = record{Document: sub.Text(), Owner: sub.Principal(), Expires: expires}
	r.change(func() { r.entries[name] = e; r.touch(e) })
	return nil
}

// Claim gives a session a subscription that was adopted: whoever is reading it is told the reason and put out,
// and it does not expire before release is called. It fails if the subscription is gone, or is not the session's to have.
func (r *Registry) Claim(session *core.Session, sub *core.Subscription, reason error) (release func(), err error) {
	var ends []func(error)
	r.change(func() {
		if e := r.entries[sub.ID()]; e == nil || e.sub != sub {
			err = notFound(sub.ID())
		} else {
			for end := range e.visits {
				ends = append(ends, *end)
			}
		}
	})
	if err == nil {
		err = session.Authorize(r.access(sub.ID()))
	}
	if err != nil {
		return nil, err
	}
	for _, end := range ends {
		end(reason)
	}
	if release = r.visit(sub.ID(), func(error) {}); release == nil {
		return nil, notFound(sub.ID())
	}
	return release, nil
}

package router

import (
	"context"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// Admit is the pack's input filter. It applies a topic's filter, squashes duplicates, and takes what is posted
// to a journal, which no subscription may see.
func (r *Router) Admit(tx *core.Tx, e *core.Event) (_ *core.Event, err error) {
	if e.Topic == "" || e.Recipient != "" {
		return e, nil
	}
	if strings.Contains(e.Topic, "kn_") {
		if wire.IsListing(e.Topic) {
			return nil, ReadOnly(e.Topic)
		} else if wire.IsJournal(e.Topic) {
			return nil, r.post(tx, e)
		}
	}
	t := r.find(e.Topic)
	if t == nil {
		return e, nil
	}
	if e, err = t.filter.pass(tx, nil, e); e == nil {
		return nil, err
	}
	if r.squashes(tx, t, e) {
		return nil, core.ErrDuplicate
	}
	return e, r.checkRoom(t, e)
}

// ReadOnly returns the refusal of an event for a topic that describes the router.
func ReadOnly(name string) error {
	return core.Errorf(core.CodeDenied, "the topic %s is the router's own, and takes no events", core.Quote(name))
}

func (r *Router) squashes(tx *core.Tx, t *topic, e *core.Event) bool {
	known := t.events[wire.Header(e, wire.ID)]
	if known == nil || !known.passing && known.expiry <= wire.At(tx.Now()) || !wire.Same(known.event, e) {
		return false
	}
	if t.persistent {
		tx.Barrier() // the first copy may not be safe yet
	}
	r.stats.Squashed++
	return true
}

// Observe retains an event whose topic was made through KnowNow.
func (r *Router) Observe(tx *core.Tx, e *core.Event) {
	t := r.find(e.Topic)
	switch {
	case !t.retains() || e.Topic == "" || e.Recipient != "":
	case r.squashes(tx, t, e): // its twin was in the same batch, or a later filter made them alike
		r.squashedStep = e.Arrival().Step
	default:
		r.retain(tx, t, e)
	}
}

func mayPublish(session *core.Session, name string) error {
	if wire.IsListing(name) {
		return ReadOnly(name)
	}
	return session.Authorize(core.Access{Action: core.ActionPublish, Event: &core.Event{Topic: name}})
}

// Expect makes a topic or a journal to which the session is about to publish, or says why it may not.
func (r *Router) Expect(ctx context.Context, session *core.Session, name string) error {
	if err := mayPublish(session, name); err != nil {
		return err
	}
	who := session.Client().Principal
	return r.broker.Update(ctx, func(tx *core.Tx) error {
		_, err := r.reference(tx, who, name)
		return err
	})
}

// Notify publishes an event, and makes its topic if need be. A journal must exist already.
func (r *Router) Notify(ctx context.Context, session *core.Session, name string, headers wire.Form) error {
	if _, err := wire.Expiry(headers.Get(wire.Expires), 0, 0); err != nil {
		return err
	}
	if !wire.IsJournal(name) && !r.isNamed(name) {
		if err := r.Expect(ctx, session, name); err != nil {
			return err
		}
	}
	_, err := session.Publish(ctx, wire.Event(name, r.Complete(headers)))
	return err
}

// UpdateEvent publishes a retained event again, with some headers changed.
func (r *Router) UpdateEvent(ctx context.Context, session *core.Session, name string, changes wire.Form) error {
	if _, err := wire.Expiry(changes.Get(wire.Expires), 0, 0); err != nil {
		return err
	}
	for _, gate := range core.FindAll[core.Gate](r.broker) { // a transaction cannot wait at them
		if err := gate.Enter(ctx, session, []*core.Event{wire.Event(name, changes)}); err != nil {
			return err
		}
	}
	return r.withEvent(ctx, session, name, changes.Get(wire.ID), func(tx *core.Tx, known *entry) error {
		return tx.Publish(session.Client().Principal, wire.Amend(known.event, name, changes))
	})
}

// DeleteEvent removes a retained event, and tells the routes that asked for deletions.
func (r *Router) DeleteEvent(ctx context.Context, session *core.Session, name, id string) error {
	return r.withEvent(ctx, session, name, id, func(tx *core.Tx, known *entry) error {
		r.delete(tx, known)
		return nil
	})
}

func (r *Router) withEvent(ctx context.Context, session *core.Session, name, id string, f func(*core.Tx, *entry) error) error {
	if err := mayPublish(session, name); err != nil {
		return err
	}
	if wire.IsJournal(name) {
		return core.Errorf(core.CodeBadValue, "%s is a journal, whose events cannot be changed or deleted one by one", core.Quote(name))
	}
	return r.broker.Update(ctx, func(tx *core.Tx) error {
		if t := r.find(name); t != nil {
			if known := t.events[id]; known != nil && known.expiry > wire.At(tx.Now()) {
				return f(tx, known)
			}
		}
		return core.Errorf(core.CodeNotFound, "the topic %s has no event %s", core.Quote(name), core.Quote(id))
	})
}

// ClearTopic deletes all of a topic's events.
func (r *Router) ClearTopic(ctx context.Context, session *core.Session, name string) error {
	if err := mayPublish(session, name); err != nil {
		return err
	}
	return r.broker.Update(ctx, func(tx *core.Tx) (err error) {
		switch t := r.find(name); {
		case t == nil:
		case t.journal == nil:
			r.clear(tx, t)
		default:
			if err = r.mayUse(session.Client().Principal, t); err == nil {
				_, err = t.journal.box.Flush(tx)
			}
		}
		return err
	})
}

func (r *Router) clear(tx *core.Tx, t *topic) {
	for t.order.Len() > 0 {
		r.delete(tx, t.oldest())
	}
}

func (r *Router) delete(tx *core.Tx, known *entry) {
	r.discard(tx, known)
	if known.expiry <= wire.At(tx.Now()) {
		return
	}
	t := known.topic
	var notice []*core.Event
	for _, rt := range t.routes {
		if !rt.deletions || !r.broker.Allows(rt.Owner, core.Access{Action: core.ActionRead, Event: known.event}) {
			continue
		}
		if notice == nil {
			notice = append(notice, r.tombstone(t.name, known.id))
		}
		rt.carry(tx, rt.Owner, nil, notice)
	}
}

// tombstone says that the event with an id is gone from a topic.
func (r *Router) tombstone(name, id string) *core.Event {
	return wire.Event(name, r.Complete(wire.Form{{Name: wire.ID, Value: id}, {Name: wire.Deleted, Value: "true"}}))
}

package named

import (
	"context"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

func checkName(what, name string) error {
	const longest = 255
	unfit := func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }
	if name == "" || name == "." || name == ".." || len(name) > longest || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) {
		return core.Errorf(core.CodeBadValue, "a %s's name must be 1 to %d bytes of printable text with no slash, and not just . or ..; %s is not",
			what, longest, core.Quote(name))
	}
	return nil
}

func (r *Registry) parse(name string, document []byte) (core.Source, error) {
	source, err := parser.Subscription("", document, r.broker.Limits())
	if err == nil && source.Name != "" && source.Name != name {
		err = source.Root.Position.Errorf(core.CodeBadValue, "the document names the subscription %s, and the request %s", core.Quote(source.Name), core.Quote(name))
	}
	source.Name = name
	return source, err
}

func sameSource(a, b core.Source) bool {
	return a.Root.Equal(b.Root) && (a.Policy == nil) == (b.Policy == nil) && (a.Policy == nil || a.Policy.Equal(b.Policy))
}

// Put makes a named subscription, and returns once it is in force and, if its policy is durable, safe. The same
// document again changes nothing. Another replaces the subscription between two events; its mailbox stays.
// With an expiry above zero, it is deleted once nobody has read it for so long.
func (r *Registry) Put(ctx context.Context, session *core.Session, name string, document []byte, expires time.Duration) error {
	if err := checkName("subscription", name); err != nil {
		return err
	}
	turn := r.turn(name)
	turn.Lock()
	defer turn.Unlock()
	if err := session.Authorize(r.accessAs(session, name)); err != nil {
		return err
	}
	source, err := r.parse(name, document)
	if err != nil {
		return err
	}
	old := r.find(name)
	wanted := record{Document: document, Owner: session.Client().Principal, Expires: expires}
	switch {
	case old == nil && r.isStanding(name):
		return standing(name)
	case old == nil:
		return r.install(ctx, nil, source, wanted)
	case old.passing:
		return core.Errorf(core.CodeConflict, "the subscription %s is that of a session which has moved", core.Quote(name))
	}
	if was, err := r.parse(name, old.Document); err != nil || !sameSource(was, source) {
		return r.install(ctx, old, source, wanted)
	}
	if old.failure() != nil {
		if err := r.resume(ctx, old); err != nil {
			return err
		}
	}
	return r.setExpiry(ctx, old, expires)
}

func standing(name string) error {
	return core.Errorf(core.CodeConflict, "the subscription %s stands in the configuration, and can be changed only there", core.Quote(name))
}

func (r *Registry) isStanding(name string) bool {
	sub := r.broker.Subscription(name)
	return sub != nil && sub.Session() == nil
}

// purpose says why a session was opened.
type purpose uint8

const (
	forClient purpose = iota
	forPut
	forRestoring
)

type purposeKey struct{}

func purposeOf(session *core.Session) purpose {
	return session.Value(purposeKey{}, func() any { return forClient }).(purpose)
}

func (r *Registry) subscribe(ctx context.Context, why purpose, who core.Principal, source core.Source) (*core.Subscription, error) {
	session := r.broker.Session(core.Client{Principal: who})
	session.Value(purposeKey{}, func() any { return why })
	source.Restored = why == forRestoring
	return session.Subscribe(ctx, source)
}

// install puts a subscription in force, in place of an old one if that is given.
func (r *Registry) install(ctx context.Context, old *entry, source core.Source, wanted record) error {
	begun := false
	if old != nil {
		source.Replaces = old.sub
	}
	source.Install = func(tx *core.Tx, sub *core.Subscription) error {
		if err := r.fitMailbox(tx, sub); err != nil {
			return err
		}
		if begun = true; sub.Durable() {
			wanted.save(tx, source.Name)
		} else if old != nil && old.durable {
			forget(tx, source.Name)
		}
		return nil
	}
	sub, err := r.subscribe(ctx, forPut, wanted.Owner, source)
	if err != nil {
		if begun {
			r.undoInstall(context.WithoutCancel(ctx), source.Name, old)
		}
		return err
	}
	e := old
	if e == nil {
		e = &entry{name: source.Name, visits: map[*func(error)]struct{}{}}
	}
	r.change(func() {
		e.untold = e.untold || e.fault != nil
		e.record, e.durable, e.sub, e.fault = wanted, sub.Durable(), sub, nil
		r.entries[e.name] = e
		r.touch(e)
	})
	if err := sub.Err(); err != nil && old == nil { // it failed as it started
		_ = r.remove(ctx, e.name, e) // if this fails too, it is listed with its error
	}
	r.tell(ctx, e)
	return sub.Err()
}

// fitMailbox gives a subscription that would push a volatile mailbox, and does away with an empty one of the
// wrong kind.
func (r *Registry) fitMailbox(tx *core.Tx, sub *core.Subscription) error {
	name, volatile := namedPrefix+sub.ID(), !sub.HasSink(tx)
	if r.mailboxes.Box(passingPrefix+sub.ID()) != nil {
		return core.Errorf(core.CodeConflict, "there is a subscription named %s already", core.Quote(sub.ID()))
	}
	if box := r.mailboxes.Box(name); box != nil && box.Stats().Options.Volatile != volatile {
		if !box.Empty(tx) {
			return core.Errorf(core.CodeConflict, "notifications wait for the subscription %s, in a mailbox of another kind than the new policy has: "+
				"acknowledge them or delete it first", core.Quote(sub.ID()))
		}
		box.Remove(tx)
	}
	if !volatile {
		return nil
	}
	return r.divert(tx, sub, name, mailbox.Options{Volatile: true})
}

// divert has a subscription's notifications go to a mailbox instead of its outbox.
func (r *Registry) divert(tx *core.Tx, sub *core.Subscription, name string, options mailbox.Options) error {
	box, err := r.mailboxes.Open(tx, name, options)
	if err != nil {
		return err
	}
	r.dismissConsumer(name)
	sub.Detach(tx, func(tx *core.Tx, n core.Notification) {
		if box.Append(tx, n) == nil {
			return
		}
		remade, err := r.mailboxes.Open(tx, name, options) // its making was rolled back
		if err != nil {
			panic(err) // ends the subscription, which is then listed with the error
		}
		box = remade
		_ = box.Append(tx, core.Notification{Subscription: n.Subscription, Gap: core.UnknownCount, Reason: "the store failed to keep the mailbox"})
		_ = box.Append(tx, n)
	})
	return nil
}

// undoInstall follows a failed commit, which has left the store as it was.
func (r *Registry) undoInstall(ctx context.Context, name string, old *entry) {
	if old == nil {
		if box := r.mailboxes.Box(namedPrefix + name); box != nil && box.Stats().Options.Volatile {
			_ = r.broker.Update(ctx, func(tx *core.Tx) error { box.Remove(tx); return nil }) // it needs no commit
		}
		return
	}
	r.change(func() {
		old.sub, old.fault = nil, core.Errorf(core.CodeCommitFailed, "its replacement could not be stored")
	})
	_ = r.resume(ctx, old) // it has logged why
}

func (r *Registry) setExpiry(ctx context.Context, e *entry, expires time.Duration) error {
	if e.Expires == expires {
		return nil
	}
	wanted := e.record
	if wanted.Expires = expires; e.durable {
		if err := r.commit(ctx, func(tx *core.Tx) { wanted.save(tx, e.name) }); err != nil {
			return err
		}
	}
	r.change(func() { e.record = wanted; r.touch(e) })
	return nil
}

// commit waits for the outcome even if the client goes, since what is in memory must follow it.
func (r *Registry) commit(ctx context.Context, f func(tx *core.Tx)) error {
	return r.broker.Update(context.WithoutCancel(ctx), func(tx *core.Tx) error { f(tx); return nil })
}

// Delete removes a named subscription, its saved state, and its mailbox with all that waits there.
func (r *Registry) Delete(ctx context.Context, session *core.Session, name string) error {
	turn := r.turn(name)
	turn.Lock()
	defer turn.Unlock()
	if err := session.Authorize(r.accessAs(session, name)); err != nil {
		return err
	}
	e := r.find(name)
	switch {
	case e == nil && r.isStanding(name):
		return standing(name)
	case e == nil && r.mailboxes.Box(namedPrefix+name) == nil:
		return notFound(name)
	}
	return r.remove(ctx, name, e)
}

// remove deletes the record first: ending the subscription could not be undone if the commit failed.
func (r *Registry) remove(ctx context.Context, name string, e *entry) error {
	var sub *core.Subscription
	if e != nil {
		if sub = e.sub; e.durable {
			if err := r.commit(ctx, func(tx *core.Tx) { forget(tx, name) }); err != nil {
				return err
			}
		}
		r.change(func() { delete(r.entries, name); e.disarm() })
	}
	return r.broker.Update(context.WithoutCancel(ctx), func(tx *core.Tx) error { return r.discard(tx, name, sub) })
}

func (r *Registry) discard(tx *core.Tx, name string, sub *core.Subscription) error {
	if sub != nil {
		sub.Remove(tx)
	}
	if box := r.box(name); box != nil {
		r.dismissConsumer(box.Name())
		box.Remove(tx)
	}
	return tx.ForgetState(name)
}

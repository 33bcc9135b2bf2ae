package router

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

type topic struct {
	name       string
	parent     *topic // nil for the root
	children   map[string]*topic
	serial     uint64
	made       wire.Moment
	named      bool // a request has named it, so it is more than the parent of others
	persistent bool
	listing    bool        // it exists only for the routes out of it
	journal    *journal    // nil unless it is one
	probe      *core.Event // stands for any event to the topic, before the authorizer
	properties

	events      map[string]*entry // by kn_id
	order       list.List         // of *entry, oldest first
	firstExpiry wire.Moment       // no event expires before this
	routes      map[string]*route // out of it, by kn_id
	inbound     map[*route]struct{}
}

func (t *topic) retains() bool { return t != nil && !t.listing && t.journal == nil }

func (r *Router) find(name string) *topic { return r.topics[core.TopicKey(name)] }

// isNamed may be called outside a transaction.
func (r *Router) isNamed(name string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	t := r.find(name)
	return t != nil && t.named
}

func (r *Router) setNamed(t *topic, named bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.named = named
}

func (r *Router) persists(name string) bool {
	parent, last := wire.Split(name)
	if last == wire.Routes || last == wire.Subtopics {
		return r.persists(parent)
	}
	return !wire.IsListing(name) && r.settings.Load().Persistent(name)
}

// reference returns a topic that a request names, and makes it and its parents if need be. A journal belongs
// to whoever makes it.
func (r *Router) reference(tx *core.Tx, who core.Principal, name string) (*topic, error) {
	t, err := r.grow(tx, who, name)
	switch {
	case err != nil:
		return nil, err
	case t.journal != nil:
		return t, r.mayUse(who, t)
	case !t.named && !t.listing:
		r.setNamed(t, true)
		r.saveTopic(tx, t)
		t.onRollback(tx, func() { r.setNamed(t, false) })
	}
	return t, nil
}

func (r *Router) grow(tx *core.Tx, who core.Principal, name string) (t *topic, err error) {
	if t := r.find(name); t != nil {
		return t, nil
	}
	t = &topic{name: name, probe: &core.Event{Topic: name}, made: wire.At(tx.Now()), listing: wire.IsListing(name), persistent: r.persists(name)}
	if above, _ := wire.Split(name); name != wire.Root {
		if wire.IsJournal(above) && r.find(above) == nil {
			return nil, noJournal(above)
		}
		if t.parent, err = r.grow(tx, who, above); err != nil {
			return nil, err
		}
	}
	if most := r.settings.Load().Topics; len(r.topics) >= most {
		err = OverLimit("the number of topics", "topics", strconv.Itoa(most))
	} else if wire.IsJournal(name) {
		err = r.makeJournal(tx, t, who.Name)
	}
	if err != nil {
		r.prune(tx, t.parent)
		return nil, err
	}
	r.serial++
	t.serial = r.serial
	r.link(t)
	r.announceTopic(tx, t, true)
	r.armReaper()
	return t, nil
}

// link also brings back parents that went while the removal of t was on its way to the store.
func (r *Router) link(t *topic) {
	if p := t.parent; p != nil {
		if r.find(p.name) == nil {
			r.link(p)
		}
		if t.parent = r.find(p.name); t.parent.children == nil {
			t.parent.children = map[string]*topic{}
		}
		t.parent.children[t.name] = t
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.topics[core.TopicKey(t.name)] = t
}

func (r *Router) unlink(t *topic) {
	if t.parent != nil {
		delete(t.parent.children, t.name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.topics, core.TopicKey(t.name))
}

// remove deletes a topic with its events, its subtopics and the routes in and out of them.
func (r *Router) remove(tx *core.Tx, t *topic) {
	if r.find(t.name) != t {
		return
	}
	r.setNamed(t, true) // so that it is not pruned on the way
	r.clear(tx, t)
	for _, child := range t.children {
		r.remove(tx, child)
	}
	for _, rt := range slices.AppendSeq(slices.Collect(maps.Values(t.routes)), maps.Keys(t.inbound)) {
		r.removeRoute(tx, rt)
	}
	if t.journal != nil {
		r.removeJournal(tx, t)
	}
	r.unlink(t)
	if t.persistent {
		tx.Delete(topicKey(t.name))
	}
	t.onRollback(tx, func() { r.link(t) })
	t.onceSafe(tx, func() { r.stopFilter(t.filter) })
	r.announceTopic(tx, t, false)
	r.prune(tx, t.parent)
}

func (t *topic) isIdle() bool {
	return t.journal == nil && t.parent != nil && len(t.children)+len(t.events)+len(t.routes)+len(t.inbound)+len(t.headers) == 0
}

// prune removes a topic that existed only for the sake of others.
func (r *Router) prune(tx *core.Tx, t *topic) {
	if t != nil && !t.named && t.isIdle() {
		r.remove(tx, t)
	}
}

// onRollback undoes a change to a persistent topic if its commit fails.
func (t *topic) onRollback(tx *core.Tx, undo func()) {
	if t.persistent {
		tx.OnRollback(undo)
	}
}

// onceSafe does what cannot be undone: at once, or for a persistent topic after the commit.
func (t *topic) onceSafe(tx *core.Tx, f func()) {
	if t.persistent {
		tx.OnCommit(f)
	} else {
		f()
	}
}

func mayManage(session *core.Session, name string) error {
	if wire.IsListing(name) {
		return core.Errorf(core.CodeDenied, "the topic %s is the router's own, and cannot be made, changed or deleted", core.Quote(name))
	}
	return session.Authorize(core.Access{Action: core.ActionManage, Topic: name})
}

func noTopic(name string) error {
	return core.Errorf(core.CodeNotFound, "there is no topic %s", core.Quote(name))
}

// DeleteTopic removes a topic with its events, its subtopics and the routes in and out of them.
func (r *Router) DeleteTopic(ctx context.Context, session *core.Session, name string) error {
	if name == wire.Root {
		return core.Errorf(core.CodeDenied, "the root topic cannot be deleted")
	}
	if err := mayManage(session, name); err != nil {
		return err
	}
	return r.broker.Update(ctx, func(tx *core.Tx) error {
		t := r.find(name)
		if t == nil {
			return noTopic(name)
		}
		err := r.checkDeletion(session, t)
		if err == nil {
			r.remove(tx, t)
		}
		return err
	})
}

func (r *Router) checkDeletion(session *core.Session, t *topic) error {
	if t.listing {
		return nil
	}
	err := mayManage(session, t.name)
	if err == nil {
		err = r.mayUse(session.Client().Principal, t)
	}
	for _, child := range t.children {
		if err != nil {
			break
		}
		if err = r.checkDeletion(session, child); err != nil && !r.mayKnow(session.Client().Principal, child) {
			err = core.Errorf(core.CodeOf(err), "not allowed to delete a subtopic or journal of %s", core.Quote(t.name))
		}
	}
	return err
}

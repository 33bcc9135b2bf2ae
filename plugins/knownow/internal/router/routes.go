package router

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Route is what a request says of a route.
type Route struct {
	Base    string // the router's URL, as the request knew it
	From    string // a topic
	To      string // a topic or, if OffHost, a URL
	OffHost bool
	Written string    // the destination as the request wrote it
	Headers wire.Form `json:"-"`
}

// routeRecord is all of a route that is stored.
type routeRecord struct {
	Route
	Owner        core.Principal
	Made, Expiry wire.Moment
	Queue        string // the mailbox of an off-host route
}

type route struct {
	routeRecord
	router    *Router
	id        string
	serial    uint64
	stamp     stamp
	deletions bool

	session      *core.Session
	subscription *core.Subscription
	filter       *filter

	from, to   *topic // to is nil if the route is off-host
	queue      *mailbox.Box
	expiry     alarm
	linked     bool // it is in force
	persistent bool
	offering   bool // the event at hand is not being published, but shown to this route
}

func noRoute(from, id string) error {
	return core.Errorf(core.CodeNotFound, "the topic %s has no route %s", core.Quote(from), core.Quote(id))
}

// maySubscribe guards a list of routes as it does their topic.
func maySubscribe(session *core.Session, name string) error {
	if parent, last := wire.Split(name); last == wire.Routes {
		if err := maySubscribe(session, parent); err != nil {
			return err
		}
	} else if name == wire.Config {
		if err := MayAdminister(session); err != nil {
			return err
		}
	}
	return session.Authorize(core.Access{Action: core.ActionSubscribe, Topic: name})
}

// MayAdminister says why a session may not administer the router, if it may not.
func MayAdminister(session *core.Session) error {
	return session.Authorize(core.Access{Action: core.ActionAdminister, Name: wire.Config})
}

// AddRoute puts a route in force, in place of any with its source and kn_id, and replays what is asked for.
func (r *Router) AddRoute(ctx context.Context, session *core.Session, spec Route, replay Replay) error {
	spec.Headers = r.Complete(spec.Headers)
	now := wire.At(r.broker.Clock().Now())
	expiry, err := wire.Expiry(spec.Headers.Get(wire.Expires), now, wire.Forever)
	if err != nil {
		return err
	}
	return r.addRoute(ctx, session, routeRecord{Route: spec, Made: now, Expiry: expiry}, replay)
}

// UpdateRoute merges headers into a route, and re-aims it if the changes have a destination.
func (r *Router) UpdateRoute(ctx context.Context, session *core.Session, changes Route, replay Replay) error {
	r.editing.Lock()
	defer r.editing.Unlock()
	var record routeRecord
	err := r.withRoute(ctx, session, changes.From, changes.Headers.Get(wire.ID), func(_ *core.Tx, rt *route) { record = rt.routeRecord })
	if err == nil && changes.Headers.Has(wire.Expires) {
		record.Expiry, err = wire.Expiry(changes.Headers.Get(wire.Expires), wire.At(r.broker.Clock().Now()), wire.Forever)
	}
	// Clients ask so whether a route is there, and making it anew would cost its subscription what that holds.
	if unchanged := len(changes.Headers) == 1 && changes.To == "" && replay.since == "" && !replay.limited; err != nil || unchanged {
		return err
	}
	if record.Headers = record.Headers.With(changes.Headers...); changes.To != "" {
		record.To, record.OffHost, record.Written = changes.To, changes.OffHost, changes.Written
	}
	return r.addRoute(ctx, session, record, replay)
}

// DeleteRoute ends a route.
func (r *Router) DeleteRoute(ctx context.Context, session *core.Session, from, id string) error {
	return r.withRoute(ctx, session, from, id, r.removeRoute)
}

func (r *Router) withRoute(ctx context.Context, session *core.Session, from, id string, f func(*core.Tx, *route)) error {
	if err := maySubscribe(session, from); err != nil {
		return err
	}
	return r.broker.Update(ctx, func(tx *core.Tx) error {
		t := r.find(from)
		if t == nil || t.routes[id] == nil {
			return noRoute(from, id)
		}
		err := r.mayUse(session.Client().Principal, t.routes[id].to)
		if err == nil {
			f(tx, t.routes[id])
		}
		return err
	})
}

func (r *Router) addRoute(ctx context.Context, session *core.Session, record routeRecord, replay Replay) error {
	if err := r.checkRoute(session, record.Route); err != nil {
		return err
	}
	record.Owner, record.Queue = session.Client().Principal, ""
	return r.establish(ctx, session, record, func(tx *core.Tx, rt *route) {
		r.announceRoute(tx, rt, true)
		r.replay(tx, rt, replay)
	})
}

func (r *Router) checkRoute(session *core.Session, spec Route) error {
	if wire.IsJournal(spec.From) {
		return core.Errorf(core.CodeBadValue, "%s is a journal, out of which only a tunnel leads", core.Quote(spec.From))
	}
	if id := spec.Headers.Get(wire.ID); !utf8.ValidString(id + spec.Written) {
		return core.Errorf(core.CodeBadValue, "a route's %s and %s must be UTF-8", wire.ID, wire.To)
	}
	described := append(slices.Clip(spec.Headers), wire.Param{Name: wire.To, Value: spec.Written}, wire.Param{Name: wire.From, Value: spec.Base})
	if err := errors.Join(checkDescription("a route", described, r.broker.Limits()), maySubscribe(session, spec.From)); err != nil {
		return err
	}
	if spec.OffHost {
		return CheckHost(r.broker, spec.To)
	}
	return mayPublish(session, spec.To)
}

// CheckHost refuses a URL to which the service may not connect.
func CheckHost(b *core.Broker, url string) error {
	if allow.URL(b, url) {
		return nil
	}
	return core.Errorf(core.CodeDenied, "%s is not on this router, and not an allowed URL (<allow url>)", core.Quote(url))
}

// establish subscribes first, as a transaction cannot. The route lets events by until it is linked, and that
// shares a transaction with its replay, so the seam has no hole and no repeat. The session is nil for a route
// that is being restored.
func (r *Router) establish(ctx context.Context, session *core.Session, record routeRecord, then func(*core.Tx, *route)) (err error) {
	rt := &route{routeRecord: record, router: r, id: record.Headers.Get(wire.ID), session: r.broker.Session(core.Client{Principal: record.Owner})}
	rt.stamp = stampOf(record.Route)
	rt.deletions = record.Headers.Has(wire.Deletions) && !slices.Contains([]string{"", "false", "0"}, record.Headers.Get(wire.Deletions))
	installed := false
	defer func() {
		if !installed {
			rt.release()
		}
	}()
	if rt.filter, err = r.startFilter(ctx, session, record.Headers, rt.replacedFilter); err != nil {
		return err
	}
	if err := rt.subscribe(ctx); err != nil {
		return err
	}
	return r.broker.Update(ctx, func(tx *core.Tx) error {
		err := r.install(tx, session, rt)
		if installed = err == nil; installed {
			then(tx, rt)
		} else {
			r.prune(tx, rt.from)
		}
		return err
	})
}

// replacedFilter returns that of the route whose place this one is to take.
func (rt *route) replacedFilter() *filter {
	if from := rt.router.find(rt.From); from != nil && from.routes[rt.id] != nil {
		return from.routes[rt.id].filter
	}
	return nil
}

func (r *Router) install(tx *core.Tx, session *core.Session, rt *route) (err error) {
	if rt.from, err = r.reference(tx, rt.Owner, rt.From); err != nil {
		return err
	}
	old := rt.from.routes[rt.id]
	if most := r.settings.Load().Routes; old == nil && r.stats.Routes >= most {
		return OverLimit("the number of routes", "routes", strconv.Itoa(most))
	}
	if old != nil {
		if err := r.mayUse(rt.Owner, old.to); err != nil {
			return err
		}
	}
	if rt.OffHost {
		err = r.openQueue(tx, rt, old)
	} else if rt.to, err = r.reference(tx, rt.Owner, rt.To); err == nil {
		err = r.mayFeed(rt.Owner, rt.to)
	}
	if err != nil {
		return err
	}
	if old != nil {
		r.retire(tx, old, old.queue != rt.queue)
	}
	r.serial++
	rt.serial = r.serial
	rt.link()
	if rt.persistent = rt.outlasts(); rt.persistent && session != nil {
		r.saveRoute(tx, rt)
		tx.OnRollback(func() { rt.unlink(); rt.release() })
	}
	if rt.Expiry != wire.Never {
		r.set(&rt.expiry, time.Duration(rt.Expiry-wire.At(tx.Now())), func(tx *core.Tx) { r.removeRoute(tx, rt) })
	}
	return nil
}

// outlasts reports whether the route would mean anything after a restart.
func (rt *route) outlasts() bool {
	return rt.from.persistent && (rt.to == nil || rt.to.journal == nil || rt.to.persistent)
}

func (rt *route) link() {
	r := rt.router
	for _, end := range []**topic{&rt.from, &rt.to} { // after a rollback, either may have been removed
		if t := *end; t != nil {
			if r.find(t.name) == nil {
				r.link(t)
			}
			*end = r.find(t.name)
		}
	}
	if usurper := rt.from.routes[rt.id]; usurper != nil {
		usurper.unlink()
		usurper.release()
	}
	if rt.from.routes == nil {
		rt.from.routes = map[string]*route{}
	}
	if rt.from.routes[rt.id], rt.linked = rt, true; rt.to != nil {
		if rt.to.inbound == nil {
			rt.to.inbound = map[*route]struct{}{}
		}
		rt.to.inbound[rt] = struct{}{}
	}
	r.stats.Routes++
}

func (rt *route) unlink() {
	if !rt.linked {
		return
	}
	delete(rt.from.routes, rt.id)
	if rt.linked = false; rt.to != nil {
		delete(rt.to.inbound, rt)
	}
	rt.router.stats.Routes--
}

// release frees what a route that is not in force holds.
func (rt *route) release() {
	rt.expiry.stop()
	rt.router.stopFilter(rt.filter)
	rt.router.spawn(rt.session.Close)
}

func (r *Router) removeRoute(tx *core.Tx, rt *route) {
	if rt.linked {
		r.retire(tx, rt, true)
		r.announceRoute(tx, rt, false)
		r.prune(tx, rt.from)
	}
}

func (r *Router) retire(tx *core.Tx, rt *route, withQueue bool) {
	if rt.unlink(); withQueue && rt.queue != nil {
		r.removeQueue(tx, rt)
	}
	if !rt.persistent {
		rt.release()
		return
	}
	tx.Delete(routeKey(rt))
	tx.OnRollback(rt.link)
	tx.OnCommit(rt.release)
}

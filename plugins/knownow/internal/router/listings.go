package router

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// A listing is a topic that describes the router. Its events are made when a route asks for them, and are
// offered to its routes alone, so other subscriptions never see them.

// ConfigFile is the kn_id of the one event in /kn_config.
const ConfigFile = "config_file"

// listed returns what a listing holds for a reader, oldest first, and nothing for any other topic.
func (r *Router) listed(t *topic, reader core.Principal) (events []*core.Event) {
	switch _, last := wire.Split(t.name); {
	case !t.listing:
	case t.name == wire.Config && r.broker.Reconfigurer() != nil:
		events = append(events, r.configEvent())
	case t.name == wire.Statistics:
		events = append(events, r.statisticsEvent())
	case t.name == wire.Filters, t.parent.name == wire.Filters && (last == wire.Subtopics || last == wire.Filters[1:]):
		for _, f := range r.attachable() {
			d := f.Declaration()
			events = append(events, r.describe(t.name, d.Name, d.Name, wire.Form{{Name: "description", Value: d.Doc}}))
		}
	case last == wire.Routes:
		for _, rt := range slices.SortedFunc(maps.Values(t.parent.routes), func(a, b *route) int { return cmp.Compare(a.serial, b.serial) }) {
			events = append(events, r.describe(t.name, rt.id, rt.Written, rt.Headers))
		}
		if j := t.parent.journal; j != nil && j.tunnel != nil {
			events = append(events, r.describe(t.name, j.tunnel.id, tunnelDestination, j.tunnel.headers))
		}
	case last == wire.Subtopics:
		if t.parent.name == wire.Root {
			for _, own := range []string{wire.Config[1:], wire.Statistics[1:], wire.Filters[1:]} {
				events = append(events, r.describe(t.name, own, own, nil))
			}
		}
		for _, child := range slices.SortedFunc(maps.Values(t.parent.children), func(a, b *topic) int { return cmp.Compare(a.serial, b.serial) }) {
			if !child.listing && r.mayKnow(reader, child) {
				events = append(events, r.topicEvent(t.name, child))
			}
		}
	}
	return events
}

// mayKnow reports whether somebody may see a topic's name and properties, which takes the right to read it.
func (r *Router) mayKnow(who core.Principal, t *topic) bool {
	return r.broker.Allows(who, core.Access{Action: core.ActionSubscribe, Topic: t.name}) &&
		r.broker.Allows(who, core.Access{Action: core.ActionRead, Event: t.probe}) && r.mayUse(who, t) == nil
}

func (r *Router) describe(listing, id, payload string, headers wire.Form) *core.Event {
	return wire.Event(listing, r.Complete(headers.With(wire.Param{Name: wire.ID, Value: id}, wire.Param{Name: wire.Payload, Value: payload})))
}

func (r *Router) topicEvent(listing string, t *topic) *core.Event {
	_, name := wire.Split(t.name)
	return r.describe(listing, name, name, t.headers.With(wire.Param{Name: wire.Time, Value: strconv.FormatInt(int64(t.made)/int64(time.Second), 10)}))
}

func (r *Router) configEvent() *core.Event {
	return r.describe(wire.Config, ConfigFile, string(r.broker.Reconfigurer().Configuration()), wire.Form{{Name: wire.ContentType, Value: "application/xml"}})
}

// announce offers a listing's routes an event, which is made only if there are any.
func (r *Router) announce(tx *core.Tx, listing string, event func() *core.Event) {
	r.announceAbout(tx, listing, nil, event)
}

// announceAbout leaves out the routes whose makers may not know of a subject, if there is one.
func (r *Router) announceAbout(tx *core.Tx, listing string, subject *topic, event func() *core.Event) {
	t := r.find(listing)
	if t == nil || len(t.routes) == 0 {
		return
	}
	e, routes := event(), slices.Collect(maps.Values(t.routes))
	tx.Then(func(tx *core.Tx) {
		for _, rt := range routes {
			if subject == nil || r.mayKnow(rt.Owner, subject) {
				rt.offer(tx, e)
			}
		}
	})
}

// announceEntry says that a listing has an entry, or has it no longer.
func (r *Router) announceEntry(tx *core.Tx, listing, id string, subject *topic, exists bool, event func() *core.Event) {
	if !exists {
		event = func() *core.Event { return r.tombstone(listing, id) }
	}
	r.announceAbout(tx, listing, subject, event)
}

func (r *Router) announceTopic(tx *core.Tx, t *topic, exists bool) {
	if t.parent != nil && !t.listing {
		parent, name := wire.Split(t.name)
		listing := wire.Join(parent, wire.Subtopics)
		r.announceEntry(tx, listing, name, t, exists, func() *core.Event { return r.topicEvent(listing, t) })
	}
}

func (r *Router) announceRoute(tx *core.Tx, rt *route, exists bool) {
	listing := wire.Join(rt.From, wire.Routes)
	r.announceEntry(tx, listing, rt.id, nil, exists, func() *core.Event { return r.describe(listing, rt.id, rt.Written, rt.Headers) })
}

func (r *Router) announceTunnel(tx *core.Tx, u *Tunnel, exists bool) {
	listing := wire.Join(u.topic.name, wire.Routes)
	r.announceEntry(tx, listing, u.id, nil, exists, func() *core.Event { return r.describe(listing, u.id, tunnelDestination, u.headers) })
}

// AnnounceConfiguration gives the routes out of /kn_config the configuration in force.
func (r *Router) AnnounceConfiguration(ctx context.Context) error {
	return r.broker.Update(ctx, func(tx *core.Tx) error { r.announce(tx, wire.Config, r.configEvent); return nil })
}

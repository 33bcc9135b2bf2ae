package knownow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// command is a do_method that answers with a status event.
type command struct {
	subject string // the parameter that names its topic, and so the router that must run it
	needsID bool
	run     func(x *exchange, c call) (status, error)
}

// call is one command as it was given.
type call struct {
	ctx   context.Context
	topic string
	form  wire.Form
}

var commands = map[string]command{
	"notify":             {wire.To, false, (*exchange).notify},
	"add_notify":         {wire.To, false, (*exchange).notify},
	"update_notify":      {wire.To, true, (*exchange).updateNotify},
	"delete_notify":      {wire.To, true, (*exchange).deleteNotify},
	"clear_topic":        {wire.To, false, (*exchange).clearTopic},
	"add_topic":          {wire.To, false, (*exchange).setProperties},
	"set_topic_property": {wire.To, false, (*exchange).setProperties},
	"delete_topic":       {wire.To, false, (*exchange).deleteTopic},
	"route":              {wire.From, false, (*exchange).route},
	"add_route":          {wire.From, false, (*exchange).addRoute},
	"update_route":       {wire.From, true, (*exchange).updateRoute},
	"delete_route":       {wire.From, true, (*exchange).deleteRoute},
	"shutdown":           {"", false, (*exchange).shutdown},
}

func methods() []string {
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(commands)), pages, []string{"add_journal", "batch"})))
}

func (x *exchange) run(method string, form wire.Form) status {
	c, known := commands[method]
	if !known {
		return failure(core.Errorf(core.CodeBadValue, "unknown %s %s%s", wire.Method, core.Quote(method), core.Suggest(method, methods())))
	}
	var at place
	var err error
	if c.subject != "" {
		at, err = x.subject(form, c.subject)
	}
	var outcome status
	switch {
	case err != nil:
	case c.needsID && form.Get(wire.ID) == "":
		err = missing(wire.ID)
	case at.offHost:
		outcome, err = x.forward(at.name, method, form)
	default:
		outcome, err = c.run(x, call{x.r.Context(), at.name, form})
	}
	if err != nil {
		return failure(err)
	}
	return outcome
}

func (x *exchange) notify(c call) (status, error) {
	if wire.IsListing(c.topic) {
		return x.notifyListing(c)
	}
	return success("notified"), x.router.Notify(c.ctx, x.session, c.topic, c.form.Headers())
}

func (x *exchange) updateNotify(c call) (status, error) {
	if wire.IsListing(c.topic) {
		return x.notifyListing(c)
	}
	return success("event updated"), x.router.UpdateEvent(c.ctx, x.session, c.topic, c.form.Headers())
}

// notifyListing does what an event means to one of the router's own topics.
func (x *exchange) notifyListing(c call) (status, error) {
	parent, last := wire.Split(c.topic)
	switch {
	case c.topic == wire.Config:
		return x.reconfigure(c)
	case last != wire.Subtopics:
		return status{}, router.ReadOnly(c.topic)
	}
	child := c.form.Get(wire.ID)
	if child == "" {
		child = c.form.Get(wire.Payload)
	}
	if child == "" || strings.Contains(child, "/") {
		return status{}, core.Errorf(core.CodeBadValue, "an event in %s needs the bare name of a subtopic as its %s, not %s", wire.Subtopics, wire.ID, core.Quote(child))
	}
	var err error
	if c.topic, err = wire.Topic(wire.Join(parent, child)); err != nil {
		return status{}, err
	}
	return x.setProperties(c)
}

func (x *exchange) deleteNotify(c call) (status, error) {
	return success("event deleted"), x.router.DeleteEvent(c.ctx, x.session, c.topic, c.form.Get(wire.ID))
}

func (x *exchange) clearTopic(c call) (status, error) {
	return success("topic cleared"), x.router.ClearTopic(c.ctx, x.session, c.topic)
}

func (x *exchange) setProperties(c call) (status, error) {
	return success("topic set"), x.router.SetProperties(c.ctx, x.session, c.topic, c.form.Headers())
}

func (x *exchange) deleteTopic(c call) (status, error) {
	return success("topic deleted"), x.router.DeleteTopic(c.ctx, x.session, c.topic)
}

// route takes an empty kn_to as the end of a route. Clients repeat that, so it is no fault if the route is gone.
func (x *exchange) route(c call) (status, error) {
	if c.form.Get(wire.To) != "" {
		return x.addRoute(c)
	}
	if c.form.Get(wire.ID) == "" {
		return status{}, core.Errorf(core.CodeMissingParameter, "an empty %s deletes a route, and the request needs its %s", wire.To, wire.ID)
	}
	outcome, err := x.deleteRoute(c)
	if core.CodeOf(err) == core.CodeNotFound {
		return success("there was no such route"), nil
	}
	return outcome, err
}

func (x *exchange) addRoute(c call) (status, error) {
	if c.form.Get(wire.To) == "" {
		return status{}, missing(wire.To)
	}
	spec, replay, err := x.readRoute(c)
	if err != nil {
		return status{}, err
	}
	return success("routed"), x.router.AddRoute(c.ctx, x.session, spec, replay)
}

func (x *exchange) updateRoute(c call) (status, error) {
	changes, replay, err := x.readRoute(c)
	if err != nil {
		return status{}, err
	}
	return success("route updated"), x.router.UpdateRoute(c.ctx, x.session, changes, replay)
}

func (x *exchange) readRoute(c call) (spec router.Route, replay router.Replay, err error) {
	spec = router.Route{Base: x.base(), From: c.topic, Written: c.form.Get(wire.To), Headers: c.form.Headers()}
	if spec.Written != "" {
		to, err := x.locate(wire.To, spec.Written)
		if err != nil {
			return spec, replay, err
		}
		spec.To, spec.OffHost = to.name, to.offHost
	}
	replay, err = router.ReadReplay(c.form)
	return spec, replay, err
}

func (x *exchange) deleteRoute(c call) (status, error) {
	return success("route deleted"), x.router.DeleteRoute(c.ctx, x.session, c.topic, c.form.Get(wire.ID))
}

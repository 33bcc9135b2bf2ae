package router

import (
	"context"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// stamp is the three headers that a route gives each event, in one string. In a mailbox it stands where the
// name of a subscription would, so that all routes share the event itself.
type stamp string

var stampHeaders = [...]string{wire.RouteID, wire.RoutedFrom, wire.RouteLocation}

func stampOf(spec Route) stamp {
	id, location := spec.Headers.Get(wire.ID), spec.Headers.Get(wire.URI)
	if location == "" {
		location = spec.Base + wire.Join(spec.From, wire.Routes) + "/" + id
	}
	var text []byte
	for _, value := range []string{id, spec.Base + spec.From, location} {
		text = append(binary.BigEndian.AppendUint16(text, uint16(len(value))), value...) // mostDescription bounds them
	}
	return stamp(text)
}

func (s stamp) appendTo(headers wire.Form) wire.Form {
	for _, name := range stampHeaders {
		if len(s) < 2 {
			break
		}
		end := min(2+int(s[0])<<8+int(s[1]), len(s))
		headers, s = append(headers, wire.Param{Name: name, Value: string(s[2:end])}), s[end:]
	}
	return headers
}

func (rt *route) subscribe(ctx context.Context) error {
	source, err := rt.source(rt.Headers.Get(wire.Subscription))
	if err != nil {
		return err
	}
	source.Sink = rt.take
	rt.subscription, err = rt.session.Subscribe(ctx, source)
	return err
}

// source returns the subscription to the route's topic or, given a document, to what that finds in the topic.
func (rt *route) source(document string) (core.Source, error) {
	if document == "" {
		leaf := &core.Element{Name: "topic", Text: rt.From}
		return core.Source{Text: parser.AppendElement(nil, leaf), Root: core.NewElement("subscription").Add(leaf)}, nil
	}
	source, err := parser.Subscription(wire.Subscription, []byte(document), rt.router.broker.Limits())
	if err == nil && (source.Policy != nil || source.Name != "") {
		err = core.Errorf(core.CodeBadStructure, "%s takes neither a name nor a <notification>: the route says where its matches go", wire.Subscription)
	}
	key := core.TopicKey(rt.From)
	source.Within = []core.Condition{{
		Holds:       func(e *core.Event) bool { return e.Topic != "" && core.TopicKey(e.Topic) == key },
		Constraints: []core.Constraint{{Op: "TOPIC", Name: "@topic", Values: []core.Value{core.StringValue(key)}}},
	}}
	return source, err
}

// offer shows the route an event that is not being published.
func (rt *route) offer(tx *core.Tx, e *core.Event) {
	rt.offering = true
	rt.subscription.Offer(tx, e)
	rt.offering = false
}

// take is the sink of the route's subscription. A live event crosses in the name of its publisher, and any
// other in that of the route's maker.
func (rt *route) take(tx *core.Tx, n core.Notification) {
	if !rt.linked {
		return
	}
	if n.Gap != 0 {
		if rt.lose(tx, n.Gap, n.Reason); rt.subscription.Err() != nil { // the broker has ended it, for its cost or a fault
			tx.Then(func(tx *core.Tx) { rt.router.removeRoute(tx, rt) })
		}
		return
	}
	if !rt.offering && (rt.from.listing || rt.Expiry != wire.Never && rt.Expiry <= wire.At(tx.Now())) {
		return
	}
	for i, e := range n.Events {
		switch origin := e.Origin(); {
		case rt.offering || origin.Node == "":
			rt.carry(tx, rt.Owner, nil, n.Events[i:i+1])
		case e.Arrival().Step != rt.router.squashedStep:
			rt.carry(tx, origin.Principal, e, n.Events[i:i+1])
		}
	}
}

// carry takes one event across the route. It comes in a slice, which the journals of all routes then share.
func (rt *route) carry(tx *core.Tx, who core.Principal, cause *core.Event, alone []*core.Event) {
	r := rt.router
	if rt.to != nil && !r.broker.Allows(who, core.Access{Action: core.ActionPublish, Event: rt.to.probe}) {
		r.stats.Denied++
		return
	}
	given := alone[0]
	alone, err := rt.filter.passAlone(tx, rt.subscription, alone)
	switch {
	case alone == nil:
	case rt.OffHost:
		err = r.enqueue(tx, rt, alone)
	case rt.to.journal != nil:
		if alone, err = rt.to.filter.passAlone(tx, rt.subscription, alone); alone != nil {
			err = rt.to.journal.box.Append(tx, core.Notification{Subscription: string(rt.stamp), Events: alone})
		}
	default:
		err = tx.InjectAs(who, cause, wire.Amend(alone[0], rt.To, rt.stamp.appendTo(nil)))
	}
	switch {
	case err != nil && rt.OffHost && (r.mayLoop(given) || alone != nil && r.mayLoop(alone[0])):
		rt.countLoss(1, err.Error())
	case err != nil:
		rt.lose(tx, 1, err.Error())
	case alone != nil:
		r.stats.Routed++
	}
}

// lose tells the route's journal or the other host of events that it could not carry. A topic is not told.
func (rt *route) lose(tx *core.Tx, count int64, reason string) {
	rt.countLoss(count, reason)
	box := rt.queue
	if rt.to != nil && rt.to.journal != nil {
		box = rt.to.journal.box
	}
	if box != nil {
		_ = box.Append(tx, core.Notification{Subscription: string(rt.stamp), Gap: count, Reason: reason}) // fails only if it is gone
	}
}

func (rt *route) countLoss(count int64, reason string) {
	r := rt.router
	if r.stats.Failed++; isPowerOfTen(r.stats.Failed) || count == core.UnknownCount {
		r.log.Warn("a route could not carry an event", "from", rt.From, "route", rt.id, "error", reason, "failures", r.stats.Failed)
	}
}

// ownSettings names, in place of a mailbox's limits, what a user of the router can change.
var ownSettings = strings.NewReplacer(
	"(maxBytes)", `(<service use="knownow" queue>)`,
	"(maxCount)", "(kn_max_queue_size)",
	"(maxAge)", `(<service use="knownow" reconnect>, or kn_default_kn_expires)`,
)

// gapHeaders are those of an event that tells of a loss.
func gapHeaders(n core.Notification) wire.Form {
	return wire.Form{{Name: wire.Gap, Value: strconv.FormatInt(n.Gap, 10)}, {Name: wire.Payload, Value: ownSettings.Replace(n.Reason)}}
}

package router

import (
	"net/http"
	"net/url"
	"path"
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/plugins/notification/webhook"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// openQueue gives an off-host route its mailbox: that of the route it replaces if both go to one URL.
func (r *Router) openQueue(tx *core.Tx, rt, old *route) (err error) {
	if old != nil && old.queue != nil && old.To == rt.To {
		rt.Queue, rt.queue = old.Queue, old.queue
		return nil
	}
	if rt.Queue == "" {
		rt.Queue = "knownow/route/" + r.NewID()
	}
	options := mailbox.Options{Volatile: !rt.from.persistent, MaxBytes: int64(r.settings.Load().Queue)}
	if rt.queue, err = r.mailboxes.Open(tx, rt.Queue, options); err != nil {
		return err
	}
	courier := webhook.Courier{Broker: r.broker, Log: r.log.With("from", rt.From, "route", rt.id), URL: rt.To, GiveUp: r.givesUp}
	courier.Encode = func(item mailbox.Item) (string, []byte) {
		if item.Gap != 0 {
			courier.Log.Warn("an off-host route has lost events", "lost", item.Gap, "reason", ownSettings.Replace(item.Reason))
			return wire.FormType, []byte(notifyOfGap(rt, item).Encode())
		}
		return wire.FormType, []byte(encodeNotify(item.Events[0], stamp(item.Subscription)).Encode())
	}
	box := rt.queue
	rt.from.onceSafe(tx, func() { r.spawn(func() { courier.Run(r.ctx, box) }) }) // until the mailbox is removed
	return nil
}

// givesUp keeps one event that the other host will never take from holding up all the others, and counts it.
func (r *Router) givesUp(status int) bool {
	if status != http.StatusBadRequest && status != http.StatusRequestEntityTooLarge && status != http.StatusUnprocessableEntity {
		return false
	}
	return r.broker.Update(r.ctx, func(*core.Tx) error { r.stats.Failed++; return nil }) == nil
}

func (r *Router) removeQueue(tx *core.Tx, rt *route) {
	if waiting := rt.queue.Stats().Count; waiting > 0 {
		r.log.Warn("an off-host route has ended with events that were not delivered", "from", rt.From, "route", rt.id, "lost", waiting)
	}
	rt.queue.Remove(tx)
}

// mayLoop reports whether a notice of an event's loss could go round between routers for ever.
func (r *Router) mayLoop(e *core.Event) bool {
	return hopsOf(e) >= r.broker.Limits().Hops || wire.Header(e, wire.Gap) != ""
}

// enqueue bounds the hosts that an event visits, since the broker's count of hops begins anew on each.
func (r *Router) enqueue(tx *core.Tx, rt *route, alone []*core.Event) error {
	if most := r.broker.Limits().Hops; hopsOf(alone[0]) >= most {
		return core.TooLarge("the number of off-host routes that the event has crossed", "hops", strconv.Itoa(most))
	}
	return rt.queue.Append(tx, core.Notification{Subscription: string(rt.stamp), Events: alone})
}

func hopsOf(e *core.Event) int {
	hops, _ := strconv.Atoi(wire.Header(e, wire.RouteHops)) // none is 0
	return max(hops, 0)
}

// encodeNotify returns the request that publishes an event at the URL that it is posted to. Attributes with the
// names of parameters that steer a request are left out, or a publisher could command the other router.
func encodeNotify(e *core.Event, by stamp) wire.Form {
	extra := append(by.appendTo(nil), wire.Param{Name: wire.RouteHops, Value: strconv.Itoa(hopsOf(e) + 1)})
	return append(wire.FormOf(e, extra).Headers(), wire.Param{Name: wire.Method, Value: "notify"}, wire.Param{Name: wire.ResponseFormat, Value: "simple"})
}

// notifyOfGap tells the other host of a loss as a tunnel would be told. The notice for a refused event goes on
// from that event's hops, so that routers which refuse each other's notices come to an end.
func notifyOfGap(rt *route, item mailbox.Item) wire.Form {
	hops := 0
	if len(item.Events) > 0 {
		hops = hopsOf(item.Events[0])
	}
	to, _ := url.Parse(rt.To) // it has been found among the allowed URLs
	location := url.URL{Scheme: to.Scheme, Host: to.Host, Path: path.Join("/", to.Path, wire.Gap)}
	notice := wire.Event("", gapHeaders(item.Notification).With(
		wire.Param{Name: wire.ID, Value: path.Base(rt.Queue) + "-" + item.Cursor.String()}, // the same at each try
		wire.Param{Name: wire.Time, Value: strconv.FormatInt(item.Appended.Unix(), 10)},
		wire.Param{Name: wire.RouteHops, Value: strconv.Itoa(hops)},
	))
	return encodeNotify(notice, rt.stamp).With(wire.Param{Name: wire.RouteLocation, Value: location.String()})
}

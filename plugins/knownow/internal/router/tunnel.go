package router

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// tunnelDestination is the kn_to of a tunnel, and so its payload in kn_routes.
const tunnelDestination = "javascript:"

// mostAtOnce is how many events a tunnel takes from its journal at a time.
const mostAtOnce = 512

// Tunnel is the reader of a journal. One goroutine at a time may receive from it.
type Tunnel struct {
	router  *Router
	topic   *topic
	who     core.Principal
	id      string
	headers wire.Form
	base    string
	reader  *mailbox.Reader
	expiry  alarm

	ctx context.Context
	end context.CancelFunc

	replay Replay
	past   uint64 // the position of the last event from before it opened
	taken  core.Cursor

	mu   sync.Mutex
	sent core.Cursor
}

// OpenTunnel makes a journal if need be, and ends any tunnel that it has. Asked for no replay, the new one
// begins with what no tunnel has sent. Base is the router's URL.
func (r *Router) OpenTunnel(ctx context.Context, session *core.Session, base, name string, headers wire.Form, replay Replay) (*Tunnel, error) {
	if !wire.IsJournal(name) {
		return nil, core.Errorf(core.CodeBadValue, "a route with no %s is a tunnel, which leads out of a topic that ends in /%s, not %s",
			wire.To, wire.Journal, core.Quote(name))
	}
	expiry, err := wire.Expiry(headers.Get(wire.Expires), wire.At(r.broker.Clock().Now()), wire.Forever)
	if err == nil {
		err = checkDescription("a tunnel", headers, r.broker.Limits())
	}
	if err == nil {
		err = maySubscribe(session, name)
	}
	if err != nil {
		return nil, err
	}
	u := &Tunnel{router: r, who: session.Client().Principal, headers: r.Complete(headers), base: base, replay: replay}
	u.id = u.headers.Get(wire.ID)
	u.ctx, u.end = context.WithCancel(r.ctx)
	err = r.broker.Update(ctx, func(tx *core.Tx) (err error) {
		if t := r.find(name); (t == nil || t.journal.tunnel == nil) && r.stats.Tunnels >= r.settings.Load().Tunnels {
			return core.Errorf(core.CodeOverflow, "%w", OverLimit("the number of tunnels", "tunnels", strconv.Itoa(r.settings.Load().Tunnels)))
		}
		if u.topic, err = r.reference(tx, u.who, name); err != nil {
			return err
		}
		return r.attach(tx, u, expiry)
	})
	if err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

func (r *Router) attach(tx *core.Tx, u *Tunnel, expiry wire.Moment) (err error) {
	j := u.topic.journal
	if old := j.tunnel; old != nil {
		r.closeTunnel(tx, old)
	}
	after := j.sent
	if u.replay.limited || u.replay.since != "" {
		after = core.ParseCursor(u.replay.since)
	}
	if u.reader, err = j.box.Read(after); err != nil {
		return err
	}
	j.tunnel, u.sent, u.past = u, j.sent, j.box.Stats().Newest.Position
	j.stale.stop()
	r.stats.Tunnels++
	if expiry != wire.Never {
		r.set(&u.expiry, time.Duration(expiry-wire.At(tx.Now())), func(tx *core.Tx) { r.closeTunnel(tx, u) })
	}
	r.announceTunnel(tx, u, true)
	return nil
}

func (r *Router) closeTunnel(tx *core.Tx, u *Tunnel) {
	if u.topic != nil && u.topic.journal.tunnel == u {
		r.detach(u)
		r.announceTunnel(tx, u, false)
		r.awaitTunnel(u.topic)
	}
}

func (r *Router) detach(u *Tunnel) {
	u.end()
	u.reader.Close()
	u.expiry.stop()
	r.stats.Tunnels--
	u.mu.Lock()
	defer u.mu.Unlock()
	u.topic.journal.tunnel, u.topic.journal.sent = nil, u.sent
}

// Context ends when the tunnel is closed, expires or is replaced, or its journal or the router goes.
func (u *Tunnel) Context() context.Context { return u.ctx }

// Interrupt makes Receive fail. The journal keeps the tunnel until Close, so a write that is under way can
// still be counted as sent.
func (u *Tunnel) Interrupt() { u.end() }

// Close ends the tunnel. Its journal waits a while for another.
func (u *Tunnel) Close() {
	u.end()
	u.router.maintain(func(tx *core.Tx) { u.router.closeTunnel(tx, u) })
}

// Receive waits for events and visits each, with headers to put over its own. A loss is an event with kn_gap.
// The error says why the tunnel has ended.
func (u *Tunnel) Receive(visit func(e *core.Event, extra wire.Form) error) error {
	items, err := u.receive()
	if err == nil {
		err = cmp.Or(u.ctx.Err(), u.router.mayUse(u.who, u.topic)) // the permissions may have changed
	}
	extra := make(wire.Form, 0, len(stampHeaders)+1)
	for i := 0; i < len(items) && err == nil; i++ {
		item := &items[i]
		extra = append(extra[:0], wire.Param{Name: wire.Checkpoint, Value: item.Cursor.String()})
		if u.taken = item.Cursor; item.Gap != 0 {
			err = visit(u.notice(item), extra)
		} else {
			err = visit(item.Events[0], stamp(item.Subscription).appendTo(extra))
		}
	}
	return err
}

// Sent says that all that Receive has visited is written, so that the next tunnel need not send it.
func (u *Tunnel) Sent() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.sent = u.taken
}

func (u *Tunnel) receive() (items []mailbox.Item, err error) {
	if u.replay.limited {
		u.replay.limited = false
		if items, err = u.catchUp(); len(items) > 0 || err != nil {
			return items, err
		}
	}
	return u.reader.Receive(u.ctx, mostAtOnce)
}

// catchUp returns what the replay asks for of the past, and what has come since.
func (u *Tunnel) catchUp() (chosen []mailbox.Item, err error) {
	now, young := u.router.broker.Clock().Now(), 0
	for done := false; !done; {
		items, err := u.reader.Take(u.ctx, mostAtOnce)
		if err != nil {
			return nil, err
		}
		done = len(items) == 0 || items[len(items)-1].Cursor.Position > u.past+1
		for _, item := range items {
			switch {
			case item.Cursor.Position > u.past+1: // the notice of a loss stands just after the last event lost
				chosen = append(chosen, item)
			case item.Gap == 0 && now.Sub(item.Appended) <= u.replay.age && !hasExpired(item, now):
				chosen, young = append(chosen, item), young+1
			}
		}
	}
	return slices.Delete(chosen, 0, max(young-u.replay.most, 0)), nil
}

func hasExpired(item mailbox.Item, now time.Time) bool {
	expiry, err := wire.Expiry(wire.Header(item.Events[0], wire.Expires), wire.At(item.Appended), wire.Forever)
	return err == nil && expiry <= wire.At(now)
}

// notice has a location of its own, or a client would take it for an event of the route that lost something.
func (u *Tunnel) notice(item *mailbox.Item) *core.Event {
	return wire.Event(u.topic.name, u.router.Complete(stamp(item.Subscription).appendTo(gapHeaders(item.Notification)).With(
		wire.Param{Name: wire.RouteLocation, Value: u.base + wire.Join(u.topic.name, wire.Gap)},
	)))
}

package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// The Link in the origin of an event from a peer is the prefix, the id of the node where it entered, a slash and
// its hops so far.
const linkPrefix = "peer/"

// sourceOf returns the node where an event entered, unless that is this one. An injected event entered here.
func sourceOf(origin core.Origin) (id string, came bool) {
	rest, came := strings.CutPrefix(origin.Link, linkPrefix)
	id, _, hasHops := strings.Cut(rest, "/")
	return id, came && hasHops && origin.Hops == 0
}

// hopsOf counts the injections between an event and a publish, on whichever nodes.
func hopsOf(origin core.Origin) int {
	rest, came := strings.CutPrefix(origin.Link, linkPrefix)
	_, text, _ := strings.Cut(rest, "/")
	if earlier, err := strconv.Atoi(text); came && err == nil {
		return origin.Hops + earlier
	}
	return origin.Hops
}

// intake is the receiving end of the stream from one node. It has a goroutine, so that a slow subscriber holds up
// neither the link nor what passes through it.
type intake struct {
	queue    chan delivery
	position *core.Cursor                // of the last entry taken; nil if it must be read from the store
	placing  atomic.Pointer[core.Cursor] // of the event that is being published
	failed   atomic.Bool                 // a commit has been rolled back since the position was read
}

type delivery struct {
	part
	cargo []cargo
	by    core.Principal
}

// offer drops what there is no room for. Those are copies, since a stream has fewer parts on their way.
func (in *intake) offer(d delivery) {
	select {
	case in.queue <- d:
	default:
	}
}

// Observe implements [core.Observer]. It puts an event's position in the event's own commit, so that a crash can
// neither repeat it nor lose it.
func (m *mesh) Observe(tx *core.Tx, e *core.Event) {
	origin := e.Origin()
	if origin.Link == "" {
		return
	}
	if id, came := sourceOf(origin); came {
		if n := m.node(id); n != nil {
			if at := n.intake.placing.Load(); at != nil {
				n.savePosition(tx, *at)
			}
		}
	}
}

func (n *node) savePosition(tx *core.Tx, at core.Cursor) {
	if !n.intake.failed.Load() && n.ctx.Err() == nil {
		tx.Put([]byte(positionPrefix+n.id), at.Append(nil))
		tx.OnRollback(func() { n.intake.failed.Store(true) })
	}
}

func (m *mesh) takeIn(n *node) {
	for {
		select {
		case <-n.ctx.Done():
			return
		case d := <-n.intake.queue:
			if err := m.take(n, d); err != nil {
				if n.intake.position = nil; n.ctx.Err() == nil && !errors.Is(err, core.ErrClosed) {
					m.warn("events from a peer could not be stored, and will come again", err)
				}
			} else if at := *n.intake.position; at.Epoch == d.Epoch {
				m.forward(&frame{From: m.id, Life: mostNodes, Ack: &ack{To: n.id, Epoch: at.Epoch, Through: at.Position}}, nil)
			}
		}
	}
}

var errRolledBack = errors.New("a commit failed")

// take publishes what is new in a part, if nothing is missing before it. It returns once that is safe.
func (m *mesh) take(n *node, d delivery) error {
	in := &n.intake
	if err := m.readPosition(n); err != nil {
		return err
	}
	before, at := *in.position, in.position
	if at.Epoch != d.Epoch && d.After == 0 {
		if *at = (core.Cursor{Epoch: d.Epoch}); before.Epoch != "" {
			m.reportGap(n, "it had forgotten this service", anySubscription)
		}
	}
	if at.Epoch != d.Epoch || d.After > at.Position {
		return nil
	}
	for _, e := range d.Entries {
		switch {
		case in.failed.Load():
			return errRolledBack
		case e.At <= at.Position:
			m.counts.repeats.Add(1)
			continue
		case e.Event != 0:
			if err := m.publish(n, d, e); err != nil {
				return err
			}
		case e.Knew != nil:
			m.reportGap(n, "it was out of reach when this subscription began", beyond(*e.Knew))
		default:
			m.reportGap(n, e.Lost, anySubscription)
		}
		at.Position = e.At
	}
	if at.Position = max(at.Position, d.Through); *at == before {
		return nil
	}
	err := m.broker.Update(n.ctx, func(tx *core.Tx) error {
		n.savePosition(tx, *at)
		return n.ctx.Err()
	})
	if err == nil && in.failed.Load() {
		return errRolledBack
	}
	return err
}

func (m *mesh) readPosition(n *node) error {
	if n.intake.position != nil {
		return nil
	}
	if err := m.broker.Update(n.ctx, func(tx *core.Tx) error { tx.Barrier(); return nil }); err != nil {
		return err
	}
	text, found, err := store.Get(m.store, []byte(positionPrefix+n.id))
	if err != nil {
		return err
	}
	if n.intake.position = new(core.Cursor); found {
		*n.intake.position = core.ParseCursor(string(text))
	}
	n.intake.failed.Store(false)
	return nil
}

// publish returns nil once the event has its place, or is refused for good. It does not wait for the commit.
func (m *mesh) publish(n *node, d delivery, what entry) error {
	session := m.broker.Session(core.Client{Principal: d.by, Link: linkPrefix + n.id + "/" + strconv.Itoa(what.Hops)})
	defer session.Close()
	n.intake.placing.Store(&core.Cursor{Epoch: d.Epoch, Position: what.At})
	defer n.intake.placing.Store(nil)
	for backoff := (core.Backoff{First: 10 * time.Millisecond, Longest: time.Second}); ; {
		e, err := d.cargo[what.Event-1].decode(m.broker.Limits())
		if err == nil {
			err = submit(n.ctx, session, e)
		}
		switch code := core.CodeOf(err); {
		case err == nil:
			m.counts.received.Add(1)
		case n.ctx.Err() != nil, code == core.CodeClosed, code == core.CodeCommitFailed:
			return err
		case code == core.CodeUnavailable, code == core.CodeRateLimited:
			if m.warn("events from a peer cannot be taken yet", err); !backoff.Wait(n.ctx, m.broker.Clock()) {
				return err
			}
			continue
		default:
			m.refuse(n, e, err)
		}
		return nil
	}
}

func submit(ctx context.Context, session *core.Session, e *core.Event) (err error) {
	if receipt := session.Submit(ctx, e); receipt.Settled() {
		_, err = receipt.Wait(ctx)
	}
	return err
}

// refuse tells the subscribers who might have got the event, since its publisher cannot be told. The event is nil
// if it could not be read. What the permissions deny is no loss.
func (m *mesh) refuse(n *node, e *core.Event, why error) {
	m.warn("an event from a peer was refused", fmt.Errorf("from %s: %w", core.Quote(m.nameOf(n)), why))
	if code := core.CodeOf(why); code == core.CodeDenied || code == core.CodeUnauthenticated {
		m.counts.denied.Add(1)
		return
	}
	m.counts.refused.Add(1)
	m.reportGap(n, "an event was refused here ("+string(core.CodeOf(why))+")", func(s *core.Subscription) bool {
		return e == nil || m.broker.Allows(s.Principal(), core.Access{Action: core.ActionRead, Event: e}) &&
			slices.ContainsFunc(s.Leaves(), func(leaf *core.Leaf) bool { return meeting(leaf.Constraints())(e) })
	})
}

func anySubscription(*core.Subscription) bool { return true }

// reportGap marks the intake as failed if the notice could not be stored, so that its cause comes again.
func (m *mesh) reportGap(from *node, why string, concerns func(*core.Subscription) bool) {
	name := m.nameOf(from)
	if m.broker.Update(from.ctx, func(tx *core.Tx) error { tellGap(tx, name, why, concerns); return nil }) != nil {
		from.intake.failed.Store(true)
	}
}

// tellGap gives no count, since it is not known which of the events a subscription would have selected.
func tellGap(tx *core.Tx, peer, why string, concerns func(*core.Subscription) bool) {
	const longest = 500
	reason := fmt.Sprintf("events from the peer %s may have been missed: %s", core.Quote(peer), strings.ToValidUTF8(why[:min(len(why), longest)], ""))
	tx.BeginOutage(reason, func(s *core.Subscription) bool { return !isFeed(s) && concerns(s) }).End(tx)
}

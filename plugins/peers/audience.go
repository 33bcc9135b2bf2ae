package peers

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
)

const (
	feedName = "peers/out"
	// passedOver stands in the Subscription of a notice whose Reason is the digests of an interest.
	passedOver = "peers/passed-over"
)

// audience puts each event that enters here in the mailboxes of the peers that want it. It gets them through one
// subscription, the feed, which exists only while a peer is known.
type audience struct {
	*mesh
	session *core.Session
	feed    *core.Subscription // belongs to whoever tends the nodes

	// The rest is guarded by the broker.
	index      core.Index
	wishes     map[*core.Leaf]wish
	members    []*node
	candidates []*core.Leaf
	chosen     []*node // for the event at hand
	unmarked   []*node // are away, do not get that event, and have not been left word of such a thing
	at         core.Point
	committed  uint64 // all events up to this step are in their mailboxes
}

// wish is one want of one node.
type wish struct {
	node  *node
	meets func(*core.Event) bool
}

// hearing is the audience's part of a node.
type hearing struct {
	advert   *advert // the one in force, which may be behind the latest
	leaves   map[string]*core.Leaf
	chosen   bool
	passedAt int64 // when an event was last not kept for it
	marked   bool  // its mailbox says that this happened since it went away
}

func newAudience(s *core.Setup, m *mesh) (*audience, error) {
	index, err := content.Dispatcher.New(s)
	return &audience{
		mesh: m, session: m.broker.Session(core.Client{Principal: core.Self()}),
		index: index, wishes: map[*core.Leaf]wish{}, committed: math.MaxUint64,
	}, err
}

func isFeed(s *core.Subscription) bool { return s.ID() == feedName && s.Principal().IsSelf() }

// keepFed starts or ends the feed, and renews it when it has overrun its budget or has been closed by hand.
func (a *audience) keepFed(ctx context.Context, needed bool) error {
	if !needed && a.feed != nil {
		a.feed.Close()
		a.feed = nil
	}
	if !needed || a.feed != nil && a.feed.Err() == nil {
		return nil
	}
	source := core.Source{
		Name: feedName, Root: core.NewElement("subscription").Add(core.NewElement("filter")),
		Within: []core.Condition{{Holds: a.choose}}, Sink: a.keep,
	}
	if a.feed != nil {
		source.Install = func(tx *core.Tx, _ *core.Subscription) error {
			a.reportLoss(tx, "the subscription "+feedName+" had ended there")
			return nil
		}
	}
	source.Replaces = a.broker.Subscription(feedName) // a client's too, or taking the name would keep all events from peers
	feed, err := a.session.Subscribe(ctx, source)
	if err == nil {
		a.feed = feed
	}
	return err
}

// choose finds out what [audience.keep] must do with an event, and reports whether that is anything.
func (a *audience) choose(e *core.Event) bool {
	a.chosen, a.unmarked, a.at = a.chosen[:0], a.unmarked[:0], e.Arrival()
	if _, came := sourceOf(e.Origin()); came || !slices.ContainsFunc(*a.exports.Load(), func(x *export) bool { return x.covers(e) }) {
		return false
	}
	a.candidates = a.index.Match(e, a.candidates[:0])
	for _, leaf := range a.candidates {
		if w := a.wishes[leaf]; !w.node.hearing.chosen && w.meets(e) {
			w.node.hearing.chosen = true
		}
	}
	for _, n := range a.members {
		h := &n.hearing
		if h.chosen {
			a.chosen, h.chosen = append(a.chosen, n), false
		} else if h.passedAt = a.at.Nanos; !h.marked && n.away.Load() {
			a.unmarked = append(a.unmarked, n)
		}
	}
	return len(a.chosen)+len(a.unmarked) > 0
}

func (a *audience) keep(tx *core.Tx, notification core.Notification) {
	if notification.Gap != 0 {
		// The reason stays here, since it may tell of an event that a peer may not read.
		a.warn("events may not have gone to peers", errors.New(notification.Reason))
		a.reportLoss(tx, "its own log says why")
		return
	}
	for _, n := range a.unmarked {
		a.markPassedOver(tx, n)
	}
	for _, n := range a.chosen {
		for i := range notification.Events { // an output filter may have made several
			a.post(tx, n, core.Notification{Events: notification.Events[i : i+1]})
		}
	}
	step := a.at.Step
	a.committed = min(a.committed, step-1)
	tx.OnCommit(func() {
		a.committed = step
		a.toSend.raise()
	})
}

func (a *audience) post(tx *core.Tx, to *node, n core.Notification) {
	box, err := a.mailboxes.Open(tx, mailboxPrefix+to.id, a.options)
	if err == nil {
		err = box.Append(tx, n)
	}
	if err != nil {
		tx.Prepare(func() error { return err }) // so that the publisher is told
	}
}

// reportLoss tells each peer that wants anything.
func (a *audience) reportLoss(tx *core.Tx, reason string) {
	for _, n := range a.members {
		if len(n.hearing.leaves) > 0 {
			a.post(tx, n, core.Notification{Gap: core.UnknownCount, Reason: reason})
		}
	}
	tx.OnCommit(a.toSend.raise)
}

// markPassedOver leaves word for a node that is away. It may have gained subscriptions that nobody here knows of.
func (a *audience) markPassedOver(tx *core.Tx, n *node) {
	n.hearing.marked = true
	tx.OnRollback(func() { n.hearing.marked = false })
	a.post(tx, n, core.Notification{Subscription: passedOver, Gap: core.UnknownCount, Reason: digestsOf(n.hearing.advert.Interest)})
}

// review marks a node that has just been found to be away, since it may have been so for the link's timeout.
func (a *audience) review(tx *core.Tx, n *node) {
	h := &n.hearing
	switch {
	case !n.away.Load():
		h.marked = false
	case !h.marked && h.passedAt != 0 && tx.Now().Sub(time.Unix(0, h.passedAt)) < 2*a.timeout:
		a.markPassedOver(tx, n)
	}
}

// follow puts the interest of an advert in force. With nil, the node leaves the audience.
func (a *audience) follow(n *node, latest *advert) {
	h := &n.hearing
	stale, wanted := h.leaves, []want(nil)
	if a.members = slices.DeleteFunc(a.members, func(other *node) bool { return other == n }); latest != nil {
		a.members, wanted = append(a.members, n), latest.Interest
	}
	h.advert, h.leaves = latest, make(map[string]*core.Leaf, len(wanted))
	for _, w := range wanted {
		if leaf := stale[string(w)]; leaf != nil {
			h.leaves[string(w)] = leaf
			delete(stale, string(w))
		} else if h.leaves[string(w)] == nil {
			constraints, _ := w.constraints() // the advert has been checked
			leaf = core.NewLeaf(constraints...)
			h.leaves[string(w)], a.wishes[leaf] = leaf, wish{n, meeting(constraints)}
			a.index.Add(leaf)
		}
	}
	for _, leaf := range stale {
		a.index.Remove(leaf)
		delete(a.wishes, leaf)
	}
}

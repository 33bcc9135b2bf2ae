package peers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// For each node the store has its advert, the position of the last entry taken from it, and a mailbox.
const (
	advertPrefix   = "peers/advert/"
	positionPrefix = "peers/position/"
	mailboxPrefix  = "peer/"
)

var dependant = store.Dependant{Service: "peers", Prefix: advertPrefix}

// longestFleeting is how long to wait for a node that cannot come back from a restart.
const longestFleeting = time.Minute

// recall puts the stored interests in force before any client is served, so that events wait from the start.
func (m *mesh) recall(ctx context.Context) error {
	var problems []error
	err := m.store.Scan([]byte(advertPrefix), func(key, value []byte) error {
		a := new(advert)
		if err := errors.Join(json.Unmarshal(value, a), a.check()); err != nil {
			problems = append(problems, fmt.Errorf("the record %s is passed over: %w", core.Quote(string(key)), err))
			return nil
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.nodes[a.Node] == nil {
			m.addNode(a)
		}
		return nil
	})
	nodes := m.allNodes()
	if problems = append(problems, err); len(nodes) == 0 {
		return errors.Join(problems...)
	}
	missed, err := dependant.Missed(m.store)
	if problems = append(problems, err, m.record(ctx, nodes), m.audience.keepFed(ctx, true)); missed {
		problems = append(problems, m.broker.Update(ctx, func(tx *core.Tx) error {
			m.audience.reportLoss(tx, "it ran without the service peers")
			dependant.Resume(tx)
			return nil
		}))
	}
	m.toTend.raise()
	return errors.Join(problems...)
}

// tend keeps the store and the audience in step with the adverts.
func (m *mesh) tend() {
	var alarm <-chan time.Time
	for m.toTend.await(m.ctx, alarm) {
		nodes := m.allNodes() // once, or an interest could be in force before the feed is
		err := errors.Join(m.audience.keepFed(m.ctx, len(nodes) > 0), m.record(m.ctx, nodes))
		if err != nil && m.ctx.Err() == nil && !errors.Is(err, core.ErrClosed) {
			m.warn("what peers want cannot be put in force yet", err)
		}
		if alarm = nil; m.audience.feed != nil || err != nil {
			alarm = time.After(min(time.Second, m.forget))
		}
	}
}

func (m *mesh) record(ctx context.Context, nodes []*node) error {
	var problem error
	err := m.broker.Update(ctx, func(tx *core.Tx) error {
		for _, n := range nodes {
			latest, overdue := m.standingOf(n)
			if overdue {
				m.drop(tx, n, latest)
				continue
			}
			if latest != n.hearing.advert || n.box.Load() == nil {
				if err := m.save(tx, n, latest); err != nil {
					problem = fmt.Errorf("for %s: %w", core.Quote(latest.title()), err)
					continue
				}
			}
			m.audience.review(tx, n)
		}
		return nil
	})
	return errors.Join(err, problem)
}

func (m *mesh) save(tx *core.Tx, n *node, latest *advert) error {
	box, err := m.mailboxes.Open(tx, mailboxPrefix+n.id, m.options)
	if err != nil {
		return err
	}
	value, _ := json.Marshal(latest) // it has nothing that JSON lacks
	tx.Put([]byte(advertPrefix+n.id), value)
	m.saveIdentity(tx)
	dependant.Declare(tx)
	m.audience.follow(n, latest)
	tx.OnRollback(func() { n.box.Store(nil) }) // so that it is saved again
	tx.OnCommit(func() {
		n.box.Store(box)
		m.toSend.raise()
	})
	return nil
}

// standingOf returns a node's latest advert. If the node has been away for too long, it takes it off the graph.
func (m *mesh) standingOf(n *node) (latest *advert, overdue bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	patience := m.forget
	if n.advert.Fleeting {
		patience = min(patience, longestFleeting)
	}
	if overdue = n.via == nil && m.broker.Clock().Now().Sub(n.since) >= patience; overdue {
		delete(m.nodes, n.id)
		for _, c := range m.links {
			delete(c.told, n.id)
		}
	}
	return n.advert, overdue
}

// drop forgets a node. If that comes back, it learns of its loss from the new mailbox's epoch.
func (m *mesh) drop(tx *core.Tx, n *node, last *advert) {
	n.cancel()
	m.audience.follow(n, nil)
	var waiting int64
	if box := m.mailboxes.Box(mailboxPrefix + n.id); box != nil {
		waiting = box.Stats().Count
		box.Remove(tx)
	}
	tx.Delete([]byte(advertPrefix + n.id))
	tx.Delete([]byte(positionPrefix + n.id))
	m.counts.dropped.Add(int(waiting))
	m.log.Warn("a peer has been out of reach for too long, and is forgotten", "peer", last.title(), "dropped", waiting)
	tellGap(tx, last.title(), "it was out of reach for too long, and is forgotten", anySubscription)
}

package peers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// reroute needs the lock. Of the shortest paths it takes one whose first hop has the least id. As every node does
// so, the paths from one node form a tree, and an event for several peers passes each link once.
func (m *mesh) reroute() {
	type route struct {
		via      *connection
		distance int
	}
	routes := map[string]route{}
	var queue []*node
	for _, c := range slices.SortedStableFunc(slices.Values(m.links), compareLinks) {
		if n := m.nodes[c.other]; n != nil && routes[n.id].via == nil {
			routes[n.id], queue = route{c, 1}, append(queue, n)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		near := routes[queue[0].id]
		for _, id := range queue[0].advert.Neighbours {
			if n := m.nodes[id]; n != nil && routes[id].via == nil && slices.Contains(n.advert.Neighbours, queue[0].id) {
				routes[id], queue = route{near.via, near.distance + 1}, append(queue, n)
			}
		}
	}
	for id, n := range m.nodes {
		n.via, n.distance = routes[id].via, routes[id].distance
		if away := n.via == nil; n.away.Swap(away) != away {
			n.since = m.broker.Clock().Now()
		}
	}
	m.topology++
	m.wakeLinks()
	m.toTend.raise()
	m.toSend.raise()
}

// compareLinks orders by neighbour, and puts a link with a principal before an anonymous one.
func compareLinks(a, b *connection) int {
	return cmp.Or(cmp.Compare(a.other, b.other), cmp.Compare(b.principal.Name, a.principal.Name))
}

// nextHop returns nil for a node that is out of reach.
func (m *mesh) nextHop(id string) *connection {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.nodes[id]; n != nil {
		return n.via
	}
	return nil
}

// receive acts on a frame from a neighbour. What cannot go on is dropped, since its source will send it again.
func (m *mesh) receive(f *frame, by *connection) error {
	if f.Advert != nil {
		return m.hear(f.Advert, by)
	}
	if f.Ack != nil && f.Ack.To == m.id {
		m.noteAck(f.From, core.Cursor{Epoch: f.Ack.Epoch, Position: f.Ack.Through})
	}
	by.received.add(len(f.cargo))
	for _, p := range f.Parts {
		if n := m.node(f.From); n != nil && p.To == m.id {
			n.intake.offer(delivery{p, f.cargo, by.principal})
		}
	}
	if f.Life--; f.Life > 0 {
		m.forward(f, by)
	}
	return nil
}

// forward sends the parts of a frame, or its acknowledgement, each over its next hop. By is the link that it
// came by, or nil if it begins here.
func (m *mesh) forward(f *frame, by *connection) {
	if f.Ack != nil {
		if c := m.nextHop(f.Ack.To); c != nil {
			c.enqueue(&frame{From: f.From, Life: f.Life, Ack: f.Ack})
		}
	}
	branches := map[*connection][]part{}
	for _, p := range f.Parts {
		if c := m.nextHop(p.To); c != nil {
			branches[c] = append(branches[c], p)
		}
	}
	for c, parts := range branches {
		branch := m.branch(f, parts, by, c)
		if !c.enqueue(branch) {
			m.warn("events will have to be sent again", fmt.Errorf("more than %s waits to be written to %s", core.FormatSize(mostQueued), c.address))
			continue
		}
		c.sent.add(len(branch.cargo))
		if m.counts.sent.Add(len(branch.cargo)); by != nil {
			m.counts.relayed.Add(len(branch.cargo))
		}
	}
}

// branch returns a frame of some parts, with just the events that they need and that may pass between the links.
func (m *mesh) branch(f *frame, parts []part, by, to *connection) *frame {
	branch := &frame{From: f.From, Life: f.Life}
	_, guarded := core.Find[core.Authorizer](m.broker)
	places := make([]int, len(f.cargo)+1) // in the branch, by those in f
	for _, p := range parts {
		entries := p.Entries
		p.Entries = make([]entry, 0, len(entries))
		for _, e := range entries {
			if e.Event != 0 && places[e.Event] == 0 {
				load := f.cargo[e.Event-1]
				var err error
				if guarded {
					err = m.mayPass(load, by, to)
				}
				switch {
				case err == nil:
					branch.cargo = append(branch.cargo, load)
					places[e.Event] = len(branch.cargo)
				case errors.Is(err, errDenied):
					m.counts.denied.Add(1)
					continue
				default:
					e = entry{At: e.At, Lost: "an event could not be checked against the permissions on its way: " + err.Error()}
				}
			}
			e.Event = places[e.Event]
			p.Entries = append(p.Entries, e)
		}
		branch.Parts = append(branch.Parts, p)
	}
	return branch
}

var errDenied = errors.New("the permissions deny it")

// mayPass treats a relay as a publish by one neighbour that the other reads.
func (m *mesh) mayPass(load cargo, by, to *connection) (err error) {
	e := load.event
	if e == nil {
		if e, err = load.decode(m.broker.Limits()); err != nil {
			return err
		}
	}
	if by != nil && !m.broker.Allows(by.principal, core.Access{Action: core.ActionPublish, Event: e}) ||
		!m.broker.Allows(to.principal, core.Access{Action: core.ActionRead, Event: e}) {
		return errDenied
	}
	return nil
}

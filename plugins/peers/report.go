package peers

import (
	"slices"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

type counts struct{ sent, relayed, received, repeats, denied, refused, dropped *core.Counter }

func (m *mesh) declareMetrics(s *core.Setup) {
	m.counts = counts{
		sent:     s.Counter("peers_sent_total", "Events that were put on a link, those sent again too."),
		relayed:  s.Counter("peers_relayed_total", "Of those, the ones that had entered at another peer."),
		received: s.Counter("peers_received_total", "Events from peers that were published here."),
		repeats:  s.Counter("peers_repeats_total", "Events and notices from peers that were dropped because they had come before."),
		denied:   s.Counter("peers_denied_total", "Events that the permissions kept from coming in, going out or passing through."),
		refused:  s.Counter("peers_refused_total", "Events from peers that a limit or an input filter refused."),
		dropped:  s.Counter("peers_dropped_total", "Events that waited for a peer and were given up."),
	}
	sum := func(name, help string, of func(peerState) int64) {
		s.Gauge(name, help, func() (total float64) {
			for _, p := range m.survey() {
				total += float64(of(p))
			}
			return total
		})
	}
	sum("peers_known", "Peers that are known, near or far.", func(peerState) int64 { return 1 })
	sum("peers_reachable", "Of those, the ones to which there is a path.", func(p peerState) int64 { return int64(min(p.distance, 1)) })
	sum("peers_waiting", "Events and notices that peers have yet to acknowledge.", func(p peerState) int64 { return p.waiting })
	s.Gauge("peers_filters", "Filters of other peers that are in force here.", func() float64 { return float64(len(m.audience.wishes)) })
	s.Gauge("peers_links", "Links that are up, whichever end dialled.", func() float64 { return float64(m.countLinks()) })
}

func (d *dialer) declareMetrics(s *core.Setup) {
	s.Gauge("peer_link_up", "1 while the link is connected, else 0.", func() float64 {
		if d.state().up {
			return 1
		}
		return 0
	})
	d.connections = s.Counter("peer_link_connections_total", "Connections that were made to the peer.")
	d.traffic.sent.metric = s.Counter("peer_link_sent_total", "Events that were put on the link.")
	d.traffic.received.metric = s.Counter("peer_link_received_total", "Events that came over the link, for this service or for others.")
}

// warnings keeps a stream of bad events from flooding the log.
type warnings struct {
	sync.Mutex
	began  time.Time
	counts map[string]int // of each warning since then
}

func (m *mesh) warn(what string, err error) {
	const period, most = 10 * time.Second, 5
	w, attributes := &m.warnings, []any{"error", err}
	w.Lock()
	defer w.Unlock()
	if time.Since(w.began) >= period {
		w.began, w.counts = time.Now(), map[string]int{}
	}
	if w.counts[what]++; w.counts[what] == most {
		attributes = append(attributes, "further", "not logged for up to "+period.String())
	}
	if w.counts[what] <= most {
		m.log.Warn(what, attributes...)
	}
}

// peerState is what people are told of a node.
type peerState struct {
	id, name, title string
	via             string
	distance        int // 0 while it is away
	since           time.Time
	filters         int
	waiting         int64
}

func (m *mesh) survey() (peers []peerState) {
	for _, n := range m.allNodes() {
		m.mu.Lock()
		p := peerState{id: n.id, name: n.advert.Name, title: n.advert.title(), distance: n.distance, since: n.since, filters: len(n.advert.Interest)}
		if n.via != nil {
			p.via = n.via.address
		}
		m.mu.Unlock()
		if box := n.box.Load(); box != nil {
			p.waiting = box.Stats().Count
		}
		peers = append(peers, p)
	}
	return peers
}

// linkState is what people are told of a link.
type linkState struct {
	up    bool
	since time.Time
	other string // the neighbour's id, while it is up
	fault error  // why it is down; nil until the first attempt has ended
}

func (d *dialer) state() linkState {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.linkState
}

// list shows a dialer in the console, until the function that it returns is called.
func (m *mesh) list(d *dialer) (unlist func()) {
	d.mu.Lock()
	d.since = m.broker.Clock().Now()
	d.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dialers = append(m.dialers, d)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.dialers = slices.DeleteFunc(m.dialers, func(other *dialer) bool { return other == d })
	}
}

// Panels implements [panel.Provider]. A service that has no peers gets no page for them.
func (m *mesh) Panels() []panel.Panel {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.nodes)+len(m.dialers)+len(m.links) == 0 {
		return nil
	}
	return []panel.Panel{{
		Name: "links", Title: "Links", Doc: "What joins this service to others.",
		View: func(*panel.Request) ([]panel.Section, error) {
			return []panel.Section{m.linkTable(), m.peerTable()}, nil
		},
	}}
}

func (m *mesh) linkTable() panel.Table {
	table := panel.Table{
		Title: "Links to peers", Empty: "There are no links to peers.",
		Columns: []string{"Address", "Role", "Peer", "Principal", "State", "Since", "Sent", "Received", "Fault"},
	}
	add := func(address, role string, who core.Principal, s linkState, t *traffic) {
		peer, fault, badge := "", "", panel.Badge{Text: "connecting", Tone: panel.Warning}
		if n := m.node(s.other); n != nil {
			peer = m.nameOf(n)
		}
		if s.up {
			badge = panel.Badge{Text: "up", Tone: panel.Good}
		} else if s.fault != nil {
			fault, badge = s.fault.Error(), panel.Badge{Text: "down", Tone: panel.Bad}
		}
		table.Rows = append(table.Rows, []panel.Cell{panel.Code(address), role, peer, who.Name, badge, s.since, t.sent.Load(), t.received.Load(), fault})
	}
	m.mu.Lock()
	dialers, links := slices.Clone(m.dialers), slices.Clone(m.links)
	m.mu.Unlock()
	for _, d := range dialers {
		role := "named"
		if d.found {
			role = "found"
		}
		add(d.target.String(), role, d.principal, d.state(), &d.traffic)
	}
	for _, c := range links {
		if c.accepted {
			add(c.address, "accepted", c.principal, linkState{up: true, since: c.since, other: c.other}, c.traffic)
		}
	}
	return table
}

func (m *mesh) peerTable() panel.Table {
	table := panel.Table{
		Title: "Peers", Columns: []string{"Peer", "State", "Since", "Distance", "Next hop", "Filters", "Waiting"}, Empty: "No peer is known.",
		Note: "This service is " + (&advert{Node: m.id, Name: m.name}).title() + ".",
	}
	for _, p := range m.survey() {
		badge, distance := panel.Badge{Text: "out of reach", Tone: panel.Bad}, panel.Cell("")
		if p.distance > 0 {
			badge, distance = panel.Badge{Text: "reachable", Tone: panel.Good}, p.distance
		}
		table.Rows = append(table.Rows, []panel.Cell{p.title, badge, p.since, distance, panel.Code(p.via), p.filters, p.waiting})
	}
	return table
}

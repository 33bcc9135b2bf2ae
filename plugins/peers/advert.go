package peers

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// advert is what a node tells all others of itself. Once made, it is never changed.
type advert struct {
	Node       string   `json:"node"`
	Version    uint64   `json:"version"`
	Name       string   `json:"name"`
	Fleeting   bool     `json:"fleeting,omitempty"`
	Neighbours []string `json:"neighbours"`
	Interest   []want   `json:"interest"`
}

const (
	idLength    = 16
	longestName = 100
	mostNodes   = 255 // besides this one
)

var idPattern = regexp.MustCompile(fmt.Sprintf(`^[0-9a-f]{%d}$`, idLength))

// title tells apart nodes of one host.
func (a *advert) title() string { return strings.TrimSpace(a.Name + " " + a.Node[:6]) }

func (a *advert) check() error {
	size := 0
	for _, w := range a.Interest {
		if _, err := w.constraints(); err != nil {
			return err
		}
		size += len(w)
	}
	switch {
	case slices.ContainsFunc(append([]string{a.Node}, a.Neighbours...), func(id string) bool { return !idPattern.MatchString(id) }):
		return errors.New("an id is malformed")
	case len(a.Name) > longestName, len(a.Neighbours) > mostLinks, len(a.Interest) > mostWants, size > mostWantBytes:
		return errors.New("its name, neighbours or filters are past their limits")
	}
	return nil
}

func (m *mesh) noticeSubscription(*core.Subscription, bool) {
	if !m.resubscribed.Swap(true) {
		m.toAdvertise.raise()
	}
}

// advertise keeps this node's advert true, for as long as there is a link to hear it.
func (m *mesh) advertise() {
	var interest []want
	for m.toAdvertise.await(m.ctx, nil) {
		began := time.Now()
		if m.countLinks() == 0 {
			continue
		}
		if m.resubscribed.Swap(false) {
			var exact bool
			if interest, exact = interestOf(m.broker.Subscriptions()); !exact {
				m.warn("asking peers for every event", fmt.Errorf("the subscriptions have more than %d different filters, or %d bytes of them", mostWants, mostWantBytes))
			}
		}
		if web.ShuttingDown(m.broker) {
			return // the subscriptions that have ended may be back, and events should wait for them
		}
		pause := 4 * time.Since(began) // so that many subscriptions which come and go cannot take a core
		if outbid := m.renewAdvert(interest); outbid {
			m.warn("peers have a later advert of this service than its own", errors.New("the clock went back, or another service runs on a copy of the data directory"))
			pause = time.Second
		}
		signal(nil).await(m.ctx, time.After(pause))
	}
}

func (m *mesh) renewAdvert(interest []want) (outbid bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := &advert{Node: m.id, Name: m.name, Fleeting: m.fleeting, Interest: interest}
	for _, c := range m.links {
		next.Neighbours = append(next.Neighbours, c.other)
	}
	slices.Sort(next.Neighbours)
	next.Neighbours = slices.Compact(next.Neighbours)
	// The clock makes versions grow across restarts, with no wait for the disk.
	next.Version = max(uint64(time.Now().UnixMicro()), m.outbid+1)
	if last := m.self; last != nil {
		outbid = m.outbid > last.Version
		same := slices.Equal(last.Neighbours, next.Neighbours) && slices.EqualFunc(last.Interest, interest, func(a, b want) bool { return bytes.Equal(a, b) })
		if same && !outbid {
			return false
		}
		next.Version = max(next.Version, last.Version+1)
	}
	m.self = next
	m.wakeLinks()
	return outbid
}

// hear takes an advert that has come over a link.
func (m *mesh) hear(a *advert, by *connection) error {
	if err := a.check(); err != nil {
		return fmt.Errorf("an advert is faulty: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch n := m.nodes[a.Node]; {
	case a.Node == m.id:
		m.outbid = max(m.outbid, a.Version)
		m.toAdvertise.raise()
		return nil
	case n == nil && len(m.nodes) >= mostNodes:
		m.warn("a peer is left out", fmt.Errorf("%s would be past the limit of %d known peers", a.title(), mostNodes))
		return nil
	case n == nil:
		m.addNode(a)
		m.reroute()
	case a.Version > n.advert.Version:
		was := n.advert
		if n.advert = a; !slices.Equal(was.Neighbours, a.Neighbours) {
			m.reroute()
		}
	}
	by.told[a.Node] = max(by.told[a.Node], a.Version)
	m.wakeLinks()
	m.toTend.raise()
	return nil
}

// news needs the lock. It returns the adverts that the other end of a link lacks. Those of nodes that are away
// are left out, or a forgotten node would be learnt again.
func (m *mesh) news(c *connection) (news []*advert) {
	consider := func(a *advert) {
		if a != nil && a.Version > c.told[a.Node] {
			news, c.told[a.Node] = append(news, a), a.Version
		}
	}
	consider(m.self)
	for _, n := range m.nodes {
		if n.via != nil {
			consider(n.advert)
		}
	}
	return news
}

// wakeLinks needs the lock.
func (m *mesh) wakeLinks() {
	for _, c := range m.links {
		c.toWrite.raise()
	}
}

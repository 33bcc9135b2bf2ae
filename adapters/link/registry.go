package link

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

var linksService = core.Service{
	Name:    "links",
	Doc:     "Shows the links to other brokers in the console, and knows the events that have crossed them. Any link selects it.",
	Example: `<service use="links"/>`,
	New: func(*core.Setup) (any, error) {
		return &registry{links: map[[2]string]*link{}, crossings: newCrossings()}, nil
	},
}

// registry is what the links of one broker share. It outlasts changes of the plan.
type registry struct {
	crossings crossings

	mu    sync.Mutex
	links map[[2]string]*link // by kind and name
}

// replace adds a link, and returns the one that had its name.
func (r *registry) replace(l *link) (earlier *link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]string{l.kind, l.name}
	earlier, r.links[key] = r.links[key], l
	return earlier
}

func (r *registry) remove(l *link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := [2]string{l.kind, l.name}; r.links[key] == l {
		delete(r.links, key)
	}
}

// named returns the link that an event's origin names, or nil.
func (r *registry) named(name string) *link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.links[[2]string{kindBridge, name}], r.links[[2]string{kindDispatcher, name}])
}

// Panels implements [panel.Provider].
func (r *registry) Panels() []panel.Panel {
	return []panel.Panel{
		{Name: "links", Title: "Links", Doc: "The dispatchers and bridges that join this service to other brokers.", View: r.view},
		{Name: panel.Status, View: r.viewLosses},
	}
}

func (r *registry) all() []*link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.links), func(a, b *link) int { return strings.Compare(a.name, b.name) })
}

// viewLosses puts on the status page what no subscriber here may have been told.
func (r *registry) viewLosses(*panel.Request) ([]panel.Section, error) {
	var down, missed, unsent, waiting int64
	for _, l := range r.all() {
		if !l.status().up {
			down++
		}
		missed, unsent, waiting = missed+l.counts.missed.Load(), unsent+l.counts.unsent.Load(), waiting+l.backlog()
	}
	return []panel.Section{panel.Figures{Title: "Links", Items: []panel.Figure{
		{Label: "Down", Value: down}, {Label: "Waiting", Value: waiting}, {Label: "Missed", Value: missed}, {Label: "Unsent", Value: unsent},
	}}}, nil
}

func (r *registry) view(*panel.Request) ([]panel.Section, error) {
	states := panel.Table{Title: "State", Columns: []string{"Link", "Role", "Broker", "State", "Since", "Last warning"}, Empty: "There are no links."}
	traffic := panel.Table{
		Title: "Messages", Columns: []string{"Link", "Received", "Echoes", "Skipped", "Refused", "Missed", "Sent", "Unsent", "Waiting"}, Empty: states.Empty,
	}
	for _, l := range r.all() {
		state, c := l.status(), &l.counts
		states.Rows = append(states.Rows, []panel.Cell{l.name, l.kind, panel.Code(l.endpoint.URL.String()), state.badge(), state.since, l.latestComplaint()})
		traffic.Rows = append(traffic.Rows, []panel.Cell{
			l.name, c.received.Load(), c.echoes.Load(), c.skipped.Load(), c.refused.Load(), c.missed.Load(), c.sent.Load(), c.unsent.Load(), l.backlog(),
		})
	}
	return []panel.Section{states, traffic}, nil
}

func (s state) badge() panel.Badge {
	switch {
	case s.up:
		return panel.Badge{Text: "up", Tone: panel.Good}
	case s.fault == nil:
		return panel.Badge{Text: "connecting", Tone: panel.Warning}
	}
	return panel.Badge{Text: "down", Tone: panel.Bad}
}

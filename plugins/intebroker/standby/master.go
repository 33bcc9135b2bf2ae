package standby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/web"
)

// master is the service on the server that runs the whole configuration.
type master struct {
	settings
	broker  *core.Broker
	log     *slog.Logger
	store   store.Store
	term    *term
	lineage lineage

	mu    sync.Mutex
	feeds map[string]*feed
}

func newMaster(s *core.Setup) (any, error) {
	settings, err := readSettings(s)
	m := &master{settings: settings, broker: s.Broker(), log: s.Logger(), feeds: map[string]*feed{}}
	m.store, _ = core.Find[store.Store](s)
	s.OnStart(m.start)
	s.Go(m.watch)
	s.Gauge(linksGauge, linksHelp, func() float64 {
		return float64(len(slices.DeleteFunc(m.standbys(), func(l Link) bool { return l.State != stateFollowing })))
	})
	s.Gauge(lagGauge, lagHelp, func() float64 { return m.freshest().lagOrInfinity() })
	s.Gauge(behindGauge, behindHelp, func() float64 { return float64(m.freshest().Behind) })
	return m, err
}

func (m *master) start(ctx context.Context) (err error) {
	if m.term, err = termOf(ctx); err != nil {
		return err
	}
	if m.lineage, err = claimLineage(m.store); err != nil || m.partner.discovery == nil {
		return err
	}
	return m.partner.discovery.SetRole(Master)
}

// Routes implements [web.Router].
func (m *master) Routes() []web.Route {
	return []web.Route{
		statusRoute(m.status),
		adminRoute("GET "+feedPath, m.serveFeed),
		adminRoute("POST "+progressPath, m.noteProgress),
		adminRoute("POST "+PromotePath, func(http.ResponseWriter, *http.Request, *core.Session) error {
			return core.Errorf(core.CodeConflict, "this server is the master already")
		}),
	}
}

func (m *master) status() Status {
	status := m.lineage.status(Master, m.broker.Node())
	status.Standbys = m.standbys()
	return status
}

func (m *master) standbys() []Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	links := []Link{}
	for f := range maps.Values(m.feeds) {
		links = append(links, f.link())
	}
	slices.SortFunc(links, func(a, b Link) int { return cmp.Compare(a.Address, b.Address) })
	return links
}

// freshest returns the standby whose promotion would lose least.
func (m *master) freshest() (best Link) {
	least := math.Inf(1)
	for _, l := range m.standbys() {
		if l.lagOrInfinity() < least {
			best, least = l, l.lagOrInfinity()
		}
	}
	return best
}

// errSuperseded ends the term of a master whose standby has been promoted.
var errSuperseded = errors.New("another server has been promoted")

// watch looks out for another master, since this one may have been cut off or frozen while it was replaced.
func (m *master) watch(ctx context.Context) {
	for said := ""; core.Sleep(ctx, core.SystemClock(), 2*m.partner.beat()); {
		rivals, err := m.partner.survey(ctx, true)
		for _, rival := range rivals {
			switch {
			case rival.lineage().supersedes(m.lineage):
				m.log.Error("another server has been promoted, so this one stops being master", "master", rival.url, "term", rival.Term)
				m.term.end(errSuperseded)
				return
			case rival.Node == m.broker.Node():
				err = fmt.Errorf("the partner %s is this server itself", rival.url)
			case m.lineage.supersedes(rival.lineage()):
				err = fmt.Errorf("the former master at %s has yet to step down", rival.url)
			default:
				err = fmt.Errorf("%s is a master too, with other data: stop one of the two", rival.url)
			}
		}
		if ctx.Err() == nil && err != nil && err.Error() != said {
			m.log.Error("there may be two masters", "error", err)
		}
		said = fmt.Sprint(err)
	}
}

// Panels adds the standbys to the console's status page.
func (m *master) Panels() []panel.Panel {
	return []panel.Panel{{Name: panel.Status, View: func(*panel.Request) ([]panel.Section, error) {
		table := panel.Table{Title: "Standbys", Columns: []string{"Address", "State", "Commits behind", "Lag"}, Empty: "No standby follows this server."}
		for _, l := range m.standbys() {
			table.Rows = append(table.Rows, []panel.Cell{panel.Code(l.Address), l.State, l.Behind, l.DescribeLag()})
		}
		return []panel.Section{table}, nil
	}}}
}

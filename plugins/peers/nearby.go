package peers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

// Nearby links to the services that mDNS finds.
var Nearby = core.Service{
	Name:    "nearbyPeers",
	Doc:     "Links as a peer, with no credentials, to each master that mDNS finds on the local network.",
	Example: `<service use="nearbyPeers" name="PLANT"/>`,
	Params:  core.Params{core.String("name").Repeated().Doc("The announced names to link to. Without any, all.")},
	Rules: core.Rules{
		Needs:  []string{"service:peers", "service:discovery"},
		Brings: []core.Component{Filter, Protocol, discovery.Discovery},
	},
	New: newFinder,
}

// mostAbsences is how many times in a row a service may fail to answer before it is no longer dialled.
const mostAbsences = 3

type finder struct {
	mesh      *mesh
	discovery *discovery.Announcer
	names     []string
	found     map[string]*finding // by URL
	dialling  sync.WaitGroup
}

type finding struct {
	*dialer
	stop     context.CancelFunc
	absences int
}

func newFinder(s *core.Setup) (any, error) {
	m, err := meshOf(s)
	f := &finder{mesh: m, names: s.Strings("name"), found: map[string]*finding{}}
	if f.discovery, _ = core.Find[*discovery.Announcer](s); f.discovery == nil {
		err = errors.Join(err, errors.New(`the service "discovery" is not the built-in one`))
	}
	s.Go(f.run)
	return f, err
}

func (f *finder) run(ctx context.Context) {
	defer f.dialling.Wait()
	ticker := time.NewTicker(longestPause)
	defer ticker.Stop()
	for more := true; more; more = signal(nil).await(ctx, ticker.C) {
		announcements, err := f.discovery.Browse(ctx)
		if err != nil && ctx.Err() == nil {
			f.mesh.warn("cannot look for peers", err)
		}
		for _, known := range f.found {
			known.absences++
		}
		for _, a := range announcements {
			if f.wants(a) {
				f.meet(ctx, a.URL)
			}
		}
		for url, known := range f.found {
			if known.absences >= mostAbsences && !known.state().up {
				known.stop()
				delete(f.found, url)
			}
		}
	}
}

func (f *finder) wants(a discovery.Announcement) bool {
	named := len(f.names) == 0 || slices.ContainsFunc(f.names, func(name string) bool { return strings.EqualFold(name, a.Name) })
	return named && a.Role == discovery.Master
}

func (f *finder) meet(ctx context.Context, url string) {
	if known := f.found[url]; known != nil {
		known.absences = 0
		return
	}
	target, err := client.ParseTarget(url, nil)
	if err == nil && len(f.found) >= mostNodes {
		err = errors.New("more have answered than the limit of known peers")
	}
	if err != nil {
		f.mesh.warn("a service that mDNS found is passed over", err)
		return
	}
	d := &dialer{mesh: f.mesh, target: target, longestPause: longestPause, found: true}
	ctx, stop := context.WithCancel(ctx)
	f.found[url] = &finding{dialer: d, stop: stop}
	f.dialling.Go(func() { d.run(ctx) })
}

package peers

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Service is what the other components of the package share. By itself it opens no link.
var Service = core.Service{
	Name:    "peers",
	Doc:     "Knows the peers and what they want, and keeps events for each until it has them. The filter and the protocol peers select it.",
	Example: `<service use="peers" name="north" forget="7d"/>`,
	Params: core.Params{
		core.String("name").Doc("What other peers call this one in logs, notices and the console. Without it, the host's name."),
		core.Size("maxBytes").Positive().Doc("How much may wait for one peer before the oldest is dropped. Without it 1 GiB, or 32 MiB if the store is in memory or a cluster's."),
		core.Duration("forget").Default("24h").Positive().Doc("How long a peer may be out of reach before what waits for it is dropped. One whose store is in memory gets at most a minute."),
		core.Duration("timeout").Default("10s").Positive().Doc("How long a link may be silent before it counts as lost."),
	},
	Rules: core.Rules{Needs: []string{"service:store"}, Brings: []core.Component{mailbox.Mailbox, filter.Filter}, After: []string{"service:mailbox"}},
	New:   func(s *core.Setup) (any, error) { return newMesh(s) },
}

var onService = core.Rules{Needs: []string{"service:peers"}, Brings: []core.Component{Service}}

// Filter is the peer-publishing filter. Without it a service only receives and relays.
var Filter = core.InputFilter{
	Name:    "peers",
	Doc:     "Publishes events to the peers that want them too, and refuses one that rules have passed between peers for more than the limit of hops.",
	Example: `<filter use="peers" topic="/orders/**"/>`,
	Params:  core.Params{core.String("topic").Repeated().Doc("The patterns of the topics that may go to peers. Without any, all events may.")},
	Rules:   core.Rules{Needs: onService.Needs, Brings: onService.Brings, Privileged: true},
	New:     newExport,
}

// Protocol lets other peers link to the service.
var Protocol = core.Protocol{
	Tag:     "peers",
	Doc:     "Lets other peers link to this service, and answers with the peers that it knows.",
	Example: `<peers/>`,
	Rules:   onService,
	Handle:  listPeers,
}

// export is one use of the filter. The service picks events up after the last input filter and through the
// output filters, so that a peer sees nothing which a subscriber would not.
type export struct{ topics []func(string) bool }

func (x *export) covers(e *core.Event) bool {
	return len(x.topics) == 0 || slices.ContainsFunc(x.topics, func(matches func(string) bool) bool { return matches(e.Topic) })
}

func newExport(s *core.Setup) (core.Admit, error) {
	m, err := meshOf(s)
	if err != nil {
		return nil, err
	}
	x := new(export)
	for _, pattern := range s.Strings("topic") {
		matches, err := core.TopicPattern(pattern)
		if err != nil {
			return nil, s.Errorf("topic", "%w", err)
		}
		x.topics = append(x.topics, matches)
	}
	s.OnStart(func(context.Context) error {
		m.changeExports(func(all []*export) []*export { return append(all, x) })
		return nil
	})
	s.OnStop(func(context.Context) error {
		m.changeExports(func(all []*export) []*export {
			return slices.DeleteFunc(all, func(other *export) bool { return other == x })
		})
		return nil
	})
	return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
		if origin := e.Origin(); origin.Hops > 0 && origin.Link != "" {
			if most := m.broker.Limits().Hops; hopsOf(origin) > most {
				return nil, core.TooLarge("the number of hops", "hops", strconv.Itoa(most))
			}
		}
		return e, nil
	}, nil
}

func meshOf(scope core.Scope) (*mesh, error) {
	if m, found := core.Find[*mesh](scope); found {
		return m, nil
	}
	return nil, errors.New(`the service "peers" is not the built-in one`)
}

func listPeers(r *core.Request) (*core.Element, error) {
	if err := r.Session.Authorize(peering); err != nil {
		return nil, err
	}
	m, err := meshOf(r.Session.Broker())
	if err != nil {
		return nil, err
	}
	answer := core.NewElement("peers", "id", m.id, "name", m.name)
	for _, p := range m.survey() {
		answer.Add(core.NewElement("peer", "id", p.id, "name", p.name, "reachable", strconv.FormatBool(p.distance > 0),
			"distance", strconv.Itoa(p.distance), "filters", strconv.Itoa(p.filters), "waiting", strconv.FormatInt(p.waiting, 10)))
	}
	return answer, nil
}

// Package knownow is the pack that stands in for the KnowNow Event Router. It speaks the router's HTTP protocol,
// and keeps its topics, routes and journals on a broker. Select [Pack].
package knownow

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Pack selects all that the router is made of but a store, a dispatcher and a listener.
var Pack = core.Pack{
	Name:    "knownow",
	Doc:     "Serves the programs that were written for the KnowNow Event Router.",
	Example: `<pack use="knownow"/>`,
	Members: []core.Component{Service, mailbox.Mailbox, topic.Topic},
}

// Service answers at /kn.
var Service = core.Service{
	Name:    "knownow",
	Doc:     "Keeps KnowNow's topics, routes and journals, and answers its requests.",
	Example: `<service use="knownow" expiry="600" persistent="/orders/**"/>`,
	Params:  params,
	Rules:   core.Rules{Needs: []string{"service:mailbox", "predicate:topic"}, Brings: []core.Component{admission}},
	New:     newServer,
}

// admission comes before the order, so that no subscription sees a duplicate or what is posted to a journal.
var admission = core.InputFilter{
	Name:    router.AdmissionFilter,
	Doc:     "Applies the filters of KnowNow's topics, and squashes duplicates. The service selects it.",
	Example: `<filter use="knownow"/>`,
	Rules:   core.Rules{Needs: []string{"service:knownow"}},
	New: func(s *core.Setup) (core.Admit, error) {
		server, _ := core.Find[*server](s)
		return func(tx *core.Tx, e *core.Event) (*core.Event, error) { return server.router.Admit(tx, e) }, nil
	},
}

// server is the running service.
type server struct {
	settings
	*lasting
	broker *core.Broker
}

// lasting is what a server hands to the next when its parameters change.
type lasting struct {
	router   *router.Router
	servers  atomic.Int32
	restored chan struct{}
	streams  sync.RWMutex // each open tunnel holds it for reading
}

func newServer(s *core.Setup) (any, error) {
	settings, err := readSettings(s.Args)
	if err != nil {
		return nil, err
	}
	mailboxes, hasMailboxes := core.Find[*mailbox.Registry](s)
	ledger, hasLedger := core.Find[core.Ledger](s)
	if !hasMailboxes || !hasLedger {
		return nil, core.Errorf(core.CodeMissingNeed, `the services "mailbox" and "store" are not ones that KnowNow can use`)
	}
	server := &server{settings: settings, broker: s.Broker()}
	server.lasting = &lasting{router: router.New(s.Broker(), mailboxes, ledger, s.Logger(), &server.routing), restored: make(chan struct{})}
	s.OnStart(server.start)
	s.OnForce(server.takeEffect)
	s.OnStop(server.stop)
	for _, statistic := range router.Statistics {
		s.Gauge("knownow_"+statistic.Name, statistic.Help, func() float64 { return float64(statistic.Read(server.router)) })
	}
	return server, nil
}

func (s *server) start(context.Context) error {
	if running, ok := core.Find[*server](s.broker); ok {
		s.lasting = running.lasting
	}
	s.servers.Add(1)
	return nil
}

func (s *server) takeEffect(ctx context.Context) error {
	select {
	case <-s.restored:
		return s.router.Configure(ctx, &s.routing)
	default:
		defer close(s.restored)
		return s.router.Restore(ctx)
	}
}

// farewell is how long the tunnels of a closing broker may take to send what is left.
const farewell = time.Second

func (s *server) stop(ctx context.Context) error {
	if s.servers.Add(-1) > 0 {
		return nil
	}
	ended := make(chan struct{})
	go func() {
		s.streams.Lock() // for good
		close(ended)
	}()
	select {
	case <-s.broker.Closing():
		select {
		case <-ended:
		case <-time.After(farewell):
		}
	default:
	}
	s.router.Close(ctx)
	<-ended
	return nil
}

// Observe implements [core.Observer].
func (s *server) Observe(tx *core.Tx, e *core.Event) { s.router.Observe(tx, e) }

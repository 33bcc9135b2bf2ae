// Package discovery lets a service be found by name on the local network, with multicast DNS and DNS-SD.
//
// [Discovery] announces a service. [Resolve] and [Browse] find services, and need no broker:
//
//	client, err := espalier.Dialer{Resolve: discovery.Resolve}.Dial(ctx, "name://BROKER")
package discovery

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// Discovery is the service that answers to a name. Its running value is a [*Announcer].
var Discovery = core.Service{
	Name:    "discovery",
	Doc:     "Announces the service on the local network over mDNS, so that clients find it as name://NAME.",
	Example: `<service use="discovery" name="BROKER"/>`,
	Params: core.Params{
		core.String("name").Default("BROKER").Doc("The name that clients ask for: up to 48 ASCII letters, digits, hyphens and underscores, in any case."),
		core.String("role").Default(Master).Doc("What the service is among those of its name. A name resolves only to a master."),
		core.String("interface").Repeated().Doc("The network interfaces to use, if not all on which the listener can be reached."),
	},
	Rules: core.Rules{After: []string{"service:listen"}}, // not Needs: check sees a file before serve has added its listener
	New:   newService,
}

// Announcer is a running [Discovery]. It is safe for concurrent use.
type Announcer struct {
	broker     *core.Broker
	log        *slog.Logger
	interfaces []string

	mu        sync.Mutex
	self      Announcement // with the listener's own URL
	responder *responder   // nil while it does not answer
	fault     error        // why it does not, if it should
}

func newService(setup *core.Setup) (any, error) {
	s := &Announcer{
		broker: setup.Broker(), log: setup.Logger(),
		interfaces: slices.DeleteFunc(slices.Clone(setup.Strings("interface")), func(name string) bool { return name == "" }),
		self:       Announcement{Name: setup.String("name"), Role: strings.ToLower(setup.String("role")), Node: setup.Broker().Node()},
	}
	var problems []error
	for _, param := range []string{"name", "role"} {
		if err := checkWord(param, setup.String(param)); err != nil {
			problems = append(problems, setup.Errorf(param, "%w", err))
		}
	}
	_, listens := core.Find[listener](setup)
	setup.OnStart(func(ctx context.Context) error {
		if !listens {
			return errors.New("there is no <listen> to announce")
		}
		return s.checkMachine(ctx)
	})
	setup.Go(s.announce)
	setup.Gauge("discovery_interfaces", "Network interfaces on which the service answers to its name.", func() float64 {
		on, _ := s.status()
		return float64(len(on))
	})
	return s, errors.Join(problems...)
}

// checkMachine finds the faults that waiting would not mend, while they can still refuse the configuration.
func (s *Announcer) checkMachine(ctx context.Context) error {
	all, err := net.Interfaces()
	if err != nil {
		return err
	}
	var known []string
	for _, i := range all {
		known = append(known, i.Name)
	}
	for _, name := range s.interfaces {
		if !slices.Contains(known, name) {
			return core.Errorf(core.CodeBadValue, "there is no network interface %s; this machine has %s", core.Quote(name), strings.Join(known, ", "))
		}
	}
	socket, err := bind(ctx, group.String())
	if err != nil {
		return err
	}
	return socket.Close()
}

// Identity returns the name and the role that the service announces.
func (s *Announcer) Identity() (name, role string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.self.Name, s.self.Role
}

// SetRole announces another role from now on. Nothing is announced before the plan is in force, so a component
// that calls this as it starts is never taken for the configured role.
func (s *Announcer) SetRole(role string) error {
	if err := checkWord("role", role); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.self.Role = strings.ToLower(role); s.responder == nil {
		return nil
	}
	return s.responder.update(s.self)
}

// Browse is the function [Browse] on the configured interfaces, less this service itself. It may be called from
// another component's [core.Setup.OnStart].
func (s *Announcer) Browse(ctx context.Context) ([]Announcement, error) {
	found, err := Browse(ctx, s.interfaces...)
	return slices.DeleteFunc(found, s.isSelf), err
}

func (s *Announcer) isSelf(a Announcement) bool { return a.Node == s.broker.Node() }

func (s *Announcer) status() (on links, fault error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.responder == nil {
		return nil, s.fault
	}
	return s.responder.on, nil
}

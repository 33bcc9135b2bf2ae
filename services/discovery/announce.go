package discovery

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// recheck is how often the interfaces are looked at: addresses come late, change and go.
const recheck = 2 * time.Second

// listener is a running <listen>.
type listener interface {
	Addr() net.Addr
	URL() string
}

// announce answers until the broker begins to close, so that no client is sent to a service that is draining.
func (s *Announcer) announce(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-s.broker.Closing():
			stop()
		case <-ctx.Done():
		}
	}()
	defer s.withdraw()
	for isNew := false; ctx.Err() == nil; {
		due, cancel := core.Alarm(s.broker.Clock(), recheck)
		on, renewed := s.refresh(ctx)
		if renewed {
			s.warnOfRivals(ctx, on)
		} else if isNew {
			s.sayAgain()
		}
		isNew = renewed
		select {
		case <-due:
		case <-ctx.Done():
			cancel()
		}
	}
}

// refresh opens a new responder if the links are not those of the present one.
func (s *Announcer) refresh(ctx context.Context) (on links, renewed bool) {
	chosen, on, err := s.choose()
	if present, _ := s.status(); err == nil && on.equal(present) {
		return on, false
	}
	s.withdraw()
	s.mu.Lock()
	if err == nil {
		s.self.URL = chosen.URL()
		s.responder, err = openResponder(ctx, s.self, addressOf(chosen), on)
	}
	self, known := s.self, s.fault
	s.fault = err
	s.mu.Unlock()
	switch {
	case err != nil && (known == nil || known.Error() != err.Error()):
		s.log.Error("cannot be found by name; trying again", "name", self.Name, "error", err)
	case err != nil:
	case addressOf(chosen).Addr().IsLoopback():
		s.log.Warn("announced to this machine only, because the listener is on loopback", "name", self.Name, "role", self.Role)
	default:
		s.log.Info("announced", "name", self.Name, "role", self.Role, "interfaces", on.String())
	}
	return on, err == nil
}

// sayAgain makes up for a lost packet, and for the goodbye of the service that a reconfiguration has replaced.
func (s *Announcer) sayAgain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.responder != nil {
		s.responder.tellBrowsers(presence)
	}
}

func (s *Announcer) withdraw() {
	s.mu.Lock()
	old := s.responder
	s.responder = nil
	s.mu.Unlock()
	if old != nil {
		old.close()
	}
}

// choose returns the listener to announce, and where: the first that other machines can reach, or else one on loopback.
func (s *Announcer) choose() (chosen listener, on links, err error) {
	usable, err := usableLinks(s.interfaces)
	if err != nil {
		return nil, nil, err
	}
	for _, l := range core.FindAll[listener](s.broker) {
		address := addressOf(l).Addr()
		if reached := usable.reaching(address); len(reached) > 0 && (chosen == nil || addressOf(chosen).Addr().IsLoopback() && !address.IsLoopback()) {
			chosen, on = l, reached
		}
	}
	if chosen == nil {
		return nil, nil, core.Errorf(core.CodeUnavailable, "no listener has an IPv4 address of %s", usable)
	}
	return chosen, on, nil
}

func addressOf(l listener) netip.AddrPort {
	address, _ := netip.ParseAddrPort(l.Addr().String()) // no link reaches the zero address
	return address
}

// warnOfRivals looks for other masters of the name, among which clients would be split without knowing.
func (s *Announcer) warnOfRivals(ctx context.Context, on links) {
	if _, role := s.Identity(); role != Master {
		return
	}
	found, _ := ask(ctx, on, browseTime, nil) // whoever did answer is worth the warning
	name, role := s.Identity()
	for _, other := range found {
		if role == Master && other.IsMasterOf(name) && !s.isSelf(other) {
			s.log.Warn("another master has this name; clients will reach whichever answers first, unless both select the service standby", "name", name, "other", other.URL)
		}
	}
}

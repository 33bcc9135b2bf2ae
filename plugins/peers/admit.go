package peers

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/web"
)

// peering is what a principal needs to be at the other end of a link. It is shut by default, since a peer sees
// what is subscribed to, is believed about other peers, and has events kept for it.
var peering = core.Access{Action: core.ActionAdminister, Name: path}

// permitOf returns the test of whether the sender of a request may be a peer, to be asked for as long as its link
// lasts. An authorizer decides if there is one. Otherwise it takes an administrator's address, or one that this
// service dials, so that two services which name each other need not hand each other their configurations.
func (m *mesh) permitOf(r *http.Request, client core.Client) func() error {
	address, proxied := hostOf(r.RemoteAddr), web.Proxied(r)
	local := !client.Restricted && address.IsLoopback() && !proxied
	return func() error {
		if _, guarded := core.Find[core.Authorizer](m.broker); guarded {
			return m.broker.CheckAccess(client.Principal, peering)
		}
		if local || allow.Admin(m.broker, address) || !proxied && m.dials(address) {
			return nil
		}
		return core.Errorf(core.CodeDenied, "%s may not link as a peer: this service must name that machine as a peer too, "+
			"or have its address in <allow admin>, or have the service auth", address)
	}
}

// dials reports whether a link of this service leads to the machine, whether or not it has been let in there.
func (m *mesh) dials(address netip.Addr) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return address.IsValid() && slices.ContainsFunc(m.dialers, func(d *dialer) bool {
		reached := d.reached.Load()
		return reached != nil && *reached == address
	})
}

func hostOf(hostAndPort string) netip.Addr {
	at, _ := netip.ParseAddrPort(hostAndPort)
	return at.Addr().Unmap().WithZone("")
}

package discovery

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// link is a network interface that can carry mDNS.
type link struct {
	net.Interface
	addresses []netip.Prefix // IPv4, and at least one
}

type links []link

// usableLinks returns the interfaces of these names that can carry mDNS now, or all that can if there are no names.
func usableLinks(names []string) (usable links, err error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, core.Errorf(core.CodeUnavailable, "cannot list the network interfaces: %w", err)
	}
	for _, candidate := range all {
		if candidate.Flags&net.FlagUp == 0 || candidate.Flags&(net.FlagMulticast|net.FlagLoopback) == 0 ||
			len(names) > 0 && !slices.Contains(names, candidate.Name) {
			continue
		}
		l := link{Interface: candidate}
		addresses, _ := candidate.Addrs() // one that has just gone has none
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
				l.addresses = append(l.addresses, prefix)
			}
		}
		if len(l.addresses) > 0 {
			usable = append(usable, l)
		}
	}
	if len(usable) == 0 {
		among := ""
		if len(names) > 0 {
			among = " among " + strings.Join(names, ", ")
		}
		return nil, core.Errorf(core.CodeUnavailable, "no network interface%s is up with an IPv4 address and multicast", among)
	}
	return usable, nil
}

// reaching returns the links on which a listener at the address can be reached.
func (all links) reaching(address netip.Addr) links {
	if address.IsUnspecified() {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(l link) bool {
		return !slices.ContainsFunc(l.addresses, func(own netip.Prefix) bool {
			return own.Addr() == address || address.IsLoopback() && own.Contains(address)
		})
	})
}

func (all links) equal(others links) bool {
	return slices.EqualFunc(all, others, func(l, other link) bool {
		return l.Index == other.Index && slices.Equal(l.addresses, other.addresses)
	})
}

func (all links) interfaces() (interfaces []net.Interface) {
	for _, l := range all {
		interfaces = append(interfaces, l.Interface)
	}
	return interfaces
}

func (all links) String() string {
	var names []string
	for _, l := range all {
		names = append(names, l.Name)
	}
	return strings.Join(names, ", ")
}

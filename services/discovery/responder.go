package discovery

import (
	"context"
	"net/netip"

	"github.com/pion/mdns/v2"
	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/ipv4"
)

// presence is how many seconds an announcement holds before a browser must ask again.
const presence = 120

// responder answers for one service, on links that stay as they were when it was opened.
type responder struct {
	endpoint
	on       links
	instance string
}

func openResponder(ctx context.Context, self Announcement, listening netip.AddrPort, on links) (*responder, error) {
	options := []mdns.ServerOption{
		mdns.WithLocalNames(self.host()),
		mdns.WithService(mdns.ServiceInstance{Instance: self.instance(), Service: serviceType, Port: listening.Port(), Text: self.text()}),
	}
	if !listening.Addr().IsUnspecified() { // or else each question gets the address of the link that it came on
		options = append(options, mdns.WithLocalAddress(listening.Addr().AsSlice()))
	}
	opened, err := openEndpoint(ctx, group.String(), on, options...)
	if err != nil {
		return nil, err
	}
	r := &responder{opened, on, self.instance()}
	r.tellBrowsers(presence)
	return r, nil
}

func (r *responder) update(self Announcement) error {
	return r.UpdateTXT(r.instance, serviceType, self.text())
}

func (r *responder) close() {
	r.Unregister(r.instance, serviceType)
	r.tellBrowsers(0)
	_ = r.Close()
}

// tellBrowsers says unasked that the service is there for so many seconds, or with 0 that it has gone (RFC 6762,
// sections 8.3 and 10.1). The library only answers, which would leave a standing browser behind by up to 75
// minutes. A packet that cannot be sent costs no more than that.
func (r *responder) tellBrowsers(seconds uint32) {
	const kind = serviceType + ".local."
	packet, err := (&dnsmessage.Message{
		Header: dnsmessage.Header{Response: true, Authoritative: true},
		Answers: []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(kind), Class: dnsmessage.ClassINET, TTL: seconds},
			Body:   &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(r.instance + "." + kind)},
		}},
	}).Pack()
	if err != nil {
		return
	}
	for _, l := range r.on {
		_, _ = r.socket.WriteTo(packet, &ipv4.ControlMessage{IfIndex: l.Index}, group)
	}
}

package discovery

import (
	"context"
	"io"
	"net"

	"github.com/pion/logging"
	"github.com/pion/mdns/v2"
	"golang.org/x/net/ipv4"

	"github.com/espalier-pubsub/espalier/core"
)

// group is where mDNS is spoken. Go shares a port that is bound by a group's address, so the machine's own
// responder and other services can run beside this one.
var group = &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353}

// endpoint is the mDNS library on a socket of ours. Closing it closes the socket.
type endpoint struct {
	*mdns.Conn
	socket *ipv4.PacketConn
}

func bind(ctx context.Context, address string) (*ipv4.PacketConn, error) {
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp4", address)
	if err != nil {
		return nil, core.Errorf(core.CodeUnavailable, "cannot open a socket for mDNS: %w", err)
	}
	return ipv4.NewPacketConn(conn), nil
}

func openEndpoint(ctx context.Context, address string, on links, options ...mdns.ServerOption) (endpoint, error) {
	socket, err := bind(ctx, address)
	if err != nil {
		return endpoint{}, err
	}
	const hops = 255 // RFC 6762, section 11; routers do not forward the group whatever this is
	_ = socket.SetMulticastTTL(hops)
	// The library would write a line for each odd packet that anyone on the link sends.
	silent := &logging.DefaultLoggerFactory{Writer: io.Discard, DefaultLogLevel: logging.LogLevelDisabled}
	conn, err := mdns.NewServer(socket, nil, append(options,
		mdns.WithInterfaces(on.interfaces()...), mdns.WithIncludeLoopback(true), mdns.WithCacheRefresh(false), mdns.WithLoggerFactory(silent))...)
	if err != nil {
		_ = socket.Close()
		return endpoint{}, core.Errorf(core.CodeUnavailable, "cannot use mDNS on %s: %w", on, err)
	}
	return endpoint{conn, socket}, nil
}

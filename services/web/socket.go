package web

import (
	"context"
	"net"
)

type lentKey struct{}

// Lend returns a context in which a broker's one listener starts on a TCP socket that is open already, whatever
// its address. It is for a port that has to outlast the broker, as a cluster node's. The listener closes it.
func Lend(ctx context.Context, socket net.Listener) context.Context {
	return context.WithValue(ctx, lentKey{}, socket)
}

// Listen returns the socket that was lent, or else binds the address.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if socket, lent := ctx.Value(lentKey{}).(net.Listener); lent {
		return socket, nil
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

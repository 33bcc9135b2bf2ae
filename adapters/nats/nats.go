// Package nats links Espalier to a NATS server, over NATS core: nothing is stored there, and nothing is
// acknowledged but by a ping that follows it.
package nats

import (
	"context"
	"errors"
	"net"

	natsgo "github.com/nats-io/nats.go"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// Driver speaks NATS.
var Driver = link.Driver{
	Name:       "nats",
	Broker:     "a NATS server",
	ExampleURL: "nats://127.0.0.1:4222",
	Schemes:    map[string]int{"nats": 4222},
	TLSSchemes: map[string]int{"tls": 4222},
	Params: core.Params{
		core.String("token").Secret().Doc("For NATS: the token to log in with."),
		core.String("creds").Doc("For NATS: a file with a user's JWT and seed, which is read at each connection."),
	},
	// Subjects that begin with $ are the server's own API, which no topic of ours may reach.
	Topics: &link.Topics{Separator: ".", One: "*", Rest: ">", RestNeedsOne: true, Reserved: " ", ReservedFirst: "$"},
	New:    newDial,
}

// Dispatcher is the dispatcher "nats".
var Dispatcher = link.Dispatcher(Driver)

func newDial(args *core.Args, to link.Endpoint) (link.Dial, error) {
	if to.Session != "" {
		return nil, args.Errorf("session", "NATS core keeps no messages for a client that is away, so it has no sessions")
	}
	if to.URL.Path != "" && to.URL.Path != "/" {
		return nil, args.Errorf("url", "the URL of a NATS server has no path")
	}
	options := natsgo.Options{
		Url: "nats://" + to.URL.Host, Name: "espalier", User: to.User, Password: to.Password, Token: args.String("token"),
		Secure: to.TLS != nil, TLSConfig: to.TLS, SkipHostLookup: true, NoEcho: true,
		Timeout: to.Timeout, FlusherTimeout: to.Timeout, PingInterval: to.Timeout, MaxPingsOut: 2,
	}
	creds, err := args.Path("creds")
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, host link.Host) (link.Conn, error) {
		options := options
		if creds != "" {
			if err := natsgo.UserCredentials(creds)(&options); err != nil {
				return nil, err
			}
		}
		return connect(ctx, options, host)
	}, nil
}

// dialer ends the handshake when its context does, which the client has no way to be told.
type dialer struct {
	ctx     context.Context
	release func() bool
	fault   error // the client reports any as "no servers available"
}

func (d *dialer) Dial(network, address string) (conn net.Conn, _ error) {
	if conn, d.fault = new(net.Dialer).DialContext(d.ctx, network, address); d.fault == nil {
		d.release = context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	}
	return conn, d.fault
}

func connect(ctx context.Context, options natsgo.Options, host link.Host) (_ link.Conn, err error) {
	c, d := newConn(host, options.Timeout), &dialer{ctx: ctx}
	options.CustomDialer, options.AsyncErrorCB = d, c.onError
	options.ClosedCB = func(nc *natsgo.Conn) { host.Fail(nc.LastError()) }
	if c.nc, err = options.Connect(); d.fault != nil {
		return nil, d.fault
	}
	if d.release != nil {
		d.release()
	}
	if err != nil {
		return nil, err
	}
	if !c.nc.HeadersSupported() {
		c.nc.Close()
		return nil, errors.New("the server does not take headers, which came with NATS 2.2")
	}
	go c.deliver()
	return c, nil
}

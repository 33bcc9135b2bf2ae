// Package espalier is the front door for Go programs. [Open] runs a broker inside the program and [Dial]
// reaches one over the network; both return a [Client], so the rest of a program does not know which it has.
//
// The package imports no component. The plan given to Open says which are linked: config/standard has them all.
package espalier

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
)

// Open starts a broker that runs the plan, and returns its client. Closing the client closes the broker.
//
// With the dispatcher of package adapters/remote, that broker is itself the client of a server: what the plan
// selects runs here, and the rest there.
func Open(ctx context.Context, plan core.Plan) (*Client, error) {
	broker, err := core.Start(ctx, plan, core.Options{})
	if err != nil {
		return nil, err
	}
	return newClient(embed(broker, true), client.DefaultPatience), nil
}

// Attach returns a client of a broker that is running in this program. Closing it leaves the broker running.
func Attach(broker *core.Broker) *Client {
	return newClient(embed(broker, false), client.DefaultPatience)
}

// Dial is [Dialer.Dial] with the defaults.
func Dial(ctx context.Context, url string) (*Client, error) { return Dialer{}.Dial(ctx, url) }

// Credentials are a user and a password, or a bearer token.
type Credentials = client.Credentials

// Dialer says how to reach a service. The zero Dialer is ready to use.
type Dialer struct {
	Logger      *slog.Logger // is told of lost and renewed connections; nobody is, if nil
	Credentials Credentials  // are shown at each connection, rather than any in the URL
	Header      http.Header  // is sent with each connection's request
	TLS         *tls.Config  // for an https URL: the authorities to trust, and a client certificate
	// Patience is how long connecting may take, a call waits for a lost connection to come back, and Close
	// waits for submitted events. Zero means ten seconds.
	Patience time.Duration
	Clock    core.Clock // times the waits while there is no connection; the system's, if nil
	// Resolve finds the service of a name:// URL, before each connection. services/discovery has one for mDNS.
	Resolve func(ctx context.Context, name string) (url string, err error)
}

// Dial connects to the service at an http, https or name URL. It tries once, and ctx bounds only that.
//
// If the connection is lost later, the client connects again for as long as it takes, and renews its
// subscriptions. Each then gets a gap notice with the reason "reconnected". A publish that was under way fails
// and is not sent again, because it may have been carried out.
func (d Dialer) Dial(ctx context.Context, url string) (*Client, error) {
	if d.Patience <= 0 {
		d.Patience = client.DefaultPatience
	}
	conn, err := client.Dial(ctx, url, client.Options(d))
	if err != nil {
		return nil, err
	}
	return newClient(remote{conn}, d.Patience), nil
}

// remote is a broker at the other end of a connection.
type remote struct{ *client.Conn }

func (r remote) subscribe(ctx context.Context, document string) (source, error) {
	return r.Subscribe(ctx, document)
}

func (r remote) read(ctx context.Context, path string, after core.Cursor) (source, error) {
	return r.Read(ctx, path, after)
}

func (r remote) close(context.Context) error {
	r.Close()
	return nil
}

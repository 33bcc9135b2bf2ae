package peers

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

// Peer keeps a link to one other service.
var Peer = core.Service{
	Name:    "peer",
	Doc:     "Links to another Espalier service as a peer, so that each gets from the other the events that it wants.",
	Example: `<service use="peer" url="http://127.0.0.1:8001"/>`,
	Params: core.Params{
		core.String("url").Required().Doc("The other service: http://, https:// or name://."),
		core.String("user").Doc("The name to sign in with there, if the URL has none."),
		core.String("password").Secret().Doc("That user's password."),
		core.String("token").Secret().Doc("A bearer token to sign in with instead."),
		core.String("ca").Doc("A PEM file of the authorities that may vouch for the peer, in place of the system's."),
		core.String("cert").Doc("A PEM file of the certificate to show to the peer."),
		core.String("key").Doc("A PEM file of that certificate's private key."),
		core.String("principal").Doc("The user whose permissions here apply to what comes in and goes out. Without one, those of the anonymous do."),
		core.Duration("longestPause").Default(longestPause.String()).Positive().Doc("The longest time from one attempt to connect to the next."),
	},
	Rules: core.Rules{Needs: onService.Needs, Brings: []core.Component{Filter, Protocol}, Multiple: true},
	New:   newPeer,
}

const longestPause = 2 * time.Second

// dialer keeps one link up.
type dialer struct {
	mesh         *mesh
	target       client.Target
	credentials  client.Credentials
	tls          *tls.Config
	principal    core.Principal
	longestPause time.Duration
	found        bool                       // by mDNS
	reached      atomic.Pointer[netip.Addr] // the machine that last took a connection
	traffic      traffic
	connections  *core.Counter // nil for one that was found

	mu sync.Mutex
	linkState
}

func newPeer(s *core.Setup) (any, error) {
	m, err := meshOf(s)
	if err != nil {
		return nil, err
	}
	d := &dialer{
		mesh: m, principal: core.Principal{Name: s.String("principal")}, longestPause: s.Duration("longestPause"),
		credentials: client.Credentials{User: s.String("user"), Password: s.String("password"), Token: s.String("token")},
	}
	if d.target, err = client.ParseTarget(s.String("url"), discovery.Resolve); err != nil {
		return nil, s.Errorf("url", "%w", err)
	}
	switch {
	case d.principal.IsSelf():
		return nil, s.Errorf("principal", "%s is the service's own name, which no peer may have", core.Quote(d.principal.Name))
	case s.Has("password") && !s.Has("user"):
		return nil, s.Errorf("password", "password needs a user beside it")
	}
	for _, name := range []string{"ca", "cert", "key"} {
		if s.Has(name) && strings.HasPrefix(d.target.String(), "http:") {
			return nil, s.Errorf(name, "%s is for TLS, and the scheme http is in the clear", name)
		}
	}
	if d.tls, err = link.ReadTLS(s, ""); err != nil {
		return nil, err
	}
	d.declareMetrics(s)
	s.Go(d.run)
	return d, nil
}

func (d *dialer) run(ctx context.Context) {
	m := d.mesh
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.ctx, cancel)()
	clock := m.broker.Clock()
	defer m.list(d)()
	var pausing sync.WaitGroup
	backoff := core.Backoff{First: 50 * time.Millisecond, Longest: d.longestPause}
	for ; ctx.Err() == nil; pausing.Wait() {
		// The pause runs beside the attempt, so that attempts begin no further apart than the longest.
		began := clock.Now()
		pausing.Go(func() { backoff.Wait(ctx, clock) })
		err := d.serve(ctx)
		if ctx.Err() == nil && d.setState("", err) && clock.Now().Sub(began) >= d.longestPause {
			pausing.Wait()
			backoff.Reset() // not for a peer that takes connections only to drop them
		}
	}
}

func (d *dialer) serve(ctx context.Context) error {
	var permit func() error
	if d.found {
		permit = func() error { return d.mesh.broker.CheckAccess(d.principal, peering) }
		if err := permit(); err != nil {
			return fmt.Errorf("a peer that is found by mDNS is anonymous: %w", err)
		}
	}
	socket, err := d.dial(ctx)
	if err != nil {
		return fmt.Errorf("cannot connect to %s: %w", d.target, err)
	}
	c := &connection{socket: socket, address: d.target.String(), principal: d.principal, permit: permit, traffic: &d.traffic}
	return d.mesh.converse(ctx, c, func() { d.setState(c.other, nil) })
}

func (d *dialer) dial(ctx context.Context) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.mesh.timeout)
	defer cancel()
	at, err := d.target.Locate(ctx, path)
	if err != nil {
		return nil, err
	}
	request := &http.Request{Header: http.Header{}}
	if password, _ := at.User.Password(); at.User != nil {
		request.SetBasicAuth(at.User.Username(), password)
	}
	d.credentials.AddTo(request)
	at.User = nil
	transport := &http.Transport{TLSClientConfig: d.tls, DialContext: d.connect}
	defer transport.CloseIdleConnections()
	socket, response, err := websocket.Dial(ctx, at.String(), &websocket.DialOptions{ //nolint:bodyclose // the library does
		HTTPHeader: request.Header, Subprotocols: []string{subprotocol},
		HTTPClient: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	})
	if err == nil {
		return socket, nil
	}
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		return nil, client.Refusal(response)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return nil, cmp.Or(ctx.Err(), err)
}

func (d *dialer) connect(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: max(d.longestPause, longestPause)}).DialContext(ctx, network, address)
	if err == nil {
		d.reached.Store(new(hostOf(conn.RemoteAddr().String())))
	}
	return conn, err
}

// setState logs each change, and each new reason for being down. With no fault the link is up.
func (d *dialer) setState(other string, fault error) (wasUp bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if wasUp = d.up; wasUp != (fault == nil) {
		d.since = d.mesh.broker.Clock().Now()
	}
	if fault == nil {
		if d.connections != nil {
			d.connections.Add(1)
		}
		d.mesh.log.Info("the link is up", "url", d.target.String(), "peer", other)
	} else if d.fault == nil || d.fault.Error() != fault.Error() {
		d.mesh.warn("the link to "+d.target.String()+" is down, and will try again", fault)
	}
	d.up, d.fault, d.other = fault == nil, fault, other
	return wasUp
}

// Package httpapi is the listener: it serves Espalier's HTTP interface, the stream protocols and the routes
// of every running [web.Router] on one port.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/budget"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Listen is the service behind the configuration's <listen> tag. Its running value is a [*Listener].
var Listen = core.Service{
	Name:    "listen",
	Doc:     "Serves HTTP, WebSocket and the binary protocol on one port.",
	Example: `<listen address="127.0.0.1:0"/>`,
	Params: core.Params{
		core.String("address").Default("127.0.0.1:8000").Doc("The host and port to listen on; port 0 takes a free one."),
		core.Duration("timeout").Default("30s").Positive().Doc("How long a client may take over a request's head, each 64 KiB of a body, frame or message, or a reply other than a stream."),
		core.Duration("keepAlive").Default(web.DefaultKeepAlive.String()).Positive().Doc("How often a quiet stream shows that it is alive."),
		core.Duration("drain").Default("5s").Positive().Doc("How long a shutdown waits for clients to read what is left for them."),
		core.Int("connections").Default("100000").Positive().Doc("How many may be open at once. It is lowered to fit the system's limit on open files."),
		core.String(certFile).Doc("The PEM file of the certificate and its chain, with which the listener speaks TLS. It is read again when it changes."),
		core.String(keyFile).Doc("The PEM file of the private key, if that is not in the certificate's file."),
		core.String(clientCAFile).Doc("The PEM file of the authorities whose client certificates are accepted."),
		core.Choice("clientCert", "required", "optional").Default("required").Doc("Whether, given clientCA, a client may connect without a certificate."),
	},
	Rules: core.Rules{Fixed: true, Multiple: true},
	New:   newListener,
}

// Listener is a running <listen>.
type Listener struct {
	broker         *core.Broker
	log            *slog.Logger
	address        string
	timeout, drain time.Duration
	certificates   *certificates // nil without TLS
	crowd          *crowd
	pool           *budget.Pool // all listeners use the first one's

	socket   net.Listener
	loopback bool
	server   *http.Server
	mounted  atomic.Pointer[mounting]
	abort    context.CancelFunc // ends the contexts of all requests
	serving  sync.RWMutex       // each request holds it for reading, so that stopping can wait for them all
	unused   sync.Map           // connections that have sent nothing yet, which Shutdown would wait for
}

func newListener(s *core.Setup) (any, error) {
	l := &Listener{broker: s.Broker(), log: s.Logger(), address: s.String("address"), timeout: s.Duration("timeout"), drain: s.Duration("drain")}
	_, port, err := net.SplitHostPort(l.address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, s.Errorf("address", "the address %s is not a host and a port, such as 127.0.0.1:8000", core.Quote(l.address))
	}
	if l.certificates, err = newCertificates(s); err != nil {
		return nil, err
	}
	l.crowd = newCrowd(s.Int("connections"), l.log)
	l.pool = budget.NewPool(s)
	keepAlive := s.Duration("keepAlive")
	s.OnStart(func(ctx context.Context) error { return l.bind(ctx, keepAlive) })
	s.Go(l.accept)
	s.OnStop(l.stop)
	return l, nil
}

// Addr returns the address that the listener is bound to, or nil if it was never started.
func (l *Listener) Addr() net.Addr {
	if l.socket == nil {
		return nil
	}
	return l.socket.Addr()
}

// Address returns the host and port that the configuration gives.
func (l *Listener) Address() string { return l.address }

// URL returns the scheme and address of a listener that has started.
func (l *Listener) URL() string {
	if l.certificates != nil {
		return "https://" + l.Addr().String()
	}
	return "http://" + l.Addr().String()
}

func (l *Listener) bind(ctx context.Context, keepAlive time.Duration) error {
	socket, err := web.Listen(ctx, l.address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop what serves there, or choose another address with --listen or <listen address>", err)
	} else if err != nil {
		return err
	}
	if l.certificates != nil {
		socket = l.certificates.secure(socket)
	}
	budgeted := budget.WithPool(context.Background(), l.sharedPool, l.timeout)
	base, abort := context.WithCancel(web.WithKeepAlive(budgeted, keepAlive))
	l.socket, l.abort, l.loopback = socket, abort, socket.Addr().(*net.TCPAddr).IP.IsLoopback()
	l.server = &http.Server{
		Handler:     http.HandlerFunc(l.serve),
		BaseContext: func(net.Listener) context.Context { return base },
		ConnContext: l.crowd.enter,
		ConnState:   l.track,
		ReadTimeout: l.timeout,
		IdleTimeout: 4 * l.timeout, // by default longer than most clients keep an idle connection
		ErrorLog:    slog.NewLogLogger(l.log.Handler(), slog.LevelWarn),
	}
	return nil
}

func (l *Listener) sharedPool() *budget.Pool {
	if first, found := core.Find[*Listener](l.broker); found {
		return first.pool
	}
	return l.pool
}

func (l *Listener) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		l.unused.Store(conn, nil)
	} else if _, was := l.unused.Load(conn); was {
		l.unused.Delete(conn)
	}
	if state == http.StateClosed {
		l.crowd.leave()
	}
}

// accept leaves the server running when it returns, because the port must go on answering during the drain.
func (l *Listener) accept(context.Context) {
	go func() {
		if err := l.server.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
			l.log.Error("no longer accepting connections", "address", l.Addr(), "error", err)
		}
	}()
}

// stop runs once the broker has ended every subscription, so streams finish by themselves unless their
// readers stall.
func (l *Listener) stop(ctx context.Context) error {
	if l.socket == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.drain)
	defer cancel()
	finished := make(chan struct{})
	go func() {
		l.serving.Lock()
		close(finished)
	}()
	select {
	case <-finished:
	case <-ctx.Done():
		l.log.Warn("cutting off clients that have not finished", "address", l.Addr())
	}
	for conn := range l.unused.Range {
		_ = conn.(net.Conn).Close()
	}
	_ = l.server.Shutdown(ctx) // lets the last replies out; Close deals with what it leaves
	l.abort()
	_ = l.server.Close()
	_ = l.socket.Close() // the server knows it only if it was ever served
	select {
	case <-finished:
		return nil
	case <-time.After(time.Second):
		return errors.New("a request is still being handled")
	}
}

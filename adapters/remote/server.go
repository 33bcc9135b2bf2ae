package remote

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// server is the service that a dispatcher is the client of. Its client outlasts connections, and renews the
// subscriptions that run there. The link has a [conn] for each connection.
type server struct {
	url       string
	options   client.Options
	placement string
	broker    *core.Broker
	log       *slog.Logger

	client atomic.Pointer[client.Conn]
	conns  int // how many there have been
}

func newServer(s *core.Setup, to link.Endpoint) (link.Dial, error) {
	if s.Has("token") && to.User != "" {
		return nil, s.Errorf("token", "give a token, or a user and a password, but not both")
	}
	sv := &server{url: to.URL.String(), placement: s.String("placement"), broker: s.Broker(), log: s.Logger()}
	sv.options = client.Options{
		Credentials: client.Credentials{User: to.User, Password: to.Password, Token: s.String("token")},
		TLS:         to.TLS, Patience: to.Timeout, Clock: sv.broker.Clock(),
	}
	up, _ := core.Find[*upstream](s)
	s.OnStart(func(context.Context) error { up.server.Store(sv); return nil })
	s.OnStop(func(context.Context) error {
		if c := sv.client.Load(); c != nil {
			c.Close()
		}
		return nil
	})
	return sv.dial, nil
}

func isDenial(err error) bool {
	return core.CodeOf(err) == core.CodeDenied || core.CodeOf(err) == core.CodeUnauthenticated
}

// dial takes up the client's present connection. It makes a client at first, and again when one has been denied.
func (sv *server) dial(ctx context.Context, host link.Host) (link.Conn, error) {
	sv.conns++
	c := newConn(host, "feed"+strconv.Itoa(sv.conns), sv.log)
	var err error
	if c.client = sv.client.Load(); c.client != nil {
		err = c.client.OnLoss(c.ctx, host.Fail)
	}
	if c.client == nil || isDenial(err) {
		if c.client, err = client.Dial(ctx, sv.url, sv.options); err == nil {
			if denied := sv.client.Swap(c.client); denied != nil {
				denied.Close()
			}
			err = c.client.OnLoss(c.ctx, host.Fail)
		}
	}
	if err == nil && sv.conns > 1 {
		err = sv.resumeHalves(ctx)
	}
	if err != nil {
		c.Close()
		return nil, withoutPreamble(err)
	}
	return c, nil
}

// withoutPreamble takes off the client's "cannot connect to", which the link says too.
func withoutPreamble(err error) error { return cmp.Or(errors.Unwrap(err), err) }

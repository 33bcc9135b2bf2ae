// Package client is the client's side of the binary protocol. Most programs use it through espalier.Dial.
//
// A [Conn] outlasts its connections. When one is lost it fails the requests that were under way, connects
// again and renews its subscriptions, each of which then gets a gap notice.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Options are as the fields of espalier.Dialer. The zero value is ready to use.
type Options struct {
	Logger      *slog.Logger
	Credentials Credentials
	Header      http.Header
	TLS         *tls.Config
	Patience    time.Duration
	Clock       core.Clock
	Resolve     Resolver
}

// DefaultPatience stands for a Patience of zero.
const DefaultPatience = 10 * time.Second

// Conn is a client of one service. It is safe for concurrent use.
type Conn struct {
	options Options
	target  Target
	cancel  context.CancelFunc
	stopped chan struct{}

	mu            sync.Mutex
	link          *link // nil while there is no connection
	outage        error // why there is none
	ended         error // why there will never be one again
	changed       chan struct{}
	channels      uint64 // how many have been used
	subscriptions map[uint64]*Subscription
	waiting       map[uint64]chan answer // first subscribes and protocol messages
}

// Dial connects to the service at a URL that [ParseTarget] takes. It tries once, and ctx bounds only that.
func Dial(ctx context.Context, serviceURL string, options Options) (*Conn, error) {
	target, err := ParseTarget(serviceURL, options.Resolve)
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Clock = cmp.Or(options.Clock, core.SystemClock())
	options.Header = options.Header.Clone()
	if options.Patience <= 0 {
		options.Patience = DefaultPatience
	}
	c := &Conn{
		options: options, target: target, stopped: make(chan struct{}),
		subscriptions: map[uint64]*Subscription{}, waiting: map[uint64]chan answer{},
	}
	if c.link, err = c.dial(ctx); err != nil {
		return nil, err
	}
	ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go c.maintain(ctx, c.link)
	return c, nil
}

// Close hangs up, fails what is under way and closes the subscriptions.
func (c *Conn) Close() {
	c.end(core.ErrClosed)
	c.cancel()
	<-c.stopped
}

func (c *Conn) end(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = cmp.Or(c.ended, reason)
	for _, s := range c.subscriptions {
		if reason == core.ErrClosed { //nolint:errorlint // this client's own closing, not the service's
			s.closed.Store(true)
		}
		s.end(reason)
	}
	c.announce()
}

func (c *Conn) maintain(ctx context.Context, l *link) {
	defer close(c.stopped)
	for l != nil {
		err := c.serve(ctx, l)
		c.drop(l, err)
		if ctx.Err() != nil {
			return
		}
		c.options.Logger.Warn("connection lost; reconnecting", "service", c.target.String(), "error", err)
		l = c.reconnect(ctx)
	}
}

// reconnect returns nil if the client has been closed or the service denies it.
func (c *Conn) reconnect(ctx context.Context) *link {
	for backoff := (core.Backoff{First: 50 * time.Millisecond, Longest: 2 * time.Second}); backoff.Wait(ctx, c.options.Clock); {
		l, err := c.dial(ctx)
		if isFinal(err) {
			c.end(err)
			return nil
		}
		c.mu.Lock()
		if c.link, c.outage = l, err; l != nil {
			c.renewSubscriptions()
			c.announce()
		}
		c.mu.Unlock()
		if l != nil {
			c.options.Logger.Info("reconnected", "service", c.target.String())
			return l
		}
	}
	return nil
}

// announce wakes all that wait for a change. The caller holds the lock.
func (c *Conn) announce() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// awaitChange lets go of the lock until something is announced, or impatient is closed, or ctx ends.
func (c *Conn) awaitChange(ctx context.Context, impatient <-chan struct{}) (outOfPatience bool) {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	changed := c.changed
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	case <-impatient:
		return true
	}
	return false
}

// awaitLink returns the connection, for which it waits with the client's patience. The caller holds the lock.
func (c *Conn) awaitLink(ctx context.Context) (*link, error) {
	if c.link == nil && c.ended == nil {
		impatient, stop := core.Alarm(c.options.Clock, c.options.Patience)
		defer stop()
		for c.link == nil && c.ended == nil && ctx.Err() == nil {
			if c.awaitChange(ctx, impatient) && c.link == nil {
				return nil, core.Errorf(core.CodeUnavailable, "gave up after %s with no connection: %w", c.options.Patience, c.outage)
			}
		}
	}
	switch {
	case c.ended != nil:
		return nil, c.ended
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return c.link, nil
}

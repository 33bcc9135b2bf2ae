package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// Do is [inbox.Do] at the service.
func (c *Conn) Do(ctx context.Context, r inbox.Request) (leased []core.Notification, err error) {
	answer, err := c.request(ctx, func(l *link, channel uint64) { l.out.Send(wire.Errand, wire.AppendErrand(nil, r), channel) })
	frame := wire.Notifications{Payload: wire.Payload{Rest: []byte(answer)}}
	for len(frame.Rest) > 0 {
		leased = append(leased, core.Notification{})
		if frame.Read(&leased[len(leased)-1], nil); frame.Err != nil {
			return nil, frame.Err
		}
	}
	return leased, err
}

// Reading is [inbox.Reading] at the service. After a lost connection it goes on from the last cursor that it
// returned, so its reader sees neither a hole nor a repeat.
type Reading struct {
	conn     *Conn
	path, id string
	after    core.Cursor
	open     context.Context
	close    context.CancelFunc

	mu      sync.Mutex
	current *Subscription // only the reader changes it
}

// errLinkLost ends what a reading had from one connection.
var errLinkLost = errors.New("the connection was lost")

// Read is [inbox.Read] at the service.
func (c *Conn) Read(ctx context.Context, path string, after core.Cursor) (*Reading, error) {
	r := &Reading{conn: c, path: path, after: after}
	r.open, r.close = context.WithCancel(context.Background())
	if _, err := r.ask(ctx); err != nil {
		r.close()
		return nil, err
	}
	r.id = r.current.id
	return r, nil
}

// ask also returns the interval between the connection's pings.
func (r *Reading) ask(ctx context.Context) (interval time.Duration, err error) {
	c := r.conn
	s := &Subscription{conn: c, inbox: wire.NewQueue(), isMailbox: true}
	_, err = c.request(ctx, func(l *link, channel uint64) {
		s.channel, c.subscriptions[channel], interval = channel, s, l.interval
		l.out.Send(wire.Read, wire.AppendReading(nil, r.path, r.after), channel, wire.Signed(credit))
	})
	if err != nil {
		return interval, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current = s; r.open.Err() != nil {
		s.Close()
	}
	return interval, nil
}

// resume asks until the service answers. The lost connection holds the mailbox until its pings are missed.
func (r *Reading) resume(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.open, func() { cancel(core.ErrClosed) })()
	for held := time.Duration(0); ; {
		interval, err := r.ask(ctx)
		if core.CodeOf(err) == core.CodeConflict {
			if held += retryPause; held > (wire.MissedPings+1)*interval {
				return err
			}
		} else if !r.conn.passing(err) {
			return err
		}
		if err := r.conn.pause(ctx); err != nil {
			return err
		}
	}
}

const retryPause = 250 * time.Millisecond

// Insist repeats a request that may safely be repeated, for as long as the service is away.
func (c *Conn) Insist(ctx context.Context, request func() error) error {
	for {
		if err := request(); !c.passing(err) || c.pause(ctx) != nil {
			return err
		}
	}
}

// passing reports whether a request failed only because the service is away, or cannot take it just now.
func (c *Conn) passing(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	code := core.CodeOf(err)
	return c.ended == nil && (code == core.CodeUnavailable || code == core.CodeClosed || code == core.CodeOverflow)
}

func (c *Conn) pause(ctx context.Context) error {
	core.Sleep(ctx, c.options.Clock, retryPause)
	return context.Cause(ctx)
}

// ID returns the mailbox's name within its collection.
func (r *Reading) ID() string { return r.id }

// Receive is as [Subscription.Receive].
func (r *Reading) Receive(ctx context.Context, dst []core.Notification) ([]core.Notification, error) {
	return r.Lend(ctx, dst, nil)
}

// Lend is as [Subscription.Lend].
func (r *Reading) Lend(ctx context.Context, dst []core.Notification, spare *core.Event) ([]core.Notification, error) {
	for {
		received, err := r.current.Lend(ctx, dst, spare)
		for _, n := range received[len(dst):] {
			if n.Cursor != (core.Cursor{}) {
				r.after = n.Cursor
			}
		}
		if !errors.Is(err, errLinkLost) {
			return received, err
		}
		if err := r.resume(ctx); err != nil {
			return dst, err
		}
	}
}

// Close gives the mailbox up, without waiting for the service to hear of it.
func (r *Reading) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.close()
	r.current.Close()
}

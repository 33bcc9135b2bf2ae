package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
)

// credit is how many bytes of notifications the service may send ahead of a subscription's reader. Past it
// they wait in the service's outbox, whose policy says what an overflow does.
const credit = 1 << 20

// Subscription is one that a [Conn] keeps in force. One goroutine at a time may read it.
type Subscription struct {
	conn    *Conn
	channel uint64
	text    []byte
	id      string      // set by the first answer
	inbox   *wire.Queue // Notify frames, and an Answer frame wherever the subscription was renewed
	closed  atomic.Bool

	isMailbox bool // it ends with its connection, and its [Reading] asks again

	// These are guarded by the lock of the Conn.
	held, owed int       // bytes that the reader has yet to reach; bytes that it has, whose credit is not returned
	renewing   time.Time // since when; zero if it is not
	gapIsLast  bool      // the inbox ends with an Answer frame
	err        error

	// These belong to the reader.
	taken  *wire.Buffer
	unread []byte // the frames in taken after the current one
	frame  wire.Notifications
}

// Subscribe returns a subscription that is in force.
func (c *Conn) Subscribe(ctx context.Context, document string) (*Subscription, error) {
	s := &Subscription{conn: c, text: []byte(document), inbox: wire.NewQueue()}
	_, err := c.request(ctx, func(l *link, channel uint64) {
		s.channel, c.subscriptions[channel] = channel, s
		s.ask(l)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Subscription) ask(l *link) {
	s.owed = 0
	l.out.Send(wire.Subscribe, s.text, s.channel, wire.Signed(int64(credit-s.held)))
}

func (c *Conn) renewSubscriptions() {
	for _, channel := range slices.Sorted(maps.Keys(c.subscriptions)) {
		s := c.subscriptions[channel]
		s.renewing = c.options.Clock.Now()
		s.ask(c.link)
	}
}

func (s *Subscription) answered(a answer) {
	switch {
	case a.err != nil:
		if !s.retries(a.err) {
			s.end(a.err)
		}
	case s.id == "":
		s.id = a.text
	default:
		if s.renewing = (time.Time{}); !s.gapIsLast {
			s.gapIsLast = true
			s.inbox.Send(wire.Answer, nil)
		}
	}
}

// retries reports whether a renewal was refused for a reason that will pass.
func (s *Subscription) retries(refusal error) bool {
	c, l := s.conn, s.conn.link
	switch {
	case s.renewing.IsZero():
		return false
	case errors.Is(refusal, core.ErrClosed): // the service is going away again
		return true
	case core.CodeOf(refusal) != core.CodeConflict, c.options.Clock.Now().Sub(s.renewing) > (wire.MissedPings+1)*l.interval:
		return false
	}
	// The lost connection holds the subscription's name until the service misses its pings.
	const pause = 250 * time.Millisecond
	c.options.Clock.AfterFunc(pause, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.link == l && s.err == nil {
			s.ask(l)
		}
	})
	return true
}

func (s *Subscription) deliver(payload []byte) error {
	if s.held >= credit {
		return errors.New("the service sent notifications for which it had no credit")
	}
	s.held += len(payload)
	s.gapIsLast = false
	s.inbox.Send(wire.Notify, payload)
	return nil
}

// end has the reader told the reason after what the inbox holds. The caller holds the lock.
func (s *Subscription) end(reason error) {
	s.err = reason
	delete(s.conn.subscriptions, s.channel)
	s.inbox.Wake()
}

// ID returns the name that the service first gave the subscription.
func (s *Subscription) ID() string { return s.id }

// Close ends the subscription and discards what is unread.
func (s *Subscription) Close() {
	s.closed.Store(true)
	s.conn.abandon(s.channel)
	s.inbox.Discard()
}

// Receive waits for notifications and appends them to dst, up to its capacity but at least one. Once the
// subscription has ended and nothing is left, it returns the reason.
func (s *Subscription) Receive(ctx context.Context, dst []core.Notification) ([]core.Notification, error) {
	return s.Lend(ctx, dst, nil)
}

// Lend is Receive, but if there is a spare event it takes one notification and reads its first event into
// that. The event's body is then valid only until the next call.
func (s *Subscription) Lend(ctx context.Context, dst []core.Notification, spare *core.Event) ([]core.Notification, error) {
	for before := len(dst); len(dst) == before || len(dst) < cap(dst) && spare == nil; {
		switch {
		case s.closed.Load():
			return dst[:before], core.ErrClosed
		case len(s.frame.Rest) > 0:
			dst = append(dst, core.Notification{})
			s.decode(&dst[len(dst)-1], spare)
		case len(s.unread) > 0:
			if renewed := s.nextFrame(); renewed {
				dst = append(dst, core.Notification{Subscription: s.id, Gap: core.UnknownCount, Reason: "reconnected"})
			}
		case len(dst) > before:
			return dst, nil
		default:
			if err := s.refill(ctx); err != nil {
				return dst, err
			}
		}
	}
	return dst, nil
}

func (s *Subscription) decode(n *core.Notification, spare *core.Event) {
	if s.frame.Read(n, spare); s.frame.Err != nil {
		*n = core.Notification{Gap: core.UnknownCount, Reason: "cannot read what the service sent: " + s.frame.Err.Error()}
	}
	if n.Subscription == "" {
		n.Subscription = s.id
	}
}

// nextFrame moves on to the next frame and returns its credit, once there is enough to be worth a write.
func (s *Subscription) nextFrame() (renewed bool) {
	kind, payload, rest := wire.Cut(s.unread)
	s.unread = rest
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if kind == wire.Answer {
		s.gapIsLast = false
		return true
	}
	s.frame = wire.Notifications{Payload: wire.Payload{Rest: payload}}
	s.frame.Uint() // the channel
	s.held -= len(payload)
	if s.owed += len(payload); s.owed >= credit/4 && c.link != nil && s.err == nil {
		c.link.out.Send(wire.Credit, nil, s.channel, uint64(s.owed))
		s.owed = 0
	}
	return false
}

func (s *Subscription) refill(ctx context.Context) error {
	s.taken.Release()
	for {
		s.conn.mu.Lock()
		ended := s.err
		s.conn.mu.Unlock()
		if s.taken = s.inbox.Take(); s.taken != nil {
			s.unread = s.taken.Bytes
			return nil
		} else if ended != nil {
			return ended
		}
		select {
		case <-s.inbox.Ready():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

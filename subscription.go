package espalier

import (
	"context"
	"errors"
	"iter"

	"github.com/espalier-pubsub/espalier/core"
)

// Subscription is a subscription in force. One goroutine at a time may read it, and any may close it.
//
// Whatever it loses, it is told: a notification whose Gap is not zero stands where the loss was.
type Subscription struct {
	source source
	one    [1]core.Notification
}

// source is a subscription of an embedded or a remote broker.
type source interface {
	ID() string
	Receive(ctx context.Context, dst []core.Notification) ([]core.Notification, error)
	Close()
}

// ID returns the subscription's name, or the one that it was given. It stays the same across reconnections.
func (s *Subscription) ID() string { return s.source.ID() }

// Next waits for the next notification or gap notice. Once the subscription has ended and nothing is left, it
// returns the reason: [core.ErrClosed] or what went wrong.
func (s *Subscription) Next(ctx context.Context) (core.Notification, error) {
	defer clear(s.one[:])
	_, err := s.source.Receive(ctx, s.one[:0])
	return s.one[0], err
}

// Receive is Next for all that have come: it appends them to dst, up to its capacity but at least one.
func (s *Subscription) Receive(ctx context.Context, dst []core.Notification) ([]core.Notification, error) {
	return s.source.Receive(ctx, dst)
}

// All yields what Next returns. It ends quietly once the subscription is closed, and otherwise after an error.
func (s *Subscription) All(ctx context.Context) iter.Seq2[core.Notification, error] {
	return func(yield func(core.Notification, error) bool) {
		for {
			n, err := s.Next(ctx)
			if errors.Is(err, core.ErrClosed) || !yield(n, err) || err != nil {
				return
			}
		}
	}
}

// Close ends the subscription and discards what is unread.
func (s *Subscription) Close() { s.source.Close() }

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

// lender is a source that can read an event into memory that is used again.
type lender interface {
	Lend(ctx context.Context, dst []core.Notification, spare *core.Event) ([]core.Notification, error)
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
	return each(func(room []core.Notification) ([]core.Notification, error) { return s.source.Receive(ctx, room) })
}

// Borrow is All for a reader that keeps no event, which spares a dialled client most of its garbage. A
// notification's Events, and their Fields and Body, are valid only during that turn of the loop. Strings and
// values taken from them may be kept.
func (s *Subscription) Borrow(ctx context.Context) iter.Seq2[core.Notification, error] {
	from, lends := s.source.(lender)
	if !lends {
		return s.All(ctx)
	}
	spare := new(core.Event)
	return each(func(room []core.Notification) ([]core.Notification, error) { return from.Lend(ctx, room, spare) })
}

func each(receive func(room []core.Notification) ([]core.Notification, error)) iter.Seq2[core.Notification, error] {
	return func(yield func(core.Notification, error) bool) {
		for one := make([]core.Notification, 1); ; clear(one) {
			if _, err := receive(one[:0]); err != nil {
				if !errors.Is(err, core.ErrClosed) {
					yield(core.Notification{}, err)
				}
				return
			}
			if !yield(one[0], nil) {
				return
			}
		}
	}
}

// Close ends the subscription and discards what is unread.
func (s *Subscription) Close() { s.source.Close() }

package inbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Op says what a [Request] does. The numbers are part of the binary protocol.
type Op uint8

// What a client may ask of a mailbox without being its one consumer.
const (
	Ack    Op = iota + 1 // acknowledges all up to and including each cursor
	Settle               // acknowledges just the cursors
	Reject               // says that their delivery failed, for the Reason; they come again after the Duration
	Lease                // fetches up to Most and hides them for the Duration; if there are none, it waits up to Wait
)

// Request is one call on a mailbox.
type Request struct {
	Op             Op
	Path           string
	Cursors        []core.Cursor
	Reason         string
	Most           int
	Duration, Wait time.Duration
}

// Do carries out a request, and returns once that is safe. Only a lease returns notifications.
func Do(ctx context.Context, session *core.Session, r Request) ([]core.Notification, error) {
	if r.Duration < 0 || r.Wait < 0 {
		return nil, core.Errorf(core.CodeBadValue, "a length of time must not be below zero, as %s is", min(r.Duration, r.Wait))
	}
	v, box, err := visit(ctx, session, r.Path, r.Op == Lease)
	if err != nil {
		return nil, err
	}
	defer v.End(core.ErrClosed)
	switch ctx = v.Context; r.Op {
	case Ack:
		for _, through := range r.Cursors {
			if err := box.Ack(ctx, through); err != nil {
				return nil, err
			}
		}
		return nil, nil
	case Settle:
		return nil, box.Settle(ctx, r.Cursors...)
	case Reject:
		return nil, box.Reject(ctx, cmp.Or(r.Reason, "a worker rejected it"), r.Duration, r.Cursors...)
	case Lease:
		return lease(v, box, r)
	}
	return nil, core.Errorf(core.CodeBadValue, "%d is not something that can be asked of a mailbox", r.Op)
}

func lease(v Visit, box Box, r Request) ([]core.Notification, error) {
	items, err := whenFree(v.Context, func() ([]Item, error) { return box.Lease(v.Context, r.Most, r.Duration) })
	if err == nil && len(items) == 0 && r.Wait > 0 {
		err = within(v.Context, v.Session.Broker().Clock(), r.Wait, func(ctx context.Context) (err error) {
			items, err = box.AwaitLease(ctx, r.Most, r.Duration)
			return err
		})
	}
	if refusal := v.authorize(); refusal != nil { // it may have waited long
		return nil, refusal
	}
	leased := appendNotifications(nil, v.Name, items)
	for i := range leased {
		leased[i].Deliveries = items[i].Attempt
	}
	return leased, err
}

var errWaited = errors.New("the wait is over")

// within ends a wait after some time, which is no error.
func within(ctx context.Context, clock core.Clock, most time.Duration, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	const longest = 100 * 365 * 24 * time.Hour // more would overflow a clock
	defer clock.AfterFunc(min(most, longest), func() { cancel(errWaited) })()
	if err := wait(ctx); !errors.Is(err, errWaited) {
		return err
	}
	return nil
}

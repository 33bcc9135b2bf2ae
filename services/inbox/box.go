package inbox

import (
	"context"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Box is what a client can do with a mailbox. The package mailbox has the implementation, and says what
// each method means; a listener that knows only this links no mailbox and no store.
type Box interface {
	Read(after core.Cursor) (Reader, error)
	Ack(ctx context.Context, through core.Cursor) error
	Lease(ctx context.Context, most int, lease time.Duration) ([]Item, error)
	AwaitLease(ctx context.Context, most int, lease time.Duration) ([]Item, error)
	Settle(ctx context.Context, cursors ...core.Cursor) error
	Reject(ctx context.Context, reason string, pause time.Duration, cursors ...core.Cursor) error
}

// Reader is the one consumer of a [Box].
type Reader interface {
	Take(ctx context.Context, most int) ([]Item, error)
	Receive(ctx context.Context, most int) ([]Item, error)
	Close()
}

// Item is a notification or a gap notice as a mailbox hands it out, with its cursor. A dead letter has a
// Reason and no Gap.
type Item struct {
	core.Notification
	Appended time.Time // zero in a notice that the mailbox made
	Attempt  int       // from 1: one more than the times that it was leased or rejected before
}

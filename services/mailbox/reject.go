package mailbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Reject says that the delivery of some items failed, whether they were leased or read. Workers get them
// again after the pause, and a reader when it is rewound. Those that have failed MaxDeliveries times move
// to the dead-letter mailbox with the reason.
func (b *Box) Reject(ctx context.Context, reason string, pause time.Duration, cursors ...core.Cursor) error {
	if err := b.checkCursors(cursors...); err != nil {
		return err
	}
	// The events of dead letters must be in memory, so many are rejected a few at a time.
	for after := uint64(0); ; {
		o, err := persist(func() (offer, error) { return b.offerOf(cursors, after) })
		if err == nil {
			err = b.update(ctx, func(tx *core.Tx) error { return b.reject(tx, o, reason, later(tx.Now().UnixNano(), pause)) })
		}
		if err != nil || !o.more {
			return err
		}
		after = o.entries[len(o.entries)-1].number
	}
}

func (b *Box) offerOf(cursors []core.Cursor, after uint64) (o offer, err error) {
	entries, err := b.lookUp(cursors)
	if err != nil {
		return o, err
	}
	st, bytes := b.view(), int64(0)
	o.notice = slices.ContainsFunc(cursors, func(c core.Cursor) bool { return isNotice(c) && st.loss.count > 0 })
	for _, e := range entries {
		if o.more = bytes >= mostFetchedBytes; e.number > after && !o.more {
			o.entries, bytes = append(o.entries, e), bytes+e.size
		}
	}
	o.items, err = b.appendItems(nil, &st, o.entries)
	return o, err
}

func (b *Box) reject(tx *core.Tx, o offer, reason string, until int64) error {
	st := &b.working
	var again []attempt
	var dead offer
	room := b.service.mostLeases - len(st.attempts)
	for i, e := range o.entries {
		before := st.attempt(e.number)
		switch a := (attempt{e.number, before.deliveries + int(flag(!before.leased)), until, false}); {
		case st.settled.has(e.number):
		case st.isExhausted(a, o.items[i]):
			dead.entries, dead.items = append(dead.entries, e), append(dead.items, o.items[i])
		case before.deliveries == 0 && room <= 0:
			return b.tooScattered()
		default:
			again, room = append(again, a), room-int(flag(before.deliveries == 0))
		}
	}
	if err := b.bury(tx, dead, reason); err != nil {
		return err
	}
	b.alter(tx, func(st *state) {
		if st.setAttempts(again); o.notice && st.loss.count > 0 {
			st.loss.until = until
		}
	})
	return nil
}

// isExhausted spares gap notices, which would tell nobody in another mailbox.
func (st *state) isExhausted(a attempt, item Item) bool {
	return st.options.MaxDeliveries > 0 && a.deliveries >= st.options.MaxDeliveries && item.Gap == 0
}

// longestReason bounds what a worker can have stored with a dead letter.
const longestReason = 1024

// bury moves entries to the dead-letter mailbox, or else does nothing.
func (b *Box) bury(tx *core.Tx, dead offer, why string) (err error) {
	if len(dead.entries) == 0 {
		return nil
	}
	options := b.working.options
	grave := b.service.Box(options.DeadLetter)
	if grave == nil {
		grave, err = b.service.Open(tx, options.DeadLetter, Options{Volatile: b.volatile})
	} else if grave.volatile != b.volatile {
		err = grave.otherKind()
	}
	if err != nil {
		return core.Errorf(core.CodeOf(err), "the dead letters of the mailbox %s have nowhere to go: %w", core.Quote(b.name), err)
	}
	for _, item := range dead.items {
		item.Reason = fmt.Sprintf("not delivered from %s in %d tries: %.*s", core.Quote(b.name), options.MaxDeliveries, longestReason, why)
		b.service.batchOf(tx, b.volatile).append(grave, item.Notification, tx.Now().UnixNano())
	}
	b.alter(tx, func(st *state) {
		moved, _ := st.settle(dead.entries)
		st.deadLettered += moved.count
	})
	return nil
}

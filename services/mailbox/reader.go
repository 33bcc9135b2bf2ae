package mailbox

import (
	"context"

	"github.com/espalier-pubsub/espalier/core"
)

// Reader is the one consumer of a mailbox, and reads it in order. One goroutine at a time may use it, and
// any may close it.
type Reader struct {
	box   *Box
	after uint64
	lost  bool // its cursor was unknown, which it has yet to say
}

// Read returns a reader that begins after a cursor or, given the zero one, with the oldest notification
// that is not acknowledged. After a cursor that the mailbox does not know, it begins there too, with a gap
// notice. A second reader is refused with [core.CodeConflict].
func (b *Box) Read(after core.Cursor) (*Reader, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.checkFree(); err != nil {
		return nil, err
	}
	b.reader = &Reader{box: b}
	if b.knows(&b.committed, after) {
		b.reader.after = numberOf(after)
	} else {
		b.reader.lost = after != core.Cursor{}
	}
	return b.reader, nil
}

func (b *Box) isGone() bool { return !b.committed.exists && !b.working.exists }

func (b *Box) checkFree() error {
	switch {
	case b.isGone():
		return b.removed()
	case b.reader != nil:
		return core.Errorf(core.CodeConflict, "the mailbox %s has a consumer already", core.Quote(b.name))
	}
	return nil
}

// Close lets another consumer have the mailbox, and ends a [Reader.Receive] that waits.
func (r *Reader) Close() {
	b := r.box
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reader == r {
		b.reader = nil
		b.evictToThreshold()
		b.wake()
	}
}

// Rewind makes the reader begin again with the oldest notification that is not acknowledged.
func (r *Reader) Rewind() { r.after = 0 }

func (r *Reader) view() (state, error) {
	b := r.box
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.reader != r:
		return state{}, core.ErrClosed
	case b.isGone():
		return state{}, b.removed()
	}
	return b.committed, nil
}

// Take returns the next items, if any are committed: no more than most, and about 4 MiB. They stay in the
// mailbox until they are acknowledged.
func (r *Reader) Take(ctx context.Context, most int) ([]Item, error) {
	b, most := r.box, max(most, 1)
	_ = b.trim(ctx) // reading goes on while the store takes no commits
	return persist(func() (items []Item, err error) {
		st, err := r.view()
		if err != nil {
			return nil, err
		}
		after := r.after
		if r.lost {
			items = append(items, b.notice(loss{tally: tally{uncounted: 1}, reason: "the cursor is unknown, or from a mailbox since wiped or restored"}))
		}
		if lost := st.loss.after(after); lost.count > 0 && len(items) < most {
			items, after = append(items, b.notice(lost)), lost.through
		}
		if len(items) < most {
			entries, err := b.gather(st.last, st.waitingAfter(after), most-len(items))
			if err == nil && len(entries) > 0 {
				after = entries[len(entries)-1].number
				items, err = b.appendItems(items, &st, entries)
			}
			if err != nil {
				return nil, err
			}
		}
		r.after, r.lost = after, false
		return items, nil
	})
}

// Receive is [Reader.Take], but waits until there is something to take.
func (r *Reader) Receive(ctx context.Context, most int) ([]Item, error) {
	for {
		changed := r.box.watch()
		if items, err := r.Take(ctx, most); len(items) > 0 || err != nil {
			return items, err
		}
		if err := r.box.await(ctx, changed, nil); err != nil {
			return nil, err
		}
	}
}

// mostSettled is how many entries one commit settles in order. It bounds the pages that are read for that.
const mostSettled = 16 << 10

// Ack acknowledges all up to and including a cursor, and returns once that is safe. An old cursor is
// harmless, and an unknown one is an error. A stream should call it from a goroutine of its own with the
// latest cursor, so that reading does not wait for the disk.
func (b *Box) Ack(ctx context.Context, through core.Cursor) error {
	if err := b.checkCursors(through); err != nil {
		return err
	}
	for {
		entries, err := persist(func() (entries []*entry, err error) {
			st := b.view()
			err = b.walk(numberOf(through), st.settled.next, func(e *entry) bool {
				entries = append(entries, e)
				return len(entries) < mostSettled
			})
			return entries, err
		})
		if err != nil {
			return err
		}
		err = b.update(ctx, func(tx *core.Tx) error {
			if lost := b.working.loss.after(numberOf(through)); len(entries) > 0 || lost != b.working.loss {
				b.alter(tx, func(st *state) {
					st.settle(entries)
					st.loss = lost
				})
			}
			return nil
		})
		if err != nil || len(entries) < mostSettled {
			return err
		}
	}
}

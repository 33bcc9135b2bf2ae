package wire

import (
	"context"
	"slices"
	"sync"
)

// PieceSize is about how many bytes are handled at a time: enough to be worth a system call, and few enough
// to stay in the processor's cache from one stage to the next.
const PieceSize = 64 << 10

// Queue carries frames from any goroutines to one, which takes those that have gathered, a piece at a time.
// Those who add to it keep it bounded, with credit or with [Queue.AwaitRoom].
type Queue struct {
	mu      sync.Mutex
	pieces  []*Buffer // the last is being filled
	bytes   int
	total   uint64
	ready   chan struct{}
	emptied chan struct{} // made when somebody waits for room
}

// NewQueue returns an empty queue.
func NewQueue() *Queue { return &Queue{ready: make(chan struct{}, 1)} }

// Add lets a function append whole frames, without waking the taker. It returns their size.
func (q *Queue) Add(frames func(dst []byte) []byte) int { return q.add(0, frames) }

func (q *Queue) add(about int, frames func(dst []byte) []byte) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := len(q.pieces) - 1
	if last < 0 {
		q.pieces, last = append(q.pieces, nil), 0
	} else if len(q.pieces[last].Bytes)+about+headroom > PieceSize {
		q.pieces, last, about = append(q.pieces, nil), last+1, max(about, PieceSize-headroom)
	}
	piece := q.pieces[last].Grow(about)
	before := len(piece.Bytes)
	q.pieces[last], piece.Bytes = piece, frames(piece.Bytes)
	added := len(piece.Bytes) - before
	q.bytes += added
	q.total += uint64(added)
	return added
}

// Total returns how many bytes have ever been added.
func (q *Queue) Total() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total
}

// Size returns how many bytes wait to be taken.
func (q *Queue) Size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes
}

// Send adds a frame as [Append] makes it, and wakes the taker.
func (q *Queue) Send(kind Kind, rest []byte, numbers ...uint64) {
	q.add(len(rest), func(dst []byte) []byte { return Append(dst, kind, rest, numbers...) })
	q.Wake()
}

// Forward adds whole frames, and wakes the taker.
func (q *Queue) Forward(frames []byte) {
	q.add(len(frames), func(dst []byte) []byte { return append(dst, frames...) })
	q.Wake()
}

// Wake signals [Queue.Ready].
func (q *Queue) Wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// Ready yields when there may be something to take.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// Take returns the oldest frames in a buffer that the caller must release, or nil if there are none. If more
// are left, it signals [Queue.Ready].
func (q *Queue) Take() *Buffer {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pieces) == 0 {
		return nil
	}
	taken := q.pieces[0]
	q.pieces, q.bytes = slices.Delete(q.pieces, 0, 1), q.bytes-len(taken.Bytes)
	if len(q.pieces) > 0 {
		q.Wake()
	}
	if q.emptied != nil {
		close(q.emptied)
		q.emptied = nil
	}
	return taken
}

// Discard empties the queue.
func (q *Queue) Discard() {
	for taken := q.Take(); taken != nil; taken = q.Take() {
		taken.Release()
	}
}

// AwaitRoom returns once the queue holds fewer bytes than the limit, or with the reason why ctx ended.
func (q *Queue) AwaitRoom(ctx context.Context, limit int) error {
	for {
		q.mu.Lock()
		if q.bytes < limit {
			q.mu.Unlock()
			return nil
		}
		if q.emptied == nil {
			q.emptied = make(chan struct{})
		}
		emptied := q.emptied
		q.mu.Unlock()
		q.Wake()
		select {
		case <-emptied:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

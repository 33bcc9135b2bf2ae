package wire

import (
	"context"
	"sync"
)

// Buffer is room for frames. Buffers are pooled, so that an idle connection holds none.
type Buffer struct{ Bytes []byte }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Release gives the buffer, which may be nil, back to the pool.
func (b *Buffer) Release() {
	if b != nil && cap(b.Bytes) <= 4*Window {
		b.Bytes = b.Bytes[:0]
		buffers.Put(b)
	}
}

// Queue carries frames from any goroutines to one, which takes all that have gathered. Those who add to it
// keep it bounded, with credit or with [Queue.AwaitRoom].
type Queue struct {
	mu      sync.Mutex
	buffer  *Buffer
	ready   chan struct{}
	emptied chan struct{} // made when somebody waits for room
}

// NewQueue returns an empty queue.
func NewQueue() *Queue { return &Queue{ready: make(chan struct{}, 1)} }

// Add lets a function append whole frames, without waking the taker. It returns their size.
func (q *Queue) Add(frames func(dst []byte) []byte) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.buffer == nil {
		q.buffer = NewBuffer()
	}
	before := len(q.buffer.Bytes)
	q.buffer.Bytes = frames(q.buffer.Bytes)
	return len(q.buffer.Bytes) - before
}

// Send adds a frame as [Append] makes it, and wakes the taker.
func (q *Queue) Send(kind Kind, rest []byte, numbers ...uint64) {
	q.Add(func(dst []byte) []byte { return Append(dst, kind, rest, numbers...) })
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

// Take empties the queue into a buffer that the caller must release. It returns nil if there was nothing.
func (q *Queue) Take() *Buffer {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.buffer
	if q.buffer = nil; q.emptied != nil {
		close(q.emptied)
		q.emptied = nil
	}
	return taken
}

// AwaitRoom returns once the queue holds fewer bytes than the limit, or with the reason why ctx ended.
func (q *Queue) AwaitRoom(ctx context.Context, limit int) error {
	for {
		q.mu.Lock()
		if q.buffer == nil || len(q.buffer.Bytes) < limit {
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

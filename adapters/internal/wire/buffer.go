package wire

import (
	"math/bits"
	"sync"
)

// Buffer is room for frames. Buffers are pooled, so that an idle connection holds none, and pooled by size,
// so that a busy one does not grow a small buffer again and again. A nil Buffer is empty.
type Buffer struct{ Bytes []byte }

const (
	headroom     = 1 << 10 // lets a small frame be appended without asking
	smallestPool = 11      // as a power of two
	largestPool  = 22
)

var pools [largestPool + 1]sync.Pool

// Grow returns a buffer with b's bytes and room for more than n further ones. It may release b.
func (b *Buffer) Grow(n int) *Buffer {
	var held []byte
	if b != nil {
		if held = b.Bytes; cap(held)-len(held) >= n+headroom {
			return b
		}
	}
	var grown *Buffer
	power := max(bits.Len(uint(len(held)+n+headroom-1)), smallestPool)
	if power <= largestPool {
		grown, _ = pools[power].Get().(*Buffer)
	}
	if grown == nil {
		grown = &Buffer{make([]byte, 0, 1<<power)}
	}
	grown.Bytes = append(grown.Bytes, held...)
	b.Release()
	return grown
}

// Release gives the buffer back to the pool.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	if power := bits.Len(uint(cap(b.Bytes))) - 1; power >= smallestPool && power <= largestPool {
		b.Bytes = b.Bytes[:0]
		pools[power].Put(b)
	}
}

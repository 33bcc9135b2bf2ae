package link

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Backoff spaces attempts. Each pause is twice the last, up to the longest, and is shortened by up to half at
// random, so that the clients of a restarted broker do not all come at once.
type Backoff struct {
	First, Longest time.Duration
	pause          time.Duration
}

// Wait pauses, and reports false if ctx ends first.
func (b *Backoff) Wait(ctx context.Context, clock core.Clock) bool {
	b.pause = min(max(2*b.pause, b.First), b.Longest)
	elapsed := make(chan struct{})
	defer clock.AfterFunc(b.pause-rand.N(b.pause/2+1), func() { close(elapsed) })()
	select {
	case <-elapsed:
		return true
	case <-ctx.Done():
		return false
	}
}

// Reset makes the next pause the first again.
func (b *Backoff) Reset() { b.pause = 0 }

package core

import (
	"context"
	"math/rand/v2"
	"time"
)

// Clock is where a broker gets the time.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f once d has passed, unless stop is called first. It never calls f itself.
	AfterFunc(d time.Duration, f func()) (stop func())
}

// SystemClock returns the clock of the operating system.
func SystemClock() Clock { return systemClock{} }

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(d time.Duration, f func()) func() {
	timer := time.AfterFunc(d, f)
	return func() { timer.Stop() }
}

// Alarm returns a channel that is closed once d has passed, unless stop is called first.
func Alarm(clock Clock, d time.Duration) (rung <-chan struct{}, stop func()) {
	bell := make(chan struct{})
	return bell, clock.AfterFunc(d, func() { close(bell) })
}

// Sleep waits for d to pass, and reports false if ctx ends first.
func Sleep(ctx context.Context, clock Clock, d time.Duration) bool {
	rung, stop := Alarm(clock, d)
	defer stop()
	select {
	case <-rung:
		return true
	case <-ctx.Done():
		return false
	}
}

// Backoff spaces attempts. Each pause is twice the last, up to the longest, and is shortened by up to half at
// random, so that the clients of a restarted server do not all come at once.
type Backoff struct {
	First, Longest time.Duration
	pause          time.Duration
}

// Wait pauses, and reports false if ctx ends first.
func (b *Backoff) Wait(ctx context.Context, clock Clock) bool {
	b.pause = min(max(2*b.pause, b.First), b.Longest)
	return Sleep(ctx, clock, b.pause-rand.N(b.pause/2+1))
}

// Reset makes the next pause the first again.
func (b *Backoff) Reset() { b.pause = 0 }

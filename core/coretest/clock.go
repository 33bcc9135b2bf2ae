package coretest

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// Clock is a core.Clock that moves only when it is told to.
type Clock struct {
	mu      sync.Mutex
	changed *sync.Cond
	now     time.Time
	alarms  []*alarm
}

type alarm struct {
	at   time.Time
	ring func()
}

// NewClock returns a clock that stands at start.
func NewClock(start time.Time) *Clock {
	c := &Clock{now: start}
	c.changed = sync.NewCond(&c.mu)
	return c
}

// Now returns the time at which the clock stands.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// AfterFunc calls f from the Advance that reaches its time, or from a new goroutine if that has come.
func (c *Clock) AfterFunc(d time.Duration, f func()) (stop func()) {
	if d <= 0 {
		go f()
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a := &alarm{c.now.Add(d), f}
	c.alarms = append(c.alarms, a)
	c.changed.Broadcast()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.alarms = slices.DeleteFunc(c.alarms, func(other *alarm) bool { return other == a })
	}
}

// Advance moves the clock on. It returns once every alarm on the way has run, each at its own time.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	end := c.now.Add(d)
	for {
		slices.SortStableFunc(c.alarms, func(a, b *alarm) int { return a.at.Compare(b.at) })
		if len(c.alarms) == 0 || c.alarms[0].at.After(end) {
			c.now = end
			return
		}
		next := c.alarms[0]
		c.alarms, c.now = c.alarms[1:], next.at
		c.mu.Unlock()
		next.ring()
		c.mu.Lock()
	}
}

// AwaitAlarms returns once at least n alarms are set, which shows that other goroutines have begun to wait.
// After a minute of real time it ends the test.
func (c *Clock) AwaitAlarms(t testing.TB, n int) {
	t.Helper()
	late := false
	patience := time.AfterFunc(time.Minute, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		late = true
		c.changed.Broadcast()
	})
	defer patience.Stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.alarms) < n {
		if late {
			t.Fatalf("gave up waiting for %d alarms, of which %d are set", n, len(c.alarms))
		}
		c.changed.Wait()
	}
}

// Alarms returns how many are set.
func (c *Clock) Alarms() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.alarms)
}

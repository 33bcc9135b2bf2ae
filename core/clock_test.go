package core_test

import (
	"context"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// instant lets any time pass at once.
type instant struct{ asked time.Duration }

func (*instant) Now() time.Time { return time.Time{} }

func (c *instant) AfterFunc(d time.Duration, f func()) func() {
	c.asked = d
	go f()
	return func() {}
}

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	b, clock := core.Backoff{First: time.Second, Longest: 20 * time.Second}, new(instant)
	for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 20, 20, 1} {
		if i == 7 {
			b.Reset()
		}
		if most := seconds * time.Second; !b.Wait(context.Background(), clock) || clock.asked > most || clock.asked < most/2 {
			t.Errorf("pause %d was %s, not between half of %s and that", i+1, clock.asked, most)
		}
	}
}

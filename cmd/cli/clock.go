package cli

import (
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(d time.Duration, f func()) (stop func()) {
	timer := time.AfterFunc(d, f)
	return func() { timer.Stop() }
}

// alarm returns a channel that is closed at a time.
func alarm(clock core.Clock, at time.Time) (rung <-chan struct{}, stop func()) {
	bell := make(chan struct{})
	return bell, clock.AfterFunc(at.Sub(clock.Now()), func() { close(bell) })
}

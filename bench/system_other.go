//go:build !linux

package main

import (
	"errors"
	"time"
)

// inMemory cannot tell on this system.
func inMemory(string) bool { return false }

func processorTime(int) (time.Duration, error) {
	return 0, errors.New("processor time is measured only on Linux")
}

func stolenTime() time.Duration { return 0 }

func newMetronome(period time.Duration) (wait func() error, stop func(), err error) {
	ticker := time.NewTicker(period)
	return func() error {
		<-ticker.C
		return nil
	}, ticker.Stop, nil
}

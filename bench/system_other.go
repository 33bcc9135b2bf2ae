//go:build !linux

package main

import "time"

// inMemory cannot tell on this system.
func inMemory(string) bool { return false }

func newMetronome(period time.Duration) (wait func() error, stop func(), err error) {
	ticker := time.NewTicker(period)
	return func() error {
		<-ticker.C
		return nil
	}, ticker.Stop, nil
}

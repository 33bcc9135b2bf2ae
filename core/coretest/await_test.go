package coretest_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/espalier-pubsub/espalier/core/coretest"
)

type doomedTest struct {
	testing.TB
	failure chan string
}

func (t doomedTest) Fatalf(format string, args ...any) {
	t.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestWaitingInVainForAnAlarmEndsTheTest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, doomed := coretest.NewClock(time.Now()), doomedTest{t, make(chan string)}
		clock.AfterFunc(time.Second, func() {})
		go clock.AwaitAlarms(doomed, 2)
		if got, want := <-doomed.failure, "gave up waiting for 2 alarms, of which 1 are set"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

package sharedtest

import (
	"os"
	"testing"
)

// Heavy skips a test that takes a large share of the whole suite's time, unless CI=true and there is no -short.
func Heavy(t testing.TB, why string) {
	t.Helper()
	if testing.Short() || os.Getenv("CI") != "true" {
		t.Skipf("it %s, so it runs only with CI=true and without -short", why)
	}
}

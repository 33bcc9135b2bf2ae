package configtest

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// T is a test, or one run of a property test.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal ends the test unless the two are equal.
func Equal[V comparable](t T, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

// Says ends the test unless the text has each of the phrases.
func Says(t T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%s\ndoes not say: %s", text, phrase)
		}
	}
}

// Refused ends the test unless the error has the code and each of the phrases.
func Refused(t T, err error, code core.Code, phrases ...string) {
	t.Helper()
	if core.CodeOf(err) != code {
		t.Fatalf("got %v (%s), want an error with the code %s", err, core.CodeOf(err), code)
	}
	Says(t, err.Error(), phrases...)
}

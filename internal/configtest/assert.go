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

// Explained ends the test unless each problem in err has a code and words, and is not a panic that was caught.
// With a file, each must have its place there.
func Explained(t T, err error, file string) {
	t.Helper()
	for _, p := range core.Problems(err) {
		if p.Code == "" || p.Code == core.CodeInternal || p.Message == "" || file != "" && (p.File != file || p.Line == 0) {
			t.Fatalf("a problem without a cause or a place, or a panic: %s: %v", p.Code, p)
		}
	}
}

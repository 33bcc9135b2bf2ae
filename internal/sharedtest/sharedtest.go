// Package sharedtest finds the reference material that lies beside the checkout, for tests to read in place, and
// says which tests only CI must run.
package sharedtest

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Path returns the path of a file under ../shared. Without it the test is skipped, or fails if CI=true.
func Path(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs the reference material: %v", err)
		}
		t.Skipf("the reference material is not beside this checkout: %v", err)
	}
	return path
}

// Read returns the content of a file under ../shared.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Package wasmtest builds the Go sources that tests load as WebAssembly modules.
package wasmtest

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Build compiles the main package in dir to the file. It skips the test under -short, because the race
// detector makes loading such a module very slow.
func Build(t testing.TB, dir, file string) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds a Go module for WebAssembly")
	}
	run(t, dir, "build", "-buildmode=c-shared", "-buildvcs=false", "-o", file, ".")
	DependOn(t, dir)
}

// DependOn lists the folders of a module's sources. The go command caches a test's result until a file
// that it opened changes, and it does not see those that a compiler opens for it.
func DependOn(t testing.TB, dir string) {
	t.Helper()
	for folder := range strings.Lines(run(t, dir, "list", "-deps", "-f", "{{if not .Standard}}{{.Dir}}{{end}}", ".")) {
		if _, err := os.ReadDir(strings.TrimSpace(folder)); err != nil {
			t.Fatal(err)
		}
	}
}

func run(t testing.TB, dir string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.Command("go", args...)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm"), &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &complaints)
	}
	return string(output)
}

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestItIsShort(t *testing.T) {
	for file, most := range map[string]int{"changed.go": 30, "main.go": 15} {
		if lines := bytes.Count(read(t, file), []byte("\n")); lines > most {
			t.Errorf("%s has %d lines, and may have %d", file, lines, most)
		}
	}
}

func TestItBuildsAndRunsInAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	const ours = "github.com/espalier-pubsub/espalier"
	root, dir := sharedtest.Root(), t.TempDir()
	// With our own requirements and sums, the build needs no network.
	module := strings.Replace(string(read(t, filepath.Join(root, "go.mod"))), "module "+ours, "module example.com/outsider", 1) +
		fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %s => %q\n", ours, ours, root)
	for name, content := range map[string][]byte{
		"go.mod": []byte(module), "go.sum": read(t, filepath.Join(root, "go.sum")),
		"main.go": read(t, "main.go"), "changed.go": read(t, "changed.go"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	program := filepath.Join(dir, "outsider.exe")
	build := exec.Command("go", "build", "-o", program, ".")
	build.Dir, build.Env = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	run := func(args ...string) string {
		out, err := exec.Command(program, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}

	if got := regexp.MustCompile(`\be\d\b`).FindAllString(run("match", "changes.xml", "door.jsonl"), -1); fmt.Sprint(got) != "[e1 e3 e6]" {
		t.Errorf("match selected %s", got)
	}
	for want, args := range map[string][]string{
		"· changed name=\"door\"\n├─ ✓ require name=\"door\": saw \"open\"\n└─ … open\n": {"explain", "--format", "text", "--lines", "5", "changes.xml", "door.jsonl"},
		"The attribute to watch.": {"plugins", "changed"},
		`name="changed"`:          {"schema"},
	} {
		if got := run(args...); !strings.Contains(got, want) {
			t.Errorf("%s printed\n%.500s\nwithout %s", args[0], got, want)
		}
	}
}

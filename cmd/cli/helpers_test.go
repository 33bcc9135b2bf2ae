package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/core"
)

const patience = time.Minute

// transcript is a stream that a test can wait on.
type transcript struct {
	mu      sync.Mutex
	text    bytes.Buffer
	changed chan struct{}
}

func newTranscript() *transcript { return &transcript{changed: make(chan struct{})} }

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
	return s.text.Write(p)
}

func (s *transcript) read() (string, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String(), s.changed
}

func (s *transcript) String() string {
	text, _ := s.read()
	return text
}

// await returns the last group of the pattern's first match.
func (s *transcript) await(t testing.TB, pattern string) string {
	t.Helper()
	expression, timeout := regexp.MustCompile(pattern), time.After(patience)
	for {
		text, changed := s.read()
		if groups := expression.FindStringSubmatch(text); groups != nil {
			return groups[len(groups)-1]
		}
		select {
		case <-changed:
		case <-timeout:
			t.Fatalf("%q never came in:\n%s", pattern, text)
		}
	}
}

// surroundings are what a command runs in; the zero value is the usual ones.
type surroundings struct {
	in                 io.Reader
	clock, brokerClock core.Clock
	extra              []core.Component
	defaultData        bool // serve is not given a directory of its own
}

type command struct {
	t         testing.TB
	args      []string
	out, err  *transcript
	interrupt func()
	done      chan struct{}
	code      int
}

func (s surroundings) start(t testing.TB, args ...string) *command {
	if len(args) > 0 && args[0] == "serve" && !slices.Contains(args, "--data") && !s.defaultData {
		args = append([]string{"serve", "--data", t.TempDir()}, args[1:]...)
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &command{t: t, args: args, out: newTranscript(), err: newTranscript(), interrupt: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.code = cli.RunOn(ctx, s.clock, s.brokerClock, args, cli.Streams{In: s.in, Out: c.out, Err: c.err}, s.extra...)
	}()
	t.Cleanup(func() {
		cancel()
		<-c.done
	})
	return c
}

func start(t testing.TB, args ...string) *command { return surroundings{}.start(t, args...) }

func (c *command) exits(code int) *command {
	c.t.Helper()
	select {
	case <-c.done:
	case <-time.After(patience):
		c.t.Fatalf("%q did not end:\n%s%s", c.args, c.out, c.err)
	}
	if c.code != code {
		c.t.Fatalf("%q exited with %d, want %d:\n%s%s", c.args, c.code, code, c.out, c.err)
	}
	return c
}

// run returns the output of a command that must succeed.
func run(t testing.TB, args ...string) string {
	t.Helper()
	return start(t, args...).exits(0).out.String()
}

// serve returns the URL of a service that lasts as long as the test.
func serve(t testing.TB, args ...string) string {
	t.Helper()
	return start(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...).url()
}

func (c *command) url() string {
	c.t.Helper()
	return c.err.await(c.t, `serving on (http://[0-9.:]+)[,\n]`)
}

// subscribe returns a sub command whose subscription is in force.
func subscribe(t testing.TB, url string, args ...string) *command {
	t.Helper()
	c := start(t, append([]string{"sub", "--url", url}, args...)...)
	c.out.await(t, `^{"ready":"[^"]+"}\n`)
	return c
}

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type notification struct {
	Subscription, Ready, Reason string
	Events                      []map[string]any
	Gap                         int
}

func (n notification) ids() (ids []string) {
	for _, e := range n.Events {
		ids = append(ids, e["@id"].(string))
	}
	return ids
}

// notifications reads JSON Lines, and leaves out the line that says ready.
func notifications(t testing.TB, output string) (all []notification) {
	t.Helper()
	for line := range strings.Lines(output) {
		var n notification
		if err := json.Unmarshal([]byte(line), &n); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		if n.Ready == "" {
			all = append(all, n)
		}
	}
	return all
}

func idsIn(t testing.TB, output string) string {
	t.Helper()
	var ids []string
	for _, n := range notifications(t, output) {
		ids = append(ids, strings.Join(n.ids(), "+"))
	}
	return strings.Join(ids, " ")
}

func wantIn(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("missing %q in:\n%s", part, got)
		}
	}
}

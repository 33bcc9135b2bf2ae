//go:build unix

package main

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/internal/wasmtest"
)

// TestMain is the espalier command when it is run by that name, with the format of a terminal.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "espalier" {
		m.Run()
		return
	}
	if slices.Contains([]string{"match", "explain", "pub", "sub"}, os.Args[1]) {
		os.Args = append(os.Args, "--format", "text")
	}
	cli.Main()
}

// A block's first line says what to do with it: "go main.go" writes a file, "diff main.go" edits one,
// "console" runs commands to their end, and "console second" is a terminal whose command keeps running.
var block = regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```$")

func TestTutorial(t *testing.T) {
	if testing.Short() {
		t.Skip("builds Go modules for WebAssembly")
	}
	wasmtest.DependOn(t, ".")
	r := newReader(t)
	for _, found := range block.FindAllStringSubmatch(read(t, "../../docs/tutorial.md"), -1) {
		switch language, name, text := found[1], found[2], found[3]; {
		case language == "console" && name == "":
			r.run(text)
		case language == "console":
			r.watch(name, text)
		case language == "diff":
			r.edit(name, text)
		case name != "":
			r.write(name, text)
		}
	}
	for _, name := range []string{"main.go", "readings.jsonl", "config.xml", "alarm.xml"} {
		if read(t, name) != read(t, filepath.Join(r.dir, name)) {
			t.Errorf("%s is not what the tutorial ends with", name)
		}
	}
	if r.address == "" {
		t.Error("the tutorial started no service")
	}
}

// reader follows the tutorial in an empty folder.
type reader struct {
	t         *testing.T
	ctx       context.Context
	dir       string
	env       []string
	address   string // of the service, which takes a free port in place of the tutorial's
	terminals map[string]*bufio.Reader
}

const shownAddress = "127.0.0.1:8000"

func newReader(t *testing.T) *reader {
	for _, tool := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
			t.Skipf("the tutorial needs %s", tool)
		}
	}
	bin := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, filepath.Join(bin, "espalier")))
	checkout, err := filepath.Abs("../..")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	env := append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "ESPALIER="+checkout, "GOPROXY=off", "GOWORK=off", "no_proxy=*")
	return &reader{t: t, ctx: ctx, dir: t.TempDir(), env: env, terminals: map[string]*bufio.Reader{}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, file string) string {
	content, err := os.ReadFile(file)
	must(t, err)
	return string(content)
}

func (r *reader) write(name, text string) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r *reader) edit(name, diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	text := read(r.t, filepath.Join(r.dir, name))
	if strings.Count(text, before) != 1 {
		r.t.Fatalf("%s does not have these lines once:\n%s", name, before)
	}
	r.write(name, strings.Replace(text, before, after, 1))
}

func (r *reader) command(line string) *exec.Cmd {
	address := cmp.Or(r.address, "127.0.0.1:0")
	command := exec.CommandContext(r.ctx, "sh", "-c", strings.ReplaceAll(line, shownAddress, address))
	command.Dir, command.Env = r.dir, append(slices.Clip(r.env), "ESPALIER_URL=http://"+address)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 10 * time.Second
	return command
}

// compare lets a line that ends in "…" stand for any that begins so.
func (r *reader) compare(what, got, want string) {
	if r.address != "" {
		got = strings.ReplaceAll(got, r.address, shownAddress)
	}
	shown := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(want, "\n")), "…\n", ".*\n")
	if !regexp.MustCompile("^" + shown + "\n?$").MatchString(got) {
		r.t.Fatalf("%s printed\n%s\nbut the tutorial shows\n%s", what, got, want)
	}
}

func (r *reader) run(session string) {
	for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(session, -1)[1:] {
		line, want, _ := strings.Cut(step, "\n")
		got, err := r.command(line).CombinedOutput()
		if r.compare(line, string(got), want); err != nil && want == "" {
			r.t.Fatalf("%s: %v", line, err)
		}
	}
}

// watch starts the terminal's command, if the session begins with one, and waits for as many lines as it shows.
func (r *reader) watch(terminal, session string) {
	if rest, ok := strings.CutPrefix(session, "$ "); ok {
		var line string
		line, session, _ = strings.Cut(rest, "\n")
		command := r.command("exec " + line)
		output, err := command.StdoutPipe()
		must(r.t, err)
		command.Stderr = command.Stdout
		must(r.t, command.Start())
		r.t.Cleanup(func() { _ = command.Wait() })
		r.terminals[terminal] = bufio.NewReader(output)
	}
	for want := range strings.Lines(session) {
		got, _ := r.terminals[terminal].ReadString('\n')
		if _, address, ok := strings.Cut(got, "serving on http://"); ok {
			r.address = strings.TrimSpace(address)
		}
		r.compare("the "+terminal+" terminal", got, want)
	}
}

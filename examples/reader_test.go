//go:build unix

package examples

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

// reader follows a page in a folder of its own.
type reader struct {
	t         *testing.T
	ctx       context.Context
	dir       string
	env       []string
	swaps     map[string]string // what the page says, such as a port, and what is used in its place
	terminals map[string]*bufio.Reader
}

const shownAddress = "127.0.0.1:8000"

func newReader(t *testing.T) *reader {
	servetest.Program(t, "curl")
	t.Parallel()
	bin := t.TempDir()
	self, err := os.Executable()
	ct.Must(t, err)
	ct.Must(t, os.Symlink(self, filepath.Join(bin, "espalier")))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	env := append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "ESPALIER="+sharedtest.Root(),
		"GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "no_proxy=*")
	return &reader{
		t: t, ctx: ctx, dir: t.TempDir(), env: env, terminals: map[string]*bufio.Reader{},
		swaps: map[string]string{shownAddress: "127.0.0.1:0"}, // until a service says which port it took
	}
}

func read(t *testing.T, file string) string {
	content, err := os.ReadFile(file)
	ct.Must(t, err)
	return string(content)
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (r *reader) swap(shown, used string) { r.swaps[shown] = used }

func (r *reader) swapped(text string) string {
	for shown, used := range r.swaps {
		text = strings.ReplaceAll(text, shown, used)
	}
	return text
}

func (r *reader) followExample(folder string) {
	files, err := os.ReadDir(folder)
	ct.Must(r.t, err)
	for _, file := range files {
		r.write(file.Name(), r.swapped(read(r.t, filepath.Join(folder, file.Name()))))
	}
	r.follow(filepath.Join(folder, "README.md"))
}

// A block's first line says what to do with it: "go main.go" writes a file, "diff main.go" edits one,
// "console" runs commands to their end, and "console second" is a terminal whose command keeps running.
var block = regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```$")

func (r *reader) follow(page string) {
	for _, found := range block.FindAllStringSubmatch(read(r.t, page), -1) {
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
	if strings.HasSuffix(r.swaps[shownAddress], ":0") {
		r.t.Errorf("%s started no service", page)
	}
}

func (r *reader) write(name, text string) {
	ct.Must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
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

// command has a process group of its own, so that all of a pipeline ends with it.
func (r *reader) command(line string) *exec.Cmd {
	command := exec.CommandContext(r.ctx, "sh", "-c", r.swapped(line))
	command.Dir, command.Env = r.dir, append(slices.Clip(r.env), "ESPALIER_URL=http://"+r.swaps[shownAddress])
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

// shows lets "…" stand for any text within a line.
func (r *reader) shows(got, want string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(r.swapped(want), "\n")), "…", ".*")
	return regexp.MustCompile("^" + pattern + "\n?$").MatchString(got)
}

func (r *reader) run(session string) {
	for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(session, -1)[1:] {
		line, want, _ := strings.Cut(step, "\n")
		if got, err := r.command(line).CombinedOutput(); !r.shows(string(got), want) || err != nil && want == "" {
			r.t.Fatalf("%s printed\n%s(%v)\nbut the page shows\n%s", line, got, err, want)
		}
	}
}

func (r *reader) openTerminal(line string) *bufio.Reader {
	command := r.command(line)
	output, err := command.StdoutPipe()
	ct.Must(r.t, err)
	command.Stderr = command.Stdout
	ct.Must(r.t, command.Start())
	r.t.Cleanup(func() {
		_, _ = io.Copy(io.Discard, output) // ends with the last process of the group
		_ = command.Wait()
	})
	return bufio.NewReader(output)
}

// aside is what a service may say at any moment, and a page need not show.
var aside = regexp.MustCompile(`^(time=\S+ level=INFO |espalier: the console is at )`)

// watch starts the terminal's command, if the session begins with one, and waits for the lines that it shows.
func (r *reader) watch(terminal, session string) {
	if rest, ok := strings.CutPrefix(session, "$ "); ok {
		var line string
		line, session, _ = strings.Cut(rest, "\n")
		r.terminals[terminal] = r.openTerminal(line)
	}
	for awaited := slices.Collect(strings.Lines(session)); len(awaited) > 0; {
		got, _ := r.terminals[terminal].ReadString('\n')
		if _, address, ok := strings.Cut(got, "serving on http://"); ok {
			r.swap(shownAddress, strings.TrimSpace(address))
		}
		if i := slices.IndexFunc(awaited, func(want string) bool { return r.shows(got, want) }); i >= 0 {
			awaited = slices.Delete(awaited, i, i+1) // in any order, as two sensors' readings may cross
		} else if !aside.MatchString(got) {
			r.t.Fatalf("the %s terminal printed\n%s\nbut the page shows\n%s", terminal, got, strings.Join(awaited, ""))
		}
	}
}

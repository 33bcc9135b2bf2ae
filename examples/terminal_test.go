//go:build unix

package examples

import (
	"bufio"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// terminal is a command of a page that has been started.
type terminal struct {
	output  *bufio.Reader
	wait    func() error
	address string // where the page has it, if it is a service
}

var (
	// commandLine goes on after a line that ends in a backslash.
	commandLine = regexp.MustCompile(`(?:.*\\\n)*.+`)
	listenFlag  = regexp.MustCompile(`-listen (\S+)`)
	serving     = regexp.MustCompile(`serving on https?://([\d.:]+)`)
	program     = regexp.MustCompile(`^(node|openssl) `)
	// host finds each address in a command, with or without a scheme.
	host = regexp.MustCompile(`://([^\s/:'"]+)|\b(localhost|\d+(?:\.\d+){3})\b`)
)

// open gives the command a process group of its own, so that all of a pipeline ends with the test.
func (r *reader) open(line string) *terminal {
	if needed := program.FindStringSubmatch(line); needed != nil {
		servetest.Program(r.t, needed[1])
	}
	address := r.address
	if flag := listenFlag.FindStringSubmatch(line); flag != nil {
		address = flag[1]
		r.addresses[address] = anyPort
	}
	line = r.swapped(line)
	for _, found := range host.FindAllStringSubmatch(line, -1) {
		if name := found[1] + found[2]; name != "127.0.0.1" {
			r.t.Fatalf("%s names %s; use 127.0.0.1, or mark its block \"untested: REASON\"", line, name)
		}
	}
	command := exec.CommandContext(r.ctx, "sh", "-c", line)
	command.Dir, command.Env = r.dir, append(slices.Clip(r.env), "ESPALIER_URL=http://"+r.addresses[defaultAddress])
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	output, err := command.StdoutPipe()
	ct.Must(r.t, err)
	command.Stderr = command.Stdout
	ct.Must(r.t, command.Start())
	wait := sync.OnceValue(command.Wait)
	r.t.Cleanup(func() {
		_, _ = io.Copy(io.Discard, output) // ends with the last process of the group
		_ = wait()
	})
	return &terminal{bufio.NewReader(output), wait, address}
}

// next returns a line of output, or nothing at its end, and learns which port a service took.
func (r *reader) next(from *terminal) string {
	line, _ := from.output.ReadString('\n')
	if found := serving.FindStringSubmatch(line); found != nil {
		r.addresses[from.address] = found[1]
	}
	return line
}

var (
	// ready is said by the commands that go on until they are interrupted.
	ready = regexp.MustCompile(`serving on |^espalier: (subscribed|auditing) as `)
	// refusal is an error of the service, with which curl still exits with 0.
	refusal = regexp.MustCompile(`(?m)^(\{"error":|status: [45])`)
)

// try runs commands whose output the page does not show. Each must succeed, or say that it is ready.
func (r *reader) try(script string) {
	for _, line := range commandLine.FindAllString(script, -1) {
		started := r.open(line)
		var all strings.Builder
		got := r.next(started)
		for ; got != "" && !ready.MatchString(got); got = r.next(started) {
			all.WriteString(got)
		}
		if got != "" {
			continue
		}
		if err := started.wait(); err != nil || refusal.MatchString(all.String()) {
			r.t.Fatalf("%s printed\n%s(%v)", line, &all, err)
		}
	}
}

// shows lets "…" stand for any text within a line. CURSOR stands for a cursor, and in later commands for that one.
func (r *reader) shows(got, want string) bool {
	pattern := strings.NewReplacer("…", ".*", "CURSOR", `([^"]+)`).Replace(regexp.QuoteMeta(r.swapped(want)))
	found := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(got)
	if len(found) > 1 {
		r.swap("CURSOR", found[1])
	}
	return found != nil
}

func cutCommand(session string) (line, output string) {
	line = commandLine.FindString(session)
	return line, session[len(line)+1:]
}

// run takes each command to its end. One that fails must be shown with what it says.
func (r *reader) run(session string) {
	if !strings.HasPrefix(session, "$ ") {
		r.t.Fatalf("this block begins with no command:\n%s", session)
	}
	for _, exchange := range regexp.MustCompile(`(?m)^\$ `).Split(session, -1)[1:] {
		line, want := cutCommand(exchange)
		started := r.open(line)
		got, _ := io.ReadAll(started.output)
		if err := started.wait(); !r.shows(string(got), want) || err != nil && want == "" {
			r.t.Fatalf("%s printed\n%s(%v)\nbut the page shows\n%s", line, got, err, want)
		}
	}
}

// aside is what a page need not show: what a service may say at any moment, and empty lines.
var aside = regexp.MustCompile(`^(time=\S+ level=INFO |espalier: the console is at |\n)`)

// watch starts the terminal's command, if the session begins with one, and waits for the lines that it shows.
// With a line that is only "…", others may come between them.
func (r *reader) watch(name, session string) {
	if rest, ok := strings.CutPrefix(session, "$ "); ok {
		var line string
		line, session = cutCommand(rest)
		r.terminals[name] = r.open(line)
	}
	shown := slices.Collect(strings.Lines(session))
	abridged := slices.Contains(shown, "…\n")
	for awaited := slices.DeleteFunc(shown, func(line string) bool { return line == "…\n" }); len(awaited) > 0; {
		got := r.next(r.terminals[name])
		if i := slices.IndexFunc(awaited, func(want string) bool { return r.shows(got, want) }); i >= 0 {
			awaited = slices.Delete(awaited, i, i+1) // in any order, as two sensors' readings may cross
		} else if got == "" || !abridged && !aside.MatchString(got) {
			r.t.Fatalf("the %s terminal printed\n%s\nbut the page shows\n%s", name, got, strings.Join(awaited, ""))
		}
	}
}

//go:build unix

package cli_test

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/espalier-pubsub/espalier/cmd/cli"
)

func TestServeReloadsOnSIGHUPAndDrainsOnSIGTERM(t *testing.T) {
	const head = `<architecture><pack use="standard"/>`
	file, log := write(t, "service.xml", head+`</architecture>`), newTranscript()
	server := exec.CommandContext(t.Context(), "espalier", "serve", "--config", file, "--listen", "127.0.0.1:0")
	server.Stderr, server.Dir = log, t.TempDir()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	url := log.await(t, `serving on (\S+)\n`)
	signal := func(s os.Signal) {
		if err := server.Process.Signal(s); err != nil {
			t.Fatal(err)
		}
	}
	reload := func(document, outcome string) {
		if err := os.WriteFile(file, []byte(document), 0o600); err != nil {
			t.Fatal(err)
		}
		signal(syscall.SIGHUP)
		log.await(t, outcome)
	}
	halfMatched := subscribe(t, url, "--count", "1", write(t, "s.xml", `<then><require>a</require><require>b</require></then>`))
	run(t, "pub", "--url", url, "@id=first", "a=1")

	reload(head+`<define tag="has" params="name"><require>$name</require></define></architecture>`, "reloaded ")
	reload(head+"\n<dispatcher use=\"nothing\"/></architecture>", "did not reload ")
	wantIn(t, log.String(), `service.xml:2:1: unknown dispatcher "nothing"`)
	defined := subscribe(t, url, "--count", "1", write(t, "s.xml", `<has name="b"/>`))
	run(t, "pub", "--url", url, "@id=second", "b=1")

	signal(syscall.SIGTERM)
	if err := server.Wait(); err != nil {
		t.Errorf("%v:\n%s", err, log)
	}
	if got := idsIn(t, halfMatched.exits(0).out.String()+defined.exits(0).out.String()); got != "first+second second" {
		t.Errorf("got %s", got)
	}
}

// onTerminal runs a command whose messages, and unless results is given its results too, go to a terminal.
func onTerminal(t *testing.T, results io.Writer, args ...string) string {
	t.Helper()
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	shown := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(screen) // a closed terminal ends the reading with an error
		shown <- all
	}()
	if results == nil {
		results = terminal
	}
	code := cli.Run(t.Context(), args, cli.Streams{Out: results, Err: terminal})
	terminal.Close()
	text := string(<-shown)
	if code != 0 {
		t.Fatalf("%q exited with %d:\n%s", args, code, text)
	}
	return text
}

func TestATerminalGetsTextAndAProgressBarThatIsErased(t *testing.T) {
	var trace, results strings.Builder
	if err := writeVisits(&trace, 3000); err != nil {
		t.Fatal(err)
	}
	args := []string{"match", write(t, "s.xml", `<filter><EQ name="@id" value="e2999"/></filter>`), write(t, "visits.jsonl", trace.String())}
	bar := regexp.MustCompile(`^(\r[█░]{24} +\d+%  \d+ events[^\r]*)+\r +\r`)

	if shown := onTerminal(t, &results, args...); bar.FindString(shown) != shown || shown == "" {
		t.Errorf("the terminal shows %q", shown)
	}
	if got := idsIn(t, results.String()); got != "e2999" {
		t.Errorf("the results are %s", &results)
	}
	if shown := onTerminal(t, nil, args...); !strings.HasPrefix(bar.ReplaceAllString(shown, ""), "[s1] 2026-01-05T09:30:02.999Z visitor=") {
		t.Errorf("the terminal shows %q", shown)
	}
	if messages := start(t, args...).exits(0).err.String(); messages != "" {
		t.Errorf("a pipe got %q", messages)
	}
}

func TestProgressLine(t *testing.T) {
	for got, want := range map[string]string{
		cli.ProgressLine(25, 100, 4000, 2*time.Second): "██████░░░░░░░░░░░░░░░░░░  25%  4000 events, 2000/s, 6s left",
		cli.ProgressLine(25, 0, 4000, 2*time.Second):   "4000 events, 2000/s",
		cli.ProgressLine(200, 100, 1, 0):               "████████████████████████ 100%  1 event",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestExplainColoursATerminalUnlessItDeclines(t *testing.T) {
	args := []string{"explain", write(t, "s.xml", `<require>a</require>`), write(t, "e.json", `{"a":1}`)}
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	wantIn(t, onTerminal(t, nil, args...), "\x1b[32m✓\x1b[0m require")
	t.Setenv("NO_COLOR", "1")
	wantIn(t, onTerminal(t, nil, args...), "\n✓ require")
}

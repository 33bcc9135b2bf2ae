package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func TestWrongUsageExitsWithTwoAndSaysWhy(t *testing.T) {
	for line, want := range map[string]string{
		"":                          "a command is needed",
		"mach":                      "match",
		"help mach":                 `did you mean "match"`,
		"match a.xml":               "needs a subscription and at least one file",
		"match --colour a b":        "--colour",
		"match --format yaml a b":   "json, xml, text",
		"match --slack soon a b":    "--slack",
		"match --time-zone UTC a b": "--time-from",
		"match --time-from t --time-zone Mars a b":    `"Mars" is not a zone`,
		"match --time-from t --time-format DD/MM a b": "nor a layout",
		"match - -":               "only one file can be -",
		"explain --lines 9-3 a b": "such as 120",
		"serve service.xml":       "put --config before it",
		"pub":                     "needs files of events, or pairs",
		"pub a=1 b.json":          "not both",
		"pub --pace a=1":          "are for files",
		"pub --speed 0 a.json":    "above zero",
		"sub --count 0":           "above zero",
		"sub a.xml price>1":       "give one file",
		"sub >100":                "names no attribute",
		"check":                   "needs at least one file",
		"completion csh":          "csh",
	} {
		c := start(t, strings.Fields(line)...).exits(2)
		if wantIn(t, c.err.String(), want, "--help"); c.out.String() != "" {
			t.Errorf("%q wrote results: %s", line, c.out)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestResultsThatCannotBeWrittenFailTheCommand(t *testing.T) {
	subscription, events := write(t, "s.xml", "<filter/>"), write(t, "e.json", "{}")
	for _, args := range [][]string{{"match", subscription, events}, {"explain", subscription, events}, {"check", events}, {"schema"}, {"plugins"}} {
		var messages strings.Builder
		if code := cli.Run(t.Context(), args, cli.Streams{Out: fullDisk{}, Err: &messages}); code != 1 || !strings.Contains(messages.String(), "no space left") {
			t.Errorf("%s exited with %d: %s", args[0], code, &messages)
		}
	}
}

func commandNames(t *testing.T) (names []string) {
	for _, line := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(run(t, "help"), -1) {
		names = append(names, line[1])
	}
	if len(names) < 11 {
		t.Fatalf("help lists only %s", names)
	}
	return names
}

func TestEveryCommandHasExamplesAndIsInTheManual(t *testing.T) {
	t.Chdir(sharedtest.Root())
	manual := readFile(t, "docs/cli.md") + readFile(t, "docs/replay.md")
	for _, name := range commandNames(t) {
		help := run(t, name, "--help")
		wantIn(t, help, "Examples:\n", "espalier "+name)
		for _, flag := range regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[a-z-]+)`).FindAllStringSubmatch(help, -1) {
			if !strings.Contains(manual, flag[1]) {
				t.Errorf("the manual lacks %s of %s", flag[1], name)
			}
		}
		if !strings.Contains(manual, "`"+name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// words splits a command as a shell would, given that it has only single quotes.
func words(line string) (all []string) {
	for _, word := range regexp.MustCompile(`'[^']*'|[^\s\\]+`).FindAllString(line, -1) {
		all = append(all, strings.Trim(word, "'"))
	}
	return all
}

func TestExamplesInHelpThatReadOurFilesRun(t *testing.T) {
	t.Chdir(sharedtest.Root())
	for _, name := range []string{"match", "explain", "check"} {
		examples := regexp.MustCompile(`(?m)^  espalier ((?:.*\\\n)?.*examples/.*)$`).FindAllStringSubmatch(run(t, "help", name), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example on our files", name)
		}
		for _, example := range examples {
			if c := start(t, words(example[1])...).exits(0); c.out.String() == "" || c.err.String() != "" {
				t.Errorf("%s printed %q and said %q", example[1], c.out, c.err)
			}
		}
	}
}

// This covers the blocks that examples.TestManual cannot run too. A command parses its flags before it looks at --help.
func TestCommandsInTheManualHaveOnlyKnownFlags(t *testing.T) {
	t.Chdir(sharedtest.Root())
	pages, _ := filepath.Glob("docs/*.md")
	checked := 0
	for _, page := range append(pages, "README.md") {
		for _, block := range regexp.MustCompile("(?s)```(?:sh|console)[^\n]*\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
			for _, command := range regexp.MustCompile(`(?m)(?:^|[|$] )espalier ((?:'[^']*'|\\\n|[^\n|#>&])+)`).FindAllStringSubmatch(block[1], -1) {
				args := words(command[1])
				checked++
				if help := run(t, append(args, "--help")...); !strings.Contains(help, "espalier "+args[0]) {
					t.Errorf("%s has the unknown command %s", page, args[0])
				}
			}
		}
	}
	if checked < 40 {
		t.Errorf("found only %d commands", checked)
	}
}

func TestComponentsPageIsThatOfTheRegistry(t *testing.T) {
	t.Chdir(sharedtest.Root())
	want := run(t, "plugins", "--format", "markdown")
	if readFile(t, "docs/components.md") != want {
		t.Error("docs/components.md is out of date; run: go run ./cmd/espalier plugins --format markdown > docs/components.md")
	}
}

func TestCompletion(t *testing.T) {
	wantIn(t, run(t, "__complete", "plugins", ""), "then\t")
	wantIn(t, run(t, "__complete", "match", "--late", ""), "error\nskip\n")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		wantIn(t, run(t, "completion", shell), "# "+shell+" completion")
	}
	if _, err := exec.LookPath("bash"); err == nil {
		if out, err := exec.Command("bash", "-c", "source <(espalier completion bash) && complete -p espalier").CombinedOutput(); err != nil {
			t.Errorf("bash: %v: %s", err, out)
		}
	}
}

func TestVersion(t *testing.T) {
	wantIn(t, run(t, "version"), `{"version":"`, `"go":"go1.`)
	wantIn(t, run(t, "version", "--format", "text"), "espalier ", " (go1.")
}

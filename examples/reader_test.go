//go:build unix

package examples

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

// reader follows a page in a folder of its own. docs/contributing.md says what it does with each kind of block.
type reader struct {
	t         *testing.T
	ctx       context.Context
	dir       string
	env       []string
	swaps     map[string]string // what the page says, such as a long wait, and what is used in its place
	addresses map[string]string // likewise for the services, each at port 0 until it says which it took
	address   string            // where the page has a service that is given no --listen
	terminals map[string]*terminal
}

const (
	defaultAddress = "127.0.0.1:8000"
	anyPort        = "127.0.0.1:0"
)

func newReader(t *testing.T) *reader {
	servetest.Program(t, "sh")
	servetest.Program(t, "curl")
	t.Parallel()
	tools := t.TempDir()
	self, err := os.Executable()
	ct.Must(t, err)
	ct.Must(t, os.Symlink(self, filepath.Join(tools, "espalier")))
	// As at a terminal, curl shows no progress meter among its output.
	ct.Must(t, os.WriteFile(filepath.Join(tools, ".curlrc"), []byte("silent\nshow-error\n"), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	env := append(os.Environ(), "PATH="+tools+":"+os.Getenv("PATH"), "CURL_HOME="+tools, "ESPALIER="+sharedtest.Root(),
		"GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "no_proxy=*")
	return &reader{
		t: t, ctx: ctx, dir: t.TempDir(), env: env, terminals: map[string]*terminal{},
		swaps: map[string]string{}, addresses: map[string]string{defaultAddress: anyPort}, address: defaultAddress,
	}
}

func read(t *testing.T, file string) string {
	content, err := os.ReadFile(file)
	ct.Must(t, err)
	return string(content)
}

func (r *reader) swap(shown, used string) { r.swaps[shown] = used }

func (r *reader) swapped(text string) string {
	for _, swaps := range []map[string]string{r.swaps, r.addresses} {
		for shown, used := range swaps {
			text = strings.ReplaceAll(text, shown, used)
		}
	}
	return text
}

func (r *reader) followExample(folder string) {
	files, err := os.ReadDir(folder)
	ct.Must(r.t, err)
	for _, file := range files {
		r.write(file.Name(), read(r.t, filepath.Join(folder, file.Name())))
	}
	r.follow(steps(r.t, filepath.Join(folder, "README.md")))
}

// step is a fenced block that the reader acts on. Its name is that of a file or a terminal.
type step struct{ language, name, text string }

var (
	block    = regexp.MustCompile("(?ms)^ *```(\\w*) ?([^\n]*)\n(.*?)^ *```$")
	untested = regexp.MustCompile(`^untested: \S`)
	// notRun are the languages of output, and those that other tests load or compile.
	notRun = []string{"", "text", "json", "http", "xml", "go", "nginx"}
)

func steps(t *testing.T, page string) (all []step) {
	for _, found := range block.FindAllStringSubmatch(read(t, page), -1) {
		if s := (step{found[1], found[2], found[3]}); !untested.MatchString(s.name) && (s.name != "" || !slices.Contains(notRun, s.language)) {
			all = append(all, s)
		}
	}
	if len(all) == 0 && filepath.Dir(page) != "../docs" {
		t.Fatalf("%s has nothing to run", page)
	}
	return all
}

func (r *reader) follow(steps []step) {
	for _, s := range steps {
		switch {
		case s.language == "sh" && s.name == "":
			r.try(s.text)
		case s.language == "console" && s.name == "":
			r.run(s.text)
		case s.language == "console":
			r.watch(s.name, s.text)
		case s.language == "diff":
			r.edit(s.name, s.text)
		case filepath.Ext(s.name) != "":
			r.write(s.name, s.text)
		default:
			r.t.Fatalf("nothing tests this block; name its file, or mark it \"untested: REASON\":\n%s %s\n%s", s.language, s.name, s.text)
		}
	}
}

func (r *reader) write(name, text string) {
	ct.Must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(r.swapped(text)), 0o600))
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

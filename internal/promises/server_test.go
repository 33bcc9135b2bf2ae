package promises

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/cmd/cli"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const asProgram = "PROMISES_RUN_ESPALIER"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		cli.Main()
	}
	os.Exit(m.Run())
}

func program(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// run returns all that a command prints. It must end with the code.
func run(t *testing.T, code int, args ...string) string {
	t.Helper()
	cmd := program(t, args...)
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%q: %v, want the code %d:\n%s", args, err, code, said)
	}
	return string(said)
}

// server is espalier serve, on one directory and one port however often it is started.
type server struct {
	t        *testing.T
	dir, url string
	flags    []string
	process  *exec.Cmd
	log      *ct.Log
}

func serve(t *testing.T, dir string, flags ...string) *server {
	s := &server{t: t, dir: dir, url: "http://127.0.0.1:0", flags: flags}
	t.Cleanup(s.kill)
	s.start()
	return s
}

func configuration(t *testing.T, body string) []string {
	file := filepath.Join(t.TempDir(), "service.xml")
	ct.Must(t, os.WriteFile(file, []byte(`<architecture><pack use="standard"/>`+body+`</architecture>`), 0o600))
	return []string{"--config", file}
}

var serving = regexp.MustCompile(`serving on (http://[0-9.:]+)[,\n]`)

func (s *server) start() {
	s.t.Helper()
	s.process, s.log = program(s.t, append([]string{"serve", "--data", s.dir, "--listen", strings.TrimPrefix(s.url, "http://")}, s.flags...)...), new(ct.Log)
	s.process.Stderr = s.log
	ct.Must(s.t, s.process.Start())
	defer func() {
		if s.t.Failed() {
			s.t.Log(s.log)
		}
	}()
	servetest.Await(s.t, "the service to start", func() bool { return serving.MatchString(s.log.String()) })
	s.url = serving.FindStringSubmatch(s.log.String())[1]
}

// kill gives the process no chance to tidy up.
func (s *server) kill() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
}

func (s *server) crash() {
	s.t.Helper()
	s.kill()
	s.start()
}

func (s *server) try(ctx context.Context, method, path, body string) (status int, reply string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	var text bytes.Buffer
	_, err = io.Copy(&text, response.Body)
	return response.StatusCode, text.String(), err
}

func (s *server) do(method, path, body string, phrases ...string) string {
	s.t.Helper()
	status, reply, err := s.try(servetest.Context(s.t), method, path, body)
	if ct.Must(s.t, err); status != http.StatusOK {
		s.t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	ct.Says(s.t, reply, phrases...)
	return reply
}

func (s *server) pull(name, operator, attributes string) {
	s.t.Helper()
	s.do("PUT", "/v1/subscriptions/"+name, dt.Pulled(operator, attributes))
}

func (s *server) fetch(mailbox, query string) dt.Lines {
	s.t.Helper()
	return dt.Parse(s.t, s.do("GET", "/v1/"+mailbox+"/events?"+query, ""))
}

func (s *server) all(name string) dt.Lines {
	s.t.Helper()
	return s.fetch("subscriptions/"+name, "max=10000000")
}

func (s *server) ack(name string, through dt.Line) {
	s.t.Helper()
	s.do("POST", "/v1/subscriptions/"+name+"/ack", `{"cursor":"`+through.Cursor+`"}`)
}

func (s *server) dial() *espalier.Client {
	s.t.Helper()
	c, err := espalier.Dialer{Patience: time.Minute}.Dial(s.t.Context(), s.url)
	ct.Must(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

//go:build unix

package httpapi_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/allow"
)

// start runs a program, and ends it and its children with the test.
func start(t *testing.T, program string, args ...string) {
	process := exec.Command(program, args...)
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Stderr = io.Discard // a pipe, so that Wait waits for the children too
	check(t, process.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL)
		_ = process.Wait()
	})
}

// page serves testdata/page.html, and checks what it reports.
type page struct {
	t       *testing.T
	origin  string
	reports chan string
}

func newPage(t *testing.T) page {
	p := page{t: t, reports: make(chan string, 100)}
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("POST /report", func(_ http.ResponseWriter, r *http.Request) {
		report, _ := io.ReadAll(r.Body)
		p.reports <- string(report)
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	p.origin = site.URL
	return p
}

func (p page) open(serviceURL string) {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", "--user-data-dir=" + p.t.TempDir(), p.origin + "/page.html?service=" + serviceURL,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	start(p.t, servetest.Program(p.t, "chromium"), args...)
}

func (p page) expect(parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		select {
		case report := <-p.reports:
			if !strings.Contains(report, part) {
				p.t.Fatalf("want %s, got %s", part, report)
			}
		case <-servetest.Context(p.t).Done():
			p.t.Fatalf("the page never reported %s", part)
		}
	}
}

func TestABrowserOnAnAllowedOriginPublishesSubscribesAndOutlastsARestart(t *testing.T) {
	page := newPage(t)
	plan := servetest.Plan().Configure(allow.Allow, "origin", page.origin)
	service := servetest.Start(t, plan)
	page.open(service.URL)
	const text = `" a\r\n\nb 😀"`
	page.expect(`{"accepted":1}`, text, text)
	check(t, service.Close(t.Context()))
	servetest.StartAt(t, service.Address, plan)
	page.expect("shutting down", `"ready"`, `"gap":-1`)
}

func TestABrowserOnAnotherOriginGetsNowhere(t *testing.T) {
	page, service := newPage(t), servetest.Start(t, servetest.Plan())
	stream := subscribeToAll(t, service)
	page.open(service.URL)
	page.expect("refused")
	service.Publish(t, servetest.Numbered(1, 0))
	stream.next(`"n":1`) // and not the page's event
}

package httpapi_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reply is a response whose body is read as it comes.
type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   *bufio.Reader
	hangUp func() error
}

// send takes a request line such as "GET /healthz", and headers as name, value, name, value.
func send(t *testing.T, service servetest.Service, line, body string, headers ...string) reply {
	t.Helper()
	return sendFrom(t, service, line, strings.NewReader(body), headers...)
}

func sendFrom(t *testing.T, service servetest.Service, line string, body io.Reader, headers ...string) reply {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(servetest.Context(t), method, service.URL+path, body)
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return reply{t, response.StatusCode, response.Header, bufio.NewReader(response.Body), response.Body.Close}
}

func (r reply) contains(text string, parts []string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Fatalf("want %q in %q", part, text)
		}
	}
}

// is checks the status, and that the whole body holds the parts.
func (r reply) is(status int, parts ...string) reply {
	r.t.Helper()
	body, err := io.ReadAll(r.body)
	if err != nil || r.status != status {
		r.t.Fatalf("want status %d, got %d with %q, %v", status, r.status, body, err)
	}
	r.contains(string(body), parts)
	return r
}

func (r reply) has(name, value string) reply {
	r.t.Helper()
	if got := r.header.Get(name); got != value {
		r.t.Fatalf("want %s: %q, got %q", name, value, got)
	}
	return r
}

// next checks that the next line holds the parts, and returns it.
func (r reply) next(parts ...string) string {
	r.t.Helper()
	line, err := r.body.ReadString('\n')
	if err != nil {
		r.t.Fatalf("want %q, got status %d with %q, %v", parts, r.status, line, err)
	}
	r.contains(line, parts)
	return line
}

func subscribeToAll(t *testing.T, service servetest.Service) reply {
	t.Helper()
	stream := send(t, service, "POST /v1/subscribe", servetest.All)
	stream.next(`{"ready":"s`)
	return stream
}

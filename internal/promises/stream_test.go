package promises

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// client opens streams at a service, or at a proxy in front of one.
type client struct {
	t   *testing.T
	url string
}

// stream is a reply that is read as it comes.
type stream struct {
	t *testing.T
	*http.Response
	lines *bufio.Reader
}

// open takes a request line such as "GET /healthz", and headers as name, value, name, value.
func (c client) open(status int, line, body string, headers ...string) stream {
	c.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(servetest.Context(c.t), method, c.url+path, strings.NewReader(body))
	ct.Must(c.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	ct.Must(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	ct.Equal(c.t, response.StatusCode, status)
	return stream{c.t, response, bufio.NewReader(response.Body)}
}

// until returns all up to the end of the first line that has the mark.
func (s stream) until(mark string) (all string) {
	s.t.Helper()
	for !strings.Contains(all, mark) {
		line, err := s.lines.ReadString('\n')
		if all += line; err != nil {
			s.t.Fatalf("%v before %q, after:\n%s", err, mark, all)
		}
	}
	return all
}

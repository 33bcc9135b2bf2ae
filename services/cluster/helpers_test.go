package cluster_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/web"
)

// mirror tells a client who the broker takes it for.
var mirror = core.Service{Name: "mirror", Doc: "Answers /mirror.", New: func(*core.Setup) (any, error) { return mirrorRoutes{}, nil }}

type mirrorRoutes struct{}

func (mirrorRoutes) Routes() []web.Route {
	return []web.Route{{Pattern: "GET /mirror", Handle: func(w http.ResponseWriter, r *http.Request, session *core.Session) error {
		fmt.Fprint(w, session.Client().Address)
		if r.TLS != nil {
			fmt.Fprint(w, " ", r.TLS.PeerCertificates[0].Subject.CommonName)
		}
		return nil
	}}}
}

type node struct {
	t    testing.TB
	file string
	log  *ct.Log
	stop context.CancelFunc
	done chan struct{}
	code int
}

func write(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	ct.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// document takes more attributes of the cluster's tag, and more of the configuration.
func document(attributes, more string) string {
	return `<architecture><pack use="standard"/><services><service use="mirror"/><service use="cluster" replicas="1" ` + attributes + `/></services>` + more + `</architecture>`
}

func launch(t testing.TB, document string, args ...string) *node {
	ctx, cancel := context.WithCancel(context.Background())
	n := &node{t: t, file: write(t, "node.xml", document), log: new(ct.Log), stop: cancel, done: make(chan struct{})}
	go func() {
		defer close(n.done)
		n.code = cli.Run(ctx, append([]string{"serve", "--config", n.file}, args...), cli.Streams{Out: n.log, Err: n.log}, mirror)
	}()
	t.Cleanup(func() {
		cancel()
		if <-n.done; t.Failed() {
			t.Log(n.log)
		}
	})
	return n
}

// join returns a node that knows of a leader.
func join(t testing.TB, nats, attributes, more string) *node {
	n := launch(t, document(attributes, more), "--cluster", nats, "--listen", "127.0.0.1:0")
	n.says("the cluster has a leader")
	n.says("serving on")
	return n
}

func (n *node) says(phrase string) { n.saysTimes(phrase, 1) }

func (n *node) saysTimes(phrase string, times int) {
	servetest.Await(n.t, phrase, func() bool { return strings.Count(n.log.String(), phrase) >= times })
}

func (n *node) exits(code int) string {
	n.t.Helper()
	select {
	case <-n.done:
	case <-servetest.Context(n.t).Done():
		n.t.Fatal("it did not end")
	}
	ct.Equal(n.t, n.code, code)
	return n.log.String()
}

func (n *node) address() string {
	return regexp.MustCompile(`serving on (\S+)`).FindStringSubmatch(n.log.String())[1]
}

type reply struct {
	status     int
	body, from string
}

func (n *node) try(secure *tls.Config, method, path, body string) (r reply, err error) {
	transport := &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			r.from = conn.LocalAddr().String()
		}
		return conn, err
	}
	scheme := "http://"
	if secure != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(servetest.Context(n.t), method, scheme+n.address()+path, strings.NewReader(body))
	ct.Must(n.t, err)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	r.status, r.body = response.StatusCode, string(content)
	return r, err
}

func (n *node) ask(method, path, body string) reply {
	n.t.Helper()
	r, err := n.try(nil, method, path, body)
	ct.Must(n.t, err)
	return r
}

package microserver_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

// markup would load an image and set a variable, if any page took it for HTML.
const markup = `<img src=x onerror="window.injected=1">`

func siteOf(r *kntest.Router) string { return strings.TrimSuffix(r.URL, "/kn") }

// startWithPages runs a router that serves testdata/pages.
func startWithPages(t *testing.T) *kntest.Router {
	t.Helper()
	return kntest.Start(t, kntest.Options{Folder: "testdata", Body: `<services><service use="knownow" staticFiles="pages"/></services>`})
}

// network stands between the browser and a router, and fails on demand.
type network struct {
	*httptest.Server
	router    atomic.Pointer[kntest.Router]
	down      atomic.Bool  // new requests get 502
	swallow   atomic.Bool  // what the router writes goes nowhere
	swallowed atomic.Int64 // writes
}

func newNetwork(t *testing.T, r *kntest.Router) *network {
	n := &network{}
	n.router.Store(r)
	proxy := &httputil.ReverseProxy{FlushInterval: -1, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Rewrite = func(p *httputil.ProxyRequest) {
		target, err := url.Parse(siteOf(n.router.Load()))
		ct.Must(t, err)
		servetest.Forward(p, target)
	}
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(lossyWriter{w, n}, r)
	}))
	t.Cleanup(func() {
		n.cut()
		n.Close()
	})
	return n
}

func (n *network) cut() {
	n.down.Store(true)
	n.CloseClientConnections()
}

func (n *network) mend() {
	n.swallow.Store(false)
	n.down.Store(false)
}

type lossyWriter struct {
	http.ResponseWriter
	network *network
}

func (w lossyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Write breaks small writes up, so that frames and characters span the browser's reads.
func (w lossyWriter) Write(data []byte) (n int, err error) {
	if w.network.swallow.Load() {
		w.network.swallowed.Add(1)
		return len(data), nil
	}
	for piece := max(7, len(data)/100); n < len(data) && err == nil; {
		var written int
		written, err = w.ResponseWriter.Write(data[n:min(n+piece, len(data))])
		n += written
		_ = http.NewResponseController(w).Flush()
	}
	return n, err
}

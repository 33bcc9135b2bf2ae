package api_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/services/api"
	"github.com/espalier-pubsub/espalier/services/auth"
)

const token, allPassed = "open-sesame", "passed 10"

func TestMain(m *testing.M) { browsertest.Main(m) }

func write(t *testing.T, folder, name, content string) string {
	path := filepath.Join(folder, name)
	ct.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// front is a proxy that has the service below /below/, and does to it what the checks ask at /control/.
type front struct {
	restart func()
	proxy   http.Handler

	mu       sync.Mutex
	refusing bool
	open     []context.CancelFunc
}

func (f *front) control(_ http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch what := r.PathValue("what"); what {
	case "cut":
		for _, cut := range f.open {
			cut()
		}
	case "restart":
		f.restart()
	default:
		f.refusing = what == "refuse"
	}
}

func (f *front) relay(w http.ResponseWriter, r *http.Request) {
	ctx, cut := context.WithCancel(r.Context())
	defer cut()
	f.mu.Lock()
	refusing := f.refusing
	f.open = append(f.open, cut)
	f.mu.Unlock()
	if refusing {
		http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		return
	}
	f.proxy.ServeHTTP(w, r.WithContext(ctx))
}

// serve returns the site, and the URL of the proxy before it.
func serve(t *testing.T) (*dt.Site, string) {
	hash, err := bcrypt.GenerateFromPassword([]byte("sésame"), bcrypt.MinCost)
	ct.Must(t, err)
	folder := t.TempDir()
	body := fmt.Sprintf(`<pack use="intebroker"/><codecs><codec use="cloudevents"/></codecs><subscription><plugin use="topic"/></subscription>%s
		<services><service use="api"/><service use="auth" required="true" passwd=%q tokens=%q/></services>`, dt.Pull,
		write(t, folder, "passwd", fmt.Sprintf("root:%s\n", hash)), write(t, folder, "tokens", fmt.Sprintf("root:%x\n", sha256.Sum256([]byte(token)))))
	s := dt.Start(t, body, api.Service, auth.Service, intebroker.Pack, topic.Topic, cloudevents.Codec)
	target, err := url.Parse(s.URL)
	ct.Must(t, err)
	f := &front{restart: func() { s.Restart(body) }, proxy: http.StripPrefix("/below", &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { servetest.Forward(r, target) },
		Transport: &http.Transport{DisableKeepAlives: true}, ErrorLog: log.New(io.Discard, "", 0),
	})}
	mux := http.NewServeMux()
	mux.HandleFunc("/control/{what}", f.control)
	mux.HandleFunc("/below/", f.relay)
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return s, server.URL
}

func download(s *dt.Site, name string) string {
	return s.Do("GET", "/v1/"+name+"?access_token="+token, "", http.StatusOK)
}

// Node must also end by itself, which it would not with a stream or a timer left over.
func TestTheClientInNode(t *testing.T) {
	t.Parallel()
	node := servetest.Program(t, "node")
	s, front := serve(t)
	module := write(t, t.TempDir(), "espalier.mjs", download(s, "client.js"))
	const script = `const [module, url, token] = process.argv.slice(1), {run} = await import('./testdata/checks.mjs');
		process.stdout.write(await run(await import((await import('node:url')).pathToFileURL(module)), url, token));`
	out, err := exec.CommandContext(servetest.Context(t), node, "--no-warnings", "--input-type=module", "-e", script, module, front+"/below", token).CombinedOutput()
	ct.Equal(t, string(out), allPassed)
	ct.Must(t, err)
}

func TestTheClientInChromium(t *testing.T) {
	t.Parallel()
	_, front := serve(t)
	tab := browsertest.Open(t, front)
	module := `(await import('/below/v1/client.js?access_token=` + token + `'))`
	ct.Equal(t, tab.Eval(`(await import('/checks.mjs')).run(`+module+`, location.origin + '/below', '`+token+`')`), allPassed)
	ct.Equal(t, tab.Eval(`(await new `+module+`.Client(undefined, {token: '`+token+`'}).publish({})).accepted`), "1")
}

func TestTheModuleAndItsDeclarationsStandAloneAndExportTheSame(t *testing.T) {
	s, _ := serve(t)
	exports := func(name string) (names []string) {
		text := download(s, name)
		ct.Equal(t, regexp.MustCompile(`from '\./|import\(`).FindString(text), "")
		for _, found := range regexp.MustCompile(`(?m)^export (?:declare |async )*(?:class|function|const) (\w+)`).FindAllStringSubmatch(text, -1) {
			names = append(names, found[1])
		}
		return slices.Sorted(slices.Values(names))
	}
	const want = "[Client EspalierError Mailbox NamedSubscription Queue parse stringify]"
	ct.Equal(t, fmt.Sprint(exports("client.js")), want)
	ct.Equal(t, fmt.Sprint(exports("client.d.ts")), want)

	const path = "/v1/client.js?access_token=" + token
	first := s.Request("GET", path, "")
	defer first.Body.Close()
	again := s.Request("GET", path, "", "If-None-Match", first.Header.Get("ETag"))
	defer again.Body.Close()
	ct.Equal(t, again.StatusCode, http.StatusNotModified)
}

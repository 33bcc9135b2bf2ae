package microserver_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/routerconf"
)

func TestStaticPagesComeOnlyFromTheFolder(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string]string{
		"secret": "hush", "www/index.html": "home", "www/an app/index.html": "app", "www/bare/a.css": "style", "www/.git/config": "hush", "www/healthz": "hush",
	} {
		ct.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		ct.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	for link, target := range map[string]string{"out": "../secret", "up": "..", "absolute": filepath.Join(folder, "secret"), "in.css": "bare/a.css"} {
		ct.Must(t, os.Symlink(target, filepath.Join(folder, "www", link)))
	}
	r := kntest.Start(t, kntest.Options{Folder: folder, Body: `<services><service use="knownow" staticFiles="www"/></services>`})
	get := func(path string) (reply string) {
		response, err := http.Get(siteOf(r) + path)
		ct.Must(t, err)
		defer func() { _ = response.Body.Close() }()
		return fmt.Sprintln(response.StatusCode, response.Request.URL.RequestURI(), response.Header.Get("Content-Type"), "body="+r.Read(response))
	}

	for path, want := range map[string]string{"/": "home", "/an%20app": "app", "/an%20app/?x=1": "app", "/in.css": "style"} {
		ct.Says(t, get(path), "200 ", "body="+want+"\n")
	}
	ct.Says(t, get("/an%20app?x=1"), "200 /an%20app/?x=1 text/html")
	ct.Says(t, get("/bare/a.css"), "text/css")
	for _, path := range []string{"/../secret", "/%2e%2e/secret", "/..%2fsecret", "/..%5csecret", "/out", "/up/secret", "/absolute", "/.git/config", "/bare/", "/a%00"} {
		ct.Says(t, get(path), "404 ", "no static page")
	}
	if strings.Contains(get("/healthz"), "hush") {
		t.Error("a page took the place of a route")
	}
	err := r.Broker().Reconfigurer().Reconfigure(t.Context(), kntest.Document(`<services><service use="knownow" staticFiles="secret"/></services>`))
	ct.Refused(t, err, core.CodeBadValue, "secret", "not a directory")
}

func TestStaticFilesOfARouterConf(t *testing.T) {
	translate := func(folder string) *routerconf.Translation {
		translation, err := routerconf.Translate("testdata/knrouter.conf", []byte("ns_section nskn\nns_param static_files "+folder))
		ct.Must(t, err)
		return translation
	}
	ct.Says(t, string(translate("$homedir/conf/pages").Configuration()), "<staticFiles>pages</staticFiles>")
	ct.Says(t, translate("gone").Ignored[0], ":2", `there is no folder "gone"`)
}

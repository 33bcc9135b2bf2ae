package microserver_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/kntest"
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
	site := *r
	site.URL = siteOf(r)

	for path, want := range map[string]string{"/": "home", "/an%20app": "app", "/an%20app/?x=1": "app", "/in.css": "style"} {
		ct.Equal(t, site.Read(site.Do(http.MethodGet, path, "")), want)
	}
	ct.Equal(t, site.Do(http.MethodGet, "/an%20app?x=1", "").Request.URL.RequestURI(), "/an%20app/?x=1")
	ct.Says(t, site.Do(http.MethodGet, "/bare/a.css", "").Header.Get("Content-Type"), "text/css")
	for _, path := range []string{"/../secret", "/%2e%2e/secret", "/..%2fsecret", "/..%5csecret", "/out", "/up/secret", "/absolute", "/.git/config", "/bare/", "/a%00"} {
		response := site.Do(http.MethodGet, path, "")
		ct.Says(t, response.Status+site.Read(response), "404", "no static page")
	}
	if site.Read(site.Do(http.MethodGet, "/healthz", "")) == "hush" {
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

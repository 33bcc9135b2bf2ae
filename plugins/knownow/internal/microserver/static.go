package microserver

import (
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Static returns the route that serves a folder at every path that no other route has. It serves no listing,
// no name that begins with a dot, and nothing that a link leads to outside the folder.
func Static(folder string) (web.Route, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return web.Route{}, err
	}
	return web.Route{Pattern: "GET /", Handle: func(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
		if !serveStatic(w, r, folder) { // the cause would tell of the server's disk
			return core.Errorf(core.CodeNotFound, "there is no route and no static page at %s", core.Quote(r.URL.Path))
		}
		return nil
	}}, root.Close()
}

// serveStatic opens the folder anew, so that a deployment may replace it.
func serveStatic(w http.ResponseWriter, r *http.Request, folder string) (found bool) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	if name == "" || strings.HasSuffix(name, "/") {
		name += "index.html"
	}
	if !fs.ValidPath(name) || strings.Contains("/"+name, "/.") || strings.Contains(name, `\`) {
		return false
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return false
	}
	defer func() { _ = root.Close() }() // it was only read
	info, err := root.Stat(name)
	if err == nil && info.IsDir() && strings.HasSuffix(r.URL.Path, name) {
		// Relative, because a proxy may have put the service below a prefix.
		w.Header().Set("Location", (&url.URL{Path: "./" + path.Base(name) + "/", RawQuery: r.URL.RawQuery}).String())
		w.WriteHeader(http.StatusFound)
		return true
	}
	if err != nil || !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return false
	}
	file, err := root.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeContent(w, r, name, info.ModTime(), file)
	return true
}

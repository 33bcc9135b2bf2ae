package console

import (
	"cmp"
	"embed"
	"io/fs"
	"mime"
	"net/http"
	"path"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

//go:embed web/index.html web/icon.svg web/styles web/lib web/panels
var embedded embed.FS

func embeddedFolder(name string) fs.FS {
	folder, _ := fs.Sub(embedded, path.Join("web", name)) // it fails only for a malformed name
	return folder
}

// redirectToPage names no root, which a proxy may have put the service below.
func redirectToPage(w http.ResponseWriter, _ *http.Request, _ *core.Session) error {
	w.Header().Set("Location", "console/")
	w.WriteHeader(http.StatusFound)
	return nil
}

func servePage(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
	return serveFile(w, embeddedFolder("."), cmp.Or(r.PathValue("file"), "index.html"))
}

func (c *console) servePanelFile(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
	p, err := c.panelNamed(r.PathValue("panel"))
	if err != nil {
		return err
	}
	return serveFile(w, p.files, r.PathValue("file"))
}

// pageTypes come before the system's table, in which Windows may call a script plain text.
var pageTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

func serveFile(w http.ResponseWriter, files fs.FS, name string) error {
	if files != nil && fs.ValidPath(name) {
		if content, err := fs.ReadFile(files, name); err == nil {
			extension := path.Ext(name)
			web.Reply(w, cmp.Or(pageTypes[extension], mime.TypeByExtension(extension), "application/octet-stream"), content)
			return nil
		}
	}
	return core.Errorf(core.CodeNotFound, "the console has no file %s", core.Quote(name))
}

func hasFile(files fs.FS, name string) bool {
	if files == nil {
		return false
	}
	_, err := fs.Stat(files, name)
	return err == nil
}

// Package api serves what programs need to use /v1: its OpenAPI description, and a JavaScript client with type
// declarations.
//
// The declarations in web/types are what tsc -p web makes of the client's JSDoc. CI fails if they differ.
package api

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Service holds no data, so whoever may make requests may read it.
var Service = core.Service{
	Name:    "api",
	Doc:     "Serves /v1/openapi.json, and the JavaScript client at /v1/client.js with its types at /v1/client.d.ts.",
	Example: `<service use="api"/>`,
	New:     func(*core.Setup) (any, error) { return router{}, nil },
}

type router struct{}

// Routes implements [web.Router].
func (router) Routes() []web.Route {
	return []web.Route{
		{Pattern: "GET /v1/openapi.json", Handle: serveDescription},
		{Pattern: "GET /v1/client.js", Handle: ServeClient},
		{Pattern: "GET /v1/client.d.ts", Handle: serveTypes},
	}
}

// ServeClient is a [web.Handler] that answers with the JavaScript client, for pages that need it at a path of their own.
func ServeClient(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	return serveClient(w, r, session)
}

var (
	serveDescription = file(web.JSON, description)
	serveClient      = file("text/javascript; charset=utf-8", func() ([]byte, error) { return joined("web/%s.js") })
	serveTypes       = file("application/typescript; charset=utf-8", func() ([]byte, error) { return joined("web/types/%s.d.ts") })
)

// file serves content that is made when it is first asked for, and that a client may keep for as long as it is current.
func file(contentType string, build func() ([]byte, error)) web.Handler {
	build = sync.OnceValues(build)
	return func(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
		content, err := build()
		if err != nil {
			return core.Errorf(core.CodeInternal, "cannot put %s together: %w", r.URL.Path, err)
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		return nil
	}
}

//go:embed web/*.js web/types openapi
var sources embed.FS

// betweenParts finds the lines by which the client's parts share their names, and which one module does not need.
var betweenParts = regexp.MustCompile(`(?m)^(import |/\*\* @import |export \{).*\n`)

// joined returns the client as one module, so that one download is all of it.
func joined(pattern string) (module []byte, err error) {
	for _, part := range []string{"client", "mailbox", "stream", "json", "errors"} {
		source, err := sources.ReadFile(fmt.Sprintf(pattern, part))
		if err != nil {
			return nil, err
		}
		module = append(append(module, betweenParts.ReplaceAll(source, nil)...), '\n')
	}
	return append(module, "export {};\n"...), nil // without which declarations export all that they name
}

// Package backup lets an administrator fetch a backup of the running store over HTTP.
package backup

import (
	"log/slog"
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Path is where a backup is served.
const Path = "/v1/backup"

// Service serves [Path].
var Service = core.Service{
	Name:    "backup",
	Doc:     "Serves a backup of the store to administrators, at " + Path + ".",
	Example: `<service use="backup"/>`,
	Rules:   core.Rules{Needs: []string{"service:store"}},
	New: func(s *core.Setup) (any, error) {
		found, ok := core.Find[store.Store](s)
		if !ok {
			return nil, core.Errorf(core.CodeMissingNeed, `the service "store" is not one that can be backed up`)
		}
		return router{found, s.Logger()}, nil
	},
}

type router struct {
	store store.Store
	log   *slog.Logger
}

func (b router) Routes() []web.Route {
	return []web.Route{{Pattern: "GET " + Path, Admin: true, Handle: b.serve}}
}

func (b router) serve(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
	if _, err := web.Query(r); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="espalier.backup"`)
	w.Header().Set("Cache-Control", "no-store")
	if r.Method == http.MethodHead {
		return nil
	}
	if err := store.Backup(w, b.store); err != nil {
		b.log.Error("a backup failed", "client", r.RemoteAddr, "error", err)
		panic(http.ErrAbortHandler) // so that half a backup does not pass for a whole one
	}
	return nil
}

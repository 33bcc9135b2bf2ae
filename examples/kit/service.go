package main

import (
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Tally is a service. What it can do follows from its methods: it is a [core.Observer] and a [web.Router].
var Tally = core.Service{
	Name:    "tally",
	Doc:     "Counts events, and answers GET /tally.",
	Example: `<service use="tally"/>`,
	New:     func(*core.Setup) (any, error) { return new(tally), nil },
}

type tally struct{ events atomic.Int64 }

func (t *tally) Observe(*core.Tx, *core.Event) { t.events.Add(1) }

func (t *tally) Routes() []web.Route {
	return []web.Route{{Pattern: "GET /tally", Handle: func(w http.ResponseWriter, _ *http.Request, _ *core.Session) error {
		_, err := fmt.Fprintln(w, t.events.Load())
		return err
	}}}
}

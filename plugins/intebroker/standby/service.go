// Package standby gives a service a second server that keeps a copy of its store, and can be made master.
//
// The master sends each standby a backup and then every commit, without waiting for it (feed.go). A standby runs
// a broker with little more than a listener, which refuses clients (reduce.go), and writes the copy beside it
// (follower.go). Promotion makes the copy the store and starts the whole configuration, so that to every other
// component it is a restart after a kill. A record in the store tells which of two servers is ahead (lineage.go).
package standby

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/discovery"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Service is selected by the master and the standby alike. A broker that has it starts only inside [Server.Run].
var Service = core.Service{
	Name:    "standby",
	Doc:     "Makes this one of two servers, of which the standby copies the master's store and can be promoted.",
	Example: `<service use="standby" partner="http://broker-2.example:8000"/>`,
	Params: core.Params{
		core.String("partner").Doc(`The other server's http or https URL. Without it, that is whichever has the same name in the service "discovery".`),
		core.Choice("role", roleAuto, Standby).Default(roleAuto).Doc("With auto, a server with no data that finds no other becomes master. With standby, it waits."),
		core.String("user").Doc("The name of an administrator of the other server."),
		core.String("password").Secret().Doc("That user's password."),
		core.String("token").Secret().Doc("A bearer token, instead of a user and a password."),
		core.String("ca").Doc("A PEM file of the authorities that may vouch for the other server, in place of the system's."),
		core.String("cert").Doc("A PEM file of the certificate to show to the other server."),
		core.String("key").Doc("A PEM file of that certificate's private key."),
		core.Duration("timeout").Default("10s").Positive().Doc("How long the other server may be silent before it counts as gone."),
		core.Size("buffer").Default("64MiB").Positive().Doc("How much may wait on the master for one standby. Past it, that standby begins again with a new copy."),
	},
	Rules: core.Rules{Fixed: true, Needs: []string{"service:store"}, After: []string{"service:discovery"}, Conflicts: []string{"service:cluster"}},
	New:   newMaster,
}

// The roles of a server.
const (
	Master  = discovery.Master
	Standby = "standby"

	roleAuto = "auto"
)

// The paths that both roles answer, for administrators.
const (
	StatusPath  = "/v1/standby"
	PromotePath = StatusPath + "/promote"

	feedPath     = StatusPath + "/feed"
	progressPath = StatusPath + "/progress"
)

// settings are what either role reads from the service's parameters.
type settings struct {
	partner *partner
	waits   bool
	buffer  int64
}

func readSettings(s *core.Setup) (settings, error) {
	const shortestTimeout = 100 * time.Millisecond
	p, err := newPartner(s)
	if s.Duration("timeout") < shortestTimeout {
		err = errors.Join(err, s.Errorf("timeout", "the timeout must be at least %s", shortestTimeout))
	}
	return settings{p, s.String("role") == Standby, int64(s.Int("buffer"))}, err
}

// term is one stretch of a server in one role.
type term struct {
	end  context.CancelCauseFunc
	copy *pebblestore.Copy // a standby's
}

type termKey struct{}

func termOf(ctx context.Context) (*term, error) {
	if t, ok := ctx.Value(termKey{}).(*term); ok {
		return t, nil
	}
	return nil, core.Errorf(core.CodeUnavailable, "a master and its standby are run by espalier serve, or by standby.Server")
}

func adminRoute(pattern string, handle web.Handler) web.Route {
	return web.Route{Pattern: pattern, Admin: true, Handle: handle}
}

func statusRoute(status func() Status) web.Route {
	return adminRoute("GET "+StatusPath, func(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
		if _, err := web.Query(r); err != nil {
			return err
		}
		return web.ReplyJSON(w, status())
	})
}

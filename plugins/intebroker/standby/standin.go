package standby

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// StandsIn implements [web.StandIn].
func (*follower) StandsIn() {}

// Routes implements [web.Router].
func (f *follower) Routes() []web.Route {
	return []web.Route{statusRoute(f.status), adminRoute("POST "+PromotePath, f.promote), {Pattern: "/", Handle: f.refuse}}
}

// refuse says unavailable, so that a client which has lost its master goes on trying until there is one.
func (f *follower) refuse(w http.ResponseWriter, _ *http.Request, _ *core.Session) error {
	w.Header().Set("Retry-After", "1")
	l := f.link()
	if l.State == stateSeeking {
		return core.Errorf(core.CodeUnavailable, "this server is a standby and serves no clients; its master, %s, is not being followed: "+
			"see `espalier admin standby`", cmp.Or(l.Address, f.partner.String()))
	}
	return core.Errorf(core.CodeUnavailable, "this server is a standby and serves no clients; the master is %s", l.Address)
}

// errPromoted ends the term of a standby that is to be master.
var errPromoted = errors.New("this server has been promoted")

// promote answers with the standby's last status. The master starts once this request is over.
func (f *follower) promote(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	query, err := web.Query(r, "force")
	if err != nil {
		return err
	}
	force, err := strconv.ParseBool(cmp.Or(query.Get("force"), "false"))
	if err != nil {
		return core.Errorf(core.CodeBadValue, "force must be true or false, not %s", core.Quote(query.Get("force")))
	}
	if !force {
		if err := f.checkPromotion(r.Context()); err != nil {
			return err
		}
	}
	status, client := f.status(), session.Client()
	f.log.Warn("promoted; what the former master stored within the lag may be lost",
		"lag", status.Master.DescribeLag(), "forced", force, "by", client.Principal.Name, "address", client.Address)
	f.term.end(errPromoted)
	return web.ReplyJSON(w, status)
}

func (f *follower) checkPromotion(ctx context.Context) error {
	refuse := func(format string, args ...any) error {
		return core.Errorf(core.CodeConflict, "not promoted: "+format+"; --force promotes all the same", args...)
	}
	switch masters, err := f.partner.survey(ctx, true); {
	case len(masters) > 0:
		return refuse("the master at %s is alive: stop it first", masters[0].url)
	case err != nil:
		return refuse("the master may be alive: %s", err.Error())
	}
	// What a dead master had sent is applied first. A feed that goes on is from one that the survey missed.
	waiting, cancel := context.WithTimeout(ctx, 2*f.partner.timeout)
	defer cancel()
	for l := f.link(); l.State != stateSeeking; l = f.link() {
		if !core.Sleep(waiting, core.SystemClock(), 10*time.Millisecond) {
			return refuse("the master at %s is still sending: stop it first", l.Address)
		}
	}
	if f.status().Lineage == "" {
		return refuse("this standby has no copy yet, and would be an empty master")
	}
	return nil
}

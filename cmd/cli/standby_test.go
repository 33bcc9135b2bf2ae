package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/certtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/standby"
)

// partner is one of two servers that know each other's URL.
type partner struct {
	t                 testing.TB
	url, config, data string
}

func partners(t testing.TB, params string) (first, second partner) {
	return partnersWith(t, "http", "", params, "")
}

func partnersWith(t testing.TB, scheme, listen, params, services string) (first, second partner) {
	addresses := [2]string{servetest.ReservedAddress(t), servetest.ReservedAddress(t)}
	one := func(own, other string) partner {
		return partner{t, scheme + "://" + own, write(t, "service.xml", fmt.Sprintf(`<architecture><pack use="standard"/><listen address=%q %s/>
			<services><service use="standby" partner="%s://%s" %s/>%s</services></architecture>`, own, listen, scheme, other, params, services)), t.TempDir()}
	}
	return one(addresses[0], addresses[1]), one(addresses[1], addresses[0])
}

func (p partner) serveArgs() []string {
	return []string{"serve", "--config", p.config, "--data", p.data}
}

func (p partner) serve() *command { return start(p.t, p.serveArgs()...) }

// serveAs returns once the server has that role and, as a standby, its copy.
func (p partner) serveAs(role string) *command {
	p.t.Helper()
	c := p.serve()
	c.err.await(p.t, map[string]string{"master": `is the master\n`, "standby": `following the master`}[role])
	return c
}

func (p partner) do(code int, args ...string) *command {
	p.t.Helper()
	return start(p.t, append(args, "--url", p.url)...).exits(code)
}

func (p partner) status(args ...string) (s standby.Status) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.do(0, append([]string{"admin", "standby"}, args...)...).out.String()), &s); err != nil {
		p.t.Fatal(err)
	}
	return s
}

func (p partner) queue(ids ...string) {
	p.t.Helper()
	for _, id := range ids {
		p.do(0, "pub", "--to", "q", "@id="+id, "a=1")
	}
}

// queued returns the ids in the queue, and "gap" for a notice.
func (p partner) queued(t *testing.T) string {
	t.Helper()
	_, body := request(t, "GET", p.url+"/v1/queues/q/events?max=1000000", "")
	var words []string
	for _, n := range notifications(t, body) {
		if words = append(words, n.ids()...); n.Gap != 0 {
			words = append(words, "gap")
		}
	}
	return strings.Join(words, " ")
}

func (p partner) wantQueued(t *testing.T, want string) {
	t.Helper()
	if got := p.queued(t); got != want {
		t.Errorf("the queue holds %q, want %q", got, want)
	}
}

func (c *command) stop() { c.interrupt(); c.exits(0) }

func TestAStandbyRefusesClientsAndTakesOverWithAllThatAStoppedMasterHad(t *testing.T) {
	t.Parallel()
	a, b := partners(t, "")
	master := a.serveAs("master")
	a.do(0, "admin", "subscribe", "q", "orders")
	a.queue("1", "2")
	b.serveAs("standby")
	a.queue("3")
	a.do(0, "sub", "--queue", "q", "--count", "1")

	refusal := "this server is a standby and serves no clients; the master is " + a.url
	wantIn(t, b.do(1, "pub", "a=1").err.String(), refusal)
	wantIn(t, b.do(1, "sub", "--queue", "q").err.String(), refusal)
	for _, route := range []string{"POST /v1/events", "GET /v1/queues/q/events", "GET /healthz", "GET /kn"} {
		method, path, _ := strings.Cut(route, " ")
		if status, body := request(t, method, b.url+path, ""); status != http.StatusServiceUnavailable || !strings.Contains(body, refusal) {
			t.Errorf("%s: %d %s", route, status, body)
		}
	}
	wantIn(t, b.do(1, "admin", "promote").err.String(), "the master at "+a.url+" is alive")
	wantIn(t, a.do(1, "admin", "promote").err.String(), "is the master already")
	servetest.Await(t, "the master knows that its standby has all", func() bool {
		l := a.status().Standbys[0]
		return l.State == "following" && l.Behind == 0 && l.Lag != nil
	})
	wantIn(t, b.do(0, "admin", "standby", "--format", "text").out.String(), "role    standby", a.url+", following, 0 commits behind, lag ")
	for _, p := range []partner{a, b} {
		_, metrics := request(t, "GET", p.url+"/metrics", "")
		wantIn(t, metrics, `standby_following{component="standby",use="0"} 1`, "standby_lag_seconds{")
	}
	_, console := request(t, "GET", a.url+"/console/api/panels/status", "")
	wantIn(t, console, "Standbys", `"following"`)

	a.queue("4")
	master.stop()
	wantIn(t, b.do(0, "admin", "promote").out.String(), `"term":2`, "It may lack what the former master stored in the last ")
	b.do(0, "pub", "--topic", "orders", "@id=5", "a=1")
	b.wantQueued(t, "2 3 4 gap 5")
}

func TestAfterAForcedPromotionTheMasterStepsDownAndKeepsItsStore(t *testing.T) {
	t.Parallel()
	a, b := partners(t, `timeout="3s"`)
	master := a.serveAs("master")
	a.queue("1")
	b.serveAs("standby")
	b.do(0, "admin", "promote", "--force")
	kept := master.err.await(t, `(?s)stops being master.*kept=(\S+)\n.*following the master`)
	b.queue("2")
	if s := a.status(); s.Role != "standby" || s.Term != 2 || s.Master.Address != b.url {
		t.Errorf("the former master says %+v", s)
	}
	b.wantQueued(t, "1 gap 2")
	partner{t: t, url: serve(t, "--data", kept)}.wantQueued(t, "1")
}

func TestAStandbyNeverGivesUpDataForOtherData(t *testing.T) {
	t.Parallel()
	a, b := partners(t, `timeout="3s"`)
	plain := start(t, "serve", "--listen", "127.0.0.1:0", "--data", b.data)
	partner{t: t, url: plain.url()}.queue("mine")
	plain.stop()
	master := a.serveAs("master")
	a.queue("1")
	wantIn(t, b.serve().exits(1).err.String(), "there is a master at "+a.url, b.data+" holds other data, which is left as it is")
	partner{t: t, url: serve(t, "--data", b.data)}.wantQueued(t, "mine")

	backup := filepath.Join(t.TempDir(), "backup")
	a.do(0, "backup", backup)
	a.queue("2")
	b.data = t.TempDir()
	follower := b.serveAs("standby")
	master.stop()
	a.data = t.TempDir()
	run(t, "restore", backup, "--data", a.data)
	master = a.serveAs("master")
	follower.err.await(t, `has other data than that of which this is a copy`)
	master.stop()

	a.data = t.TempDir()
	wiped := a.serve()
	wiped.err.await(t, `this server is a standby`)
	wantIn(t, a.do(1, "admin", "promote").err.String(), "has no copy yet")
	b.do(0, "admin", "promote")
	b.wantQueued(t, "1 2 gap")
	wiped.err.await(t, `following the master`)
}

func TestFollowingTakesAnAdministratorOverTLS(t *testing.T) {
	t.Parallel()
	authority := certtest.Authority(t, "test")
	server := authority.Issue(t, "server")
	ca, users, tokens := write(t, "ca.pem", authority.Cert), write(t, "passwd", ""), write(t, "tokens", "")
	token := map[string]string{}
	for _, user := range []string{"root", "bob"} {
		passwd(t, "", "--file", users, "--lock", user).exits(0)
		token[user] = strings.TrimSpace(passwd(t, "", "--file", tokens, "--token", user).exits(0).out.String())
	}
	a, b := partnersWith(t, "https", fmt.Sprintf("cert=%q", write(t, "server.pem", server.Cert+server.Key)),
		fmt.Sprintf("ca=%q token=%q", ca, token["root"]), fmt.Sprintf(`<service use="auth" passwd=%q tokens=%q/>`, users, tokens))
	master := a.serveAs("master")
	for _, c := range []struct{ old, new, says string }{
		{token["root"], token["bob"], "needs an administrator's credentials"},
		{ca, write(t, "other.pem", certtest.Authority(t, "other").Cert), "unknown authority"},
	} {
		wrong := b
		wrong.config = write(t, "wrong.xml", strings.Replace(readFile(t, b.config), c.old, c.new, 1))
		wantIn(t, wrong.serve().exits(1).err.String(), "cannot tell whether there is a master already", c.says)
	}
	if left, _ := os.ReadDir(b.data); len(left) > 0 {
		t.Errorf("a refused start left %v", left)
	}
	follower := b.serveAs("standby")
	master.stop()
	as := func(user string) []string {
		return []string{"admin", "promote", "--ca", ca, "--token-file", write(t, "token", token[user])}
	}
	wantIn(t, b.do(1, as("bob")...).err.String(), "not allowed")
	b.do(0, as("root")...)
	if log := follower.err.String(); !strings.Contains(log, "by=root") || strings.Contains(log, token["root"]) {
		t.Errorf("the log must name who promoted, and no secret:\n%s", log)
	}
}

func TestAStandbyFollowsAndIsPromotedWithAPassword(t *testing.T) {
	t.Parallel()
	const secret = "pass: wörd/@%" // with what a URL or a header could garble
	users := write(t, "passwd", "")
	passwd(t, secret+"\n", "--file", users, "root").exits(0)
	a, b := partnersWith(t, "http", "", `user="root" password="`+secret+`"`, fmt.Sprintf(`<service use="auth" passwd=%q/>`, users))
	asRoot := func(args ...string) []string {
		return append(args, "--user", "root", "--password-file", write(t, "password", secret))
	}
	master := a.serveAs("master")
	a.do(0, asRoot("pub", "--to", "q", "@id=copied", "a=1")...)

	wrong := b
	wrong.config = write(t, "wrong.xml", strings.Replace(readFile(t, b.config), secret, "hunter2", 1))
	refusal := wrong.serve().exits(1).err.String()
	wantIn(t, refusal, "cannot tell whether there is a master already", "needs an administrator's credentials")

	follower := b.serveAs("standby")
	a.do(0, asRoot("pub", "--to", "q", "@id=followed", "a=2")...)
	master.stop()
	b.do(1, "admin", "promote")
	b.do(0, asRoot("admin", "promote")...)
	wantIn(t, b.do(0, asRoot("sub", "--queue", "q", "--count", "2")...).out.String(), `"copied"`, `"followed"`)
	former := a.serveAs("standby") // which shows that the password works both ways
	if said := refusal + master.err.String() + follower.err.String() + former.err.String(); strings.Contains(said, secret) || strings.Contains(said, "hunter2") {
		t.Errorf("a password is in the log:\n%s", said)
	}
}

func TestAStandbysSettingsAreChecked(t *testing.T) {
	t.Parallel()
	for services, says := range map[string]string{
		`<service use="standby"/>`: "give its URL as partner",
		`<service use="standby" partner="http://root:hunter2@127.0.0.1:1"/>`:                        "with no credentials in it",
		`<service use="standby" partner="http://127.0.0.1:1" user="root"/>`:                         "user and password together",
		`<service use="standby" partner="http://127.0.0.1:1" ca="ca.pem"/>`:                         "is in the clear",
		`<service use="standby" partner="http://127.0.0.1:1" timeout="1ms"/>`:                       "at least 100ms",
		`<service use="standby" partner="http://127.0.0.1:1"/><service use="store" memory="1MiB"/>`: "need a store on disk",
	} {
		file := write(t, "service.xml", `<architecture><pack use="standard"/><services>`+services+`</services></architecture>`)
		wantIn(t, surroundings{defaultData: true}.start(t, "serve", "--config", file).exits(1).err.String(), says)
	}
	wantIn(t, start(t, "admin", "promote", "--url", serve(t)).exits(1).err.String(), `does not select the service "standby"`)
}

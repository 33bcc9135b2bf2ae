package knownow_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/services/auth"
	"github.com/espalier-pubsub/espalier/services/tuplespace"
)

const (
	guardedBody = `<services><service use="auth" passwd="passwd" perms="perms"/></services>`
	// Only ada reads and writes /secret, and so manages it, and she alone manages /shared/adas.
	perms = `allowuser inherit route /kn/secret ada
allowuser inherit notify /kn/secret ada
allowuser noinherit topic /kn/shared/adas ada
allowuser noinherit route /kn/shared/adas ada
`
)

func passwd(t *testing.T, users ...string) (text string) {
	for _, user := range users {
		hash, err := bcrypt.GenerateFromPassword([]byte(user+"!"), bcrypt.MinCost)
		must(t, err)
		text += user + ":" + string(hash) + "\n"
	}
	return text
}

func startGuarded(t *testing.T) (r, ada, bob *kntest.Router, dir string) {
	dir = folder(t, map[string]string{"passwd": passwd(t, "ada", "bob", "root"), "perms": perms})
	r = kntest.Start(t, kntest.Options{Body: guardedBody, Known: []core.Component{auth.Service}, Folder: dir})
	return r, r.As("ada"), r.As("bob"), dir
}

func TestNoWayInByACommand(t *testing.T) {
	r, ada, bob, _ := startGuarded(t)
	ada.Notify("/secret", "plan", "kn_id", "1")
	ada.OK("route", "kn_from", "/secret", "kn_to", "/secret/copy", "kn_id", "r")
	ada.OK("add_topic", "kn_to", "/shared/adas")
	u := bob.Tunnel("/who/bob/kn_journal")
	for _, command := range [][]string{
		{"notify", "kn_to", "/secret"},
		{"notify", "kn_to", "/secret/new"},
		{"notify", "kn_to", "//secret/"},
		{"notify", "kn_to", "/kn/secret"},
		{"notify", "kn_to", r.URL + "/%73ecret"},
		{"update_notify", "kn_to", "/secret", "kn_id", "1"},
		{"delete_notify", "kn_to", "/secret", "kn_id", "1"},
		{"clear_topic", "kn_to", "/secret"},
		{"set_topic_property", "kn_to", "/secret", "kn_max_queue_size", "1"},
		{"notify", "kn_to", "/kn_subtopics", "kn_id", "secret", "kn_max_queue_size", "1"},
		{"delete_topic", "kn_to", "/secret"},
		{"delete_topic", "kn_to", "/shared"},
		{"route", "kn_from", "/secret", "kn_to", u.Journal},
		{"route", "kn_from", "/secret", "kn_to", "/public"},
		{"route", "kn_from", "/public", "kn_to", "/secret"},
		{"route", "kn_from", "/shared/adas/kn_routes", "kn_to", u.Journal},
		{"route", "kn_from", "/secret", "kn_to", "", "kn_id", "r"},
		{"update_route", "kn_from", "/secret", "kn_id", "r", "kn_to", u.Journal},
		{"notify", "kn_to", "/public", "kn_status_to", "/secret"},
		{"route", "kn_from", "/kn_config", "kn_to", u.Journal},
		{"notify", "kn_to", "/kn_config", "kn_id", "config_file"},
		{"shutdown"},
	} {
		bob.Expect(403, "not allowed", command[0], command[1:]...)
		r.Expect(401, "not allowed", command[0], command[1:]...)
	}
	says(t, r.Do("POST", "/secret", "kn_payload=x").Header.Get("WWW-Authenticate"), "Basic")
	_, events := bob.Call("batch", "kn_batch", "kn_to=/secret", "kn_batch", "do_method=route;kn_from=/secret;kn_to="+u.Journal)
	equal(t, values(events, "status"), "200 OK 403 Forbidden 403 Forbidden")
	ada.Retains("/secret", "plan")
	ada.Retains("/secret/kn_subtopics", "copy")
	ada.Retains("/public", "")
	u.Expect("")
	says(t, values(r.As("root").Retained("/kn_config"), "kn_payload"), "<architecture>")
}

func TestNoWayInByAListOfSubtopics(t *testing.T) {
	r, ada, bob, _ := startGuarded(t)
	live := map[*kntest.Router]*kntest.Tunnel{}
	for _, who := range []*kntest.Router{r, ada, bob} {
		live[who] = who.Subscribe("/shared/kn_subtopics")
	}
	bob.OK("add_topic", "kn_to", "/shared/open")
	ada.OK("add_topic", "kn_to", "/shared/adas", "purpose", "merger")
	ada.Tunnel("/shared/kn_journal")
	ada.Retains("/shared/kn_subtopics", "open adas kn_journal")
	for _, outsider := range []*kntest.Router{r, bob} {
		outsider.Retains("/shared/kn_subtopics", "open")
		outsider.Subscribe("/shared/kn_subtopics", "do_max_n", "1").Expect("open")
	}
	bob.Expect(403, `not allowed to delete a subtopic or journal of "/shared"`, "delete_topic", "kn_to", "/shared")
	ada.OK("delete_topic", "kn_to", "/shared/adas")
	equal(t, values(live[ada].Drain(), "kn_id"), "open adas adas kn_journal adas")
	equal(t, values(live[bob].Drain(), "kn_id")+" "+values(live[r].Drain(), "kn_id"), "open open")
}

func TestNoWayInByDots(t *testing.T) {
	r, ada, bob, _ := startGuarded(t)
	for _, name := range []string{"/public/../secret", "./secret", r.URL + "/public/../secret", r.URL + "/public/%2e%2e/secret", r.URL + "/public%2f..%2fsecret"} {
		bob.Expect(400, "has the segment", "notify", "kn_to", name)
		bob.Expect(400, "has the segment", "route", "kn_from", name, "kn_to", "/public")
	}
	bob.Expect(400, "has the segment", "notify", "kn_to", "/public/kn_subtopics", "kn_id", "..")
	bob.Expect(400, "bare name", "notify", "kn_to", "/kn_subtopics", "kn_id", "secret/x")
	for _, path := range []string{"/public/../secret", "/public/%2e%2e/secret", "//secret"} {
		equal(t, bob.Do("GET", path+"?do_method=notify", "").StatusCode/100, 4)
	}
	ada.Retains("/secret", "")
}

func TestNoWayInByARoute(t *testing.T) {
	r, ada, bob, dir := startGuarded(t)
	bob.Notify("/public", "early")
	ada.OK("route", "kn_from", "/public", "kn_to", "/secret", "do_max_n", "1")
	ada.Retains("/secret", "early") // the first events cross in the name of the route's maker
	bob.Notify("/public", "bob's")
	must(t, publish(t, r, "bob", event("/public", "native")))
	ada.Notify("/public", "ada's")
	ada.Retains("/secret", "early ada's")
	equal(t, r.Metric("knownow_denied"), 2)

	wild := bob.Subscribe("/public", "kn_subscription", "<topic>/**</topic>")
	news := bob.Subscribe("/news", "kn_deletions", "true")
	ada.Notify("/secret", "plan")
	ada.Notify("/news", "open")
	wild.Expect("")
	news.Expect("open")
	must(t, os.WriteFile(filepath.Join(dir, "perms"), []byte(perms+"denyuser inherit route /kn/news bob\n"), 0o600))
	must(t, r.Reconfigure(t.Context(), kntest.Document(guardedBody)))
	ada.Notify("/news", "closed")
	ada.OK("clear_topic", "kn_to", "/news")
	news.Expect("")
}

func TestNoWayInByAFilter(t *testing.T) {
	dir := folder(t, map[string]string{"passwd": passwd(t, "ada", "bob", "root"), "perms": perms})
	r := kntest.Start(t, kntest.Options{
		Body:  guardedBody + `<services><service use="tuplespace"/></services>`,
		Known: []core.Component{auth.Service, tuplespace.Service, tuplespace.Filter, dedupe.Retries}, Folder: dir,
	})
	for name, params := range map[string]string{"tuplespace": "/**", "retries": "1ms"} {
		r.As("bob").Expect(403, "only an administrator may attach", "add_topic", "kn_to", "/mine", "kn_filtername", name, "kn_filterparams", params)
		r.As("bob").Expect(403, "only an administrator may attach", "route", "kn_from", "/mine", "kn_to", "/copy", "kn_filtername", name, "kn_filterparams", params)
	}
	r.As("root").OK("add_topic", "kn_to", "/state", "kn_filtername", "tuplespace", "kn_filterparams", "/**")
}

func TestNoWayInByAJournal(t *testing.T) {
	r, ada, bob, _ := startGuarded(t)
	all := subscribe(t, r, "bob", "<filter/>")
	u := ada.Subscribe("/public", "kn_id", "adas")
	ada.OK("route", "kn_from", "/secret", "kn_to", u.Journal)
	ada.Notify("/secret", "plan")
	ada.Notify(u.Journal, "note")
	for _, command := range [][]string{
		{"add_journal", "kn_from", u.Journal, "do_max_age", "60"},
		{"notify", "kn_to", u.Journal},
		{"notify", "kn_to", "/public", "kn_status_to", u.Journal},
		{"route", "kn_from", "/public", "kn_to", u.Journal},
		{"route", "kn_from", "/public", "kn_to", "/mine", "kn_id", "adas"},
		{"delete_route", "kn_from", "/public", "kn_id", "adas"},
		{"set_topic_property", "kn_to", u.Journal, "kn_max_queue_size", "1"},
		{"clear_topic", "kn_to", u.Journal},
		{"delete_topic", "kn_to", "/who"},
	} {
		bob.Expect(403, "journal", command[0], command[1:]...)
		r.Expect(401, "journal", command[0], command[1:]...)
	}
	configtest.Refused(t, publish(t, r, "bob", event(u.Journal, "native")), core.CodeDenied, "journal")
	equal(t, len(configtest.Received(t, all)), 0)
	bob.Notify("/public", "by the route")
	u.Expect("plan note by the route")

	anybodys := r.Tunnel("/who/anonymous/kn_journal")
	ada.Expect(403, "opened without credentials", "route", "kn_from", "/secret", "kn_to", anybodys.Journal)
	equal(t, strings.Contains(ada.Read(ada.Do("GET", "?do_method=whoami", "")), `kn_userid = "ada"`), true)
}

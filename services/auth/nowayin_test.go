package auth_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
	"github.com/espalier-pubsub/espalier/services/web"
)

// These are the tests of the promise No way in. Ada may read and write /secret, and shows that each way works for
// someone. Eve and the anonymous may not.
const guarded = `
allowuser inherit route  /kn/secret ada
allowuser inherit notify /kn/secret ada
allowuser inherit topic  /kn/secret ada
`

var (
	outsiders = []string{"eve", ""}
	spellings = []string{"/secret", "secret", "/secret/", "/secret/a/b", "//secret", "/./secret", "/open/../secret",
		"/../secret", "/../kn/../secret", "/secret/../open", "/secret//a", "/secret/.", "/secret/*", "/secret/**"}
)

func event(topic, text string) string {
	return fmt.Sprintf(`<event topic=%q><attribute name="text" value=%q/><body><a/></body></event>`, topic, text)
}

func batch(events ...string) string { return "<events>" + strings.Join(events, "") + "</events>" }

// publishSecrets publishes under every spelling, and then two open events, the second of which says "last".
func (s *site) publishSecrets() {
	var events []string
	for _, topic := range spellings {
		events = append(events, event(topic, "classified"))
	}
	s.must("ada", "POST /v1/events", batch(append(events, event("/open/a", "first"), event("/open/a", "last"))...))
}

func refusedTo(t *testing.T, user string, err error, what ...any) {
	t.Helper()
	if want := map[bool]core.Code{true: core.CodeUnauthenticated, false: core.CodeDenied}[user == ""]; core.CodeOf(err) != want {
		t.Errorf("%q, %v: got %v, want %s", user, what, err, want)
	}
}

// showsSecretsOnlyToAda checks what a user was sent.
func showsSecretsOnlyToAda(t *testing.T, user, text string, what ...any) {
	t.Helper()
	if strings.Contains(text, "classified") != (user == "ada") {
		t.Errorf("%q, %v: got\n%s", user, what, text)
	}
}

func TestNoWayInByASubscription(t *testing.T) {
	s := startSite(t, guarded, "")
	const last = `<filter><EQ name="text" value="last"/></filter>`
	var checks []func()
	for _, user := range append(outsiders, "ada") {
		for name, p := range s.protocols(user) {
			for _, document := range []string{
				"<filter/>", "<topic>**</topic>", "<topic>/*/a/**</topic>", "<require>text</require>", "<xpath>/a</xpath>",
				"<or><topic>/secret/**</topic>" + last + "</or>",
				`<or><filter><EQ name="@topic" value="secret"/></filter>` + last + "</or>",
				`<or><filter><EQ name="text" value="classified"/></filter>` + last + "</or>",
				"<then><filter/>" + last + "</then>",
			} {
				next, err := p.subscribe(document)
				Must(t, err)
				checks = append(checks, func() { showsSecretsOnlyToAda(t, user, next.until(t, "last"), name, document) })
			}
			// Not even the number of events shows.
			next, err := p.subscribe(`<window size="1s"><filter/><count as="seen"/></window>`)
			Must(t, err)
			checks = append(checks, func() {
				want := map[bool]int{true: len(spellings) + 2, false: 2}[user == "ada"]
				if got := next.until(t, "seen"); !regexp.MustCompile(fmt.Sprintf(`seen(\D{1,40})%d\D`, want)).MatchString(got) {
					t.Errorf("%q, %s: the window should count %d: %s", user, name, want, got)
				}
			})
			for _, topic := range []string{"/secret", "secret/a", "/open/../secret"} {
				if _, err := p.subscribe("<topic>" + topic + "</topic>"); user != "ada" {
					refusedTo(t, user, err, name, topic)
				} else {
					Must(t, err)
				}
			}
		}
	}
	s.publishSecrets()
	s.clock.Advance(time.Second)
	for _, check := range checks {
		check()
	}
}

func TestNoWayInByPublishing(t *testing.T) {
	s := startSite(t, guarded, "")
	seen, err := s.stream("ada", "POST /v1/subscribe", "<filter/>")
	Must(t, err)
	for _, user := range outsiders {
		for name, p := range s.protocols(user) {
			if p.publish == nil {
				continue
			}
			for _, topic := range spellings {
				refusedTo(t, user, p.publish(event(topic, "forged")), name, topic)
			}
			refusedTo(t, user, p.publish(batch(event("/open", "forged"), event("/secret", "forged"))), name, "a batch")
			refusedTo(t, user, p.publish(`<event topic="/secret" recipient="ada" publisher="ada"/>`), name, "a recipient")
			refusedTo(t, "eve", p.publish(`<event topic="/open"><attribute name="@topic" value="secret"/></event>`), name, "a disguise")
			Must(t, p.publish(event("/open", "fair")))
		}
		s.refuses(user, "POST /v1/events", `{"@topic":"/secret","text":"forged"}`)
	}
	for _, p := range s.protocols("ada") {
		if p.publish != nil {
			Must(t, p.publish(event("/secret", "fair")))
		}
	}
	s.must("ada", "POST /v1/events", event("/secret", "last"))
	got := seen.until(t, "last")
	Equal(t, strings.Count(got, "forged"), 0)
	Equal(t, strings.Count(got, "fair"), 15)
}

func TestNoWayInByTheDirectories(t *testing.T) {
	s := startSite(t, `
		allowuser inherit route /kn/tuplespace ada
		allowuser inherit notify /kn/tuplespace ada
		allowuser inherit action:register /classified ada
		allowuser inherit action:browse /classified ada`, "")
	var checks []func()
	for _, user := range append(outsiders, "ada") {
		for name, p := range s.protocols(user) {
			next, err := p.subscribe(`<or><stateFilter attribute="key" stringOp="SUBSTR" value="class"/><topic>/open</topic></or>`)
			Must(t, err)
			checks = append(checks, func() { showsSecretsOnlyToAda(t, user, next.until(t, "last"), name) })
		}
	}
	_, err := s.protocols("ada")["binary"].send(`<tuplespace><put attribute="key" value="classified"/></tuplespace><request><registerAccount accountName="classified"/></request>`)
	Must(t, err)
	s.must("ada", "POST /v1/events", event("/open", "last"))
	for _, check := range checks {
		check()
	}
	for _, user := range append(outsiders, "ada") {
		for name, p := range s.protocols(user) {
			if p.send == nil {
				continue
			}
			for _, tags := range []string{`<tuplespace><list/></tuplespace>`, `<request><listAccounts/></request>`} {
				answer, err := p.send(tags)
				Must(t, err)
				showsSecretsOnlyToAda(t, user, answer, name, tags)
			}
			for _, tags := range []string{
				`<tuplespace><get attribute="key"/></tuplespace>`, `<tuplespace><take attribute="key"/></tuplespace>`,
				`<tuplespace><put attribute="key" value="forged"/></tuplespace>`, `<request><listObjects accountName="classified"/></request>`,
				`<request><listTypes accountName="classified"/></request>`, `<request><unregisterAccount accountName="classified"/></request>`,
				`<request><newObject accountName="classified" objectId="1" objectName="forged"/></request>`, `<configuration/>`,
			} {
				if user != "ada" {
					_, err := p.send(tags)
					refusedTo(t, user, err, name, tags)
				}
			}
		}
	}
}

func TestNoWayInByAdministration(t *testing.T) {
	s := startSite(t, guarded, "")
	_, err := s.stream("ada", "POST /v1/subscribe", `<subscribe name="hers"><filter/></subscribe>`)
	Must(t, err)
	for _, line := range []string{"GET /v1/config", "GET /v1/%63onfig", "GET /v1/x/../config", "GET /v1/subscriptions/hers/trace",
		"GET /console/api/panels", "GET /console/api/panels/subscriptions", "GET /console/api/tree?subscription=hers"} {
		for _, user := range append(outsiders, "ada") {
			s.refuses(user, line, "")
		}
		if status := s.open("root", line, "").StatusCode; status == http.StatusUnauthorized || status == http.StatusForbidden { //nolint:bodyclose // open sees to it
			t.Errorf("root: %s: %d", line, status)
		}
	}
	s.refuses("eve", "PUT /v1/config", `<architecture><pack use="standard"/></architecture>`)

	// A trace shows what its subscription's owner may read, and no more.
	_, err = s.stream("eve", "POST /v1/subscribe", `<subscribe name="eves"><filter/></subscribe>`)
	Must(t, err)
	traces := map[string]feed{}
	for user, name := range map[string]string{"ada": "hers", "eve": "eves"} {
		traces[user], err = s.stream("root", "GET /v1/subscriptions/"+name+"/trace", "")
		Must(t, err)
		traces[user].until(t, "\n")
	}
	s.publishSecrets()
	for user, trace := range traces {
		showsSecretsOnlyToAda(t, user, trace.until(t, "last"), "the trace")
	}
}

type mounted []web.Route

func (m mounted) Routes() []web.Route { return m }

func TestNoWayInByARouteThatAsksNothing(t *testing.T) {
	s := startSite(t, "allowuser inherit GET /own/private ada", `required="true"`, serviceOf("own", mounted{{Pattern: "/own/", Handle: func(w http.ResponseWriter, r *http.Request, session *core.Session) error {
		web.Reply(w, "text/plain", []byte(session.Client().Principal.Name+" "+r.URL.RawQuery+" "+r.RequestURI))
		return nil
	}}}))
	for _, line := range []string{"GET /own/", "POST /own/", "DELETE /own/", "GET /console/", "GET /metrics", "GET /v1/subscribe"} {
		s.refuses("", line, "")
	}
	for _, path := range []string{"private", "private/a", "%70rivate", "a/%2e%2e/private", "private%2Fa", "/private"} {
		s.refuses("eve", "GET /own/"+path, "")
		s.refuses("eve", "HEAD /own/"+path, "")
		s.must("ada", "GET /own/"+path, "")
	}
	s.must("", "GET /healthz", "")
	Equal(t, s.must("eve", "GET /own/?a=1;access_token=token%2Dof-bob;b=2&access_token="+tokenOf("bob"), ""), "bob a=1;b=2 /own/?a=1;b=2")
	Says(t, s.do("", "GET /own/", "", "Authorization", "bearer "+tokenOf("bob")).body, "bob ")

	r := s.do("", "GET /own/?access_token=wrong", "")
	Equal(t, fmt.Sprint(r.status, r.header["Www-Authenticate"]), `401 [Bearer realm="espalier", error="invalid_token"]`)
	for name, p := range s.protocols("") {
		_, err := p.subscribe("<filter/>")
		if refusedTo(t, "", err, name); p.publish != nil {
			refusedTo(t, "", p.publish(event("/open", "")), name)
		}
		if p.send != nil {
			_, err := p.send("<tuplespace><list/></tuplespace>")
			refusedTo(t, "", err, name)
		}
	}
}

func TestNoWayInByStayingConnected(t *testing.T) {
	s := startSite(t, guarded, "")
	feeds := map[string]feed{}
	for name, p := range s.protocols("ada") {
		var err error
		feeds[name], err = p.subscribe("<filter/>")
		Must(t, err)
	}
	s.write("perms", "allowuser route /kn/secret bob")
	s.clock.Advance(settling)
	s.publishSecrets()
	for name, next := range feeds {
		showsSecretsOnlyToAda(t, "ada no longer", next.until(t, "last"), name)
	}

	Must(t, accessfile.RemoveUser(s.path("passwd"), "ada"))
	s.clock.Advance(settling)
	s.must("bob", "POST /v1/events", event("/open", "classified"))
	for name, next := range feeds {
		rest, err := "", error(nil)
		for piece := ""; err == nil; rest += piece {
			piece, err = next()
		}
		showsSecretsOnlyToAda(t, "ada no longer", rest, name)
		if name != "WebSocket" { // which is only closed
			Says(t, rest+string(core.CodeOf(err)), "unauthenticated")
		}
		Must(t, servetest.Context(t).Err())
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	s := startSite(t, guarded, "")
	var shown string
	for _, p := range s.protocols("ada") {
		_, err := p.subscribe("<filter/>")
		Must(t, err)
		for _, tags := range []string{`<authenticate user="ada" password="hunter2"/>`, `<authenticate token="hunter2"/>`, `<authenticate user="hunter2"/>`,
			`<authenticate pasword="hunter2"/>`, `<authenticate password="hunter2" password="hunter2"/>`, `<authenticate>hunter2</authenticate>`,
			`<authenticate password=hunter2/>`, `<authenticate password="a&hunter2;"/>`, `<authenticate password="a&hunter2"/>`,
			`<authenticate><password>a<hunter2</password></authenticate>`} {
			if p.send != nil {
				answer, err := p.send(tags)
				shown += fmt.Sprintln(answer, err)
			}
		}
	}
	shown += s.do("", "GET /v1/subscribe?access_token=hunter2&topic=%", "").body + s.do("", "GET /nowhere?access_token=hunter2", "").body
	shown += s.do("", "GET /v1/config", "", "Authorization", "Basic hunter2").body
	s.write("passwd", entry("root", passwordOf("root"))+"ada:hunter2")
	s.clock.Advance(settling)
	for _, path := range []string{"/v1/config", "/metrics", "/console/api/panels/status", "/console/api/panels/subscriptions", "/console/api/panels/components", "/console/api/panels/configuration"} {
		shown += s.must("root", "GET "+path, "")
	}
	shown += s.log.String()
	Says(t, shown, "credentials refused", "passwd:2")
	if found := regexp.MustCompile(`.{0,80}(hunter2|password-of|token-of|\$2a\$).{0,20}`).FindAllString(shown, -1); found != nil {
		t.Errorf("shown:\n%s", strings.Join(found, "\n"))
	}
}

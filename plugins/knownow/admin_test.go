package knownow_test

import (
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
)

func TestTheConfigFileEventReplacesTheConfiguration(t *testing.T) {
	r := start(t, `retain="1MiB" helpURL="/old"`)
	u := r.Subscribe("/kn_config", "do_max_n", "1")
	fetched := u.Next()
	equal(t, fetched.Get("kn_id"), "config_file")
	replace := func(code int, phrase, document string) {
		t.Helper()
		r.Expect(code, phrase, "notify", "kn_to", "/kn_config", "kn_id", "config_file", "kn_payload", document)
	}
	replace(200, "in force", strings.Replace(fetched.Get("kn_payload"), "1MiB", "2MiB", 1))
	says(t, u.Next().Get("kn_payload"), "2MiB")
	replace(400, "unknown", `<architecture><nonsense/></architecture>`)
	replace(400, "2: cannot use default_kn_expires", "ns_section nskn\nns_param default_kn_expires soon")
	u.Expect("")

	replace(200, `line 3: ignored "maxthreads"`, "set httpport 1\nns_param default_kn_expires +5\nns_param maxthreads 50\n")
	now := u.Next().Get("kn_payload")
	says(t, now, "2MiB", "127.0.0.1:0")
	equal(t, strings.Contains(now, "/old"), false)
	r.Notify("/a", "brief")
	r.Clock.Advance(5 * time.Second)
	r.Retains("/a", "")
}

func TestShutdownIsAnsweredAndLetsTunnelsFinish(t *testing.T) {
	r := start(t, "")
	u := r.Subscribe("/a")
	says(t, r.Read(r.Do("POST", "", "do_method=shutdown&kn_response_format=simple", "X-Forwarded-For", "127.0.0.2")), "status: 403")
	r.Notify("/a", "last")
	r.Expect(200, "shutting down", "shutdown")
	<-r.Broker().Closing()
	equal(t, u.Next().Get("kn_payload"), "last")
	equal(t, len(u.Next()), 0)
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	r := start(t, "")
	for params, phrase := range map[string]string{
		`path="/"`: "a path of its own", `expiry="1 hour"`: "seconds", `persistent="/**/a"`: "last segment",
		`tunnelHeader="a: b&#10;c: d"`: "not an HTTP header", `tunnelHeader="Content-Length: 1"`: "Content-Length",
	} {
		configtest.Refused(t, r.Reconfigure(t.Context(), kntest.Document(service(params))), core.CodeBadValue, phrase)
	}
	must(t, r.Reconfigure(t.Context(), kntest.Document(service(`path="/kn/v2"`))))
	equal(t, r.Do("POST", "/v2/a", "kn_payload=1").StatusCode, 200)
	equal(t, r.Do("POST", "/a", "kn_payload=1").StatusCode, 404)
}

func TestRemovingThePackEndsItsTunnelsAndRoutes(t *testing.T) {
	r := start(t, "")
	u := r.Subscribe("/a")
	must(t, r.Reconfigure(t.Context(), []byte(`<architecture><listen address="127.0.0.1:0"/><dispatcher use="content"/>
<subscription><plugin use="topic"/></subscription><services><service use="store"/><service use="mailbox"/></services></architecture>`)))
	equal(t, len(u.Next()), 0)
	equal(t, len(r.Broker().Subscriptions())+r.Metric("mailboxes"), 0)
	equal(t, r.Do("GET", "", "").StatusCode, 404)
}

package knownow_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

func TestAMalformedRequestGetsAStatusEventThatNamesTheCause(t *testing.T) {
	r := kntest.Start(t, kntest.Options{Body: `<limits event="64KiB" request="256KiB" attributes="50"/>`})
	for _, c := range []struct {
		form, cause string
		code        int
	}{
		{"do_method=notfy", `did you mean "notify"`, 400},
		{"do_method=notify", "needs kn_to", 400},
		{"kn_to=/a&kn_payload=100%", `"kn_payload" is not form-encoded`, 400},
		{"kn_to=/a+b", `kn_to: the topic "/a b" holds " "`, 400},
		{"kn_to=/a/%ff", "not UTF-8", 400},
		{"kn_to=/" + strings.Repeat("a", 500), "longer than", 400},
		{"kn_to=/a/kn_routes/b", "has no subtopics", 400},
		{"kn_to=ftp://127.0.0.1/a", "neither a topic nor", 400},
		{"kn_to=" + r.URL + "/a%3Fb", "no query", 400},
		{"kn_to=/a&%ff=1", "not UTF-8", 400},
		{"kn_to=/a&kn_expires=soon", `kn_expires is "soon"`, 400},
		{"kn_to=/a&kn_expires=-1", `kn_expires is "-1"`, 400},
		{"kn_to=/a&kn_response_format=flash", `kn_response_format is "flash"`, 400},
		{"kn_to=/a&kn_status_to=/b*", "kn_status_to: the topic", 400},
		{"kn_to=/a&kn_payload=" + strings.Repeat("x", 70<<10), "<limits event>", 413},
		{"kn_to=/a" + strings.Repeat("&x=1", 50), "<limits attributes>", 413},
		{"kn_to=/a/kn_routes", "the router's own", 403},
		{"kn_to=/kn_statistics", "the router's own", 403},
		{"kn_to=/a/kn_subtopics", "bare name", 400},
		{"kn_to=/nobody/kn_journal", "gone stale", 404},
		{"do_method=update_notify&kn_to=/a", "needs kn_id", 400},
		{"do_method=route&kn_to=/a", "needs kn_from", 400},
		{"do_method=route&kn_from=/a", "ends in /kn_journal", 400},
		{"do_method=route&kn_from=/a&kn_to=", "needs its kn_id", 400},
		{"do_method=route&kn_from=/a/kn_journal&kn_to=/b", "only a tunnel", 400},
		{"do_method=route&kn_from=/a&kn_to=/kn_config", "the router's own", 403},
		{"do_method=route&kn_from=/a&kn_to=/b&do_max_n=-1", "do_max_n", 400},
		{"do_method=route&kn_from=/a&kn_to=/b&do_max_age=old", "do_max_age", 400},
		{"do_method=route&kn_from=/a&kn_to=/b&kn_uri=" + strings.Repeat("u", 20<<10), "16KiB", 413},
		{"do_method=route&kn_from=/a&kn_to=/b&kn_subscription=<filtr/>", "kn_subscription:1:1: unknown tag <filtr>", 400},
		{"do_method=route&kn_from=/a&kn_to=http://ada:secret@127.0.0.1/b", "must not hold credentials", 400},
		{"do_method=set_topic_property&kn_to=/a&kn_max_queue_size=0", "kn_max_queue_size", 400},
		{"do_method=set_topic_property&kn_to=/a&kn_default_kn_expires=x", "kn_default_kn_expires", 400},
		{"do_method=set_topic_property&kn_to=/a&kn_filtername=nope", "names no filter", 400},
		{"do_method=delete_topic&kn_to=/never", "no topic", 404},
		{"do_method=delete_topic&kn_to=/", "cannot be deleted", 403},
		{"do_method=delete_topic&kn_to=/kn_filters", "the router's own", 403},
	} {
		response := r.Do("POST", "", "kn_response_format=simple&kn_status_from=me&"+c.form)
		body := r.Read(response)
		status, _, _ := wire.CutSimple([]byte(body))
		if response.StatusCode != c.code || status.Get("status") != response.Status || status.Get("kn_route_location") != "me" || !strings.Contains(status.Get("kn_payload"), c.cause) {
			t.Errorf("%.80s: %s %s", c.form, response.Status, body)
		}
	}
	const simple = "?kn_response_format=simple"
	says(t, r.Read(r.Do("POST", simple, strings.Repeat("x", 300<<10))), "status: 413", "<limits request>")
	says(t, r.Read(r.Do("GET", simple+"&x="+strings.Repeat("x", 9000), "")), "status: 413", "maxLine")
	says(t, r.Read(r.Do("POST", simple, "{}", "Content-Type", "application/json")), "status: 415", "application/json")
	r.Retains("/a", "")
}

func TestABatchReportsWhatCannotStandInIt(t *testing.T) {
	r := start(t, "")
	code, events := r.Call("batch", "kn_batch", "do_method=lib", "kn_batch", "do_method=add_journal;kn_from=/j/kn_journal", "kn_batch", "do_method=batch",
		"kn_batch", "kn_to=%", "kn_batch", "do_method=add_topic;kn_to=/a", "kn_batch", "kn_to=/a;kn_payload=1")
	equal(t, code, 200)
	equal(t, values(events, "status"), "200 OK "+strings.Repeat("400 Bad Request ", 4)+"200 OK 200 OK")
	r.Retains("/a", "1")
}

func TestAllOfTheRoutersNamesAreLocal(t *testing.T) {
	r := start(t, `hostname="kn.example"`)
	u := r.Subscribe("/grüße")
	for _, name := range []string{"/kn/grüße", "//grüße/", strings.Replace(r.URL, "127.0.0.1", "LOCALHOST", 1) + "/gr%C3%BC%C3%9Fe", "https://kn.example/kn/grüße"} {
		r.Notify(name, "x")
	}
	u.Expect("x x x x")
	r.Expect(403, "<allow url>", "notify", "kn_to", "http://127.0.0.1:1/kn/grüße")
	u.Expect("")
}

func TestALinkFromAnotherSiteGivesNoCommand(t *testing.T) {
	r := start(t, "")
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	equal(t, r.Do("GET", "/a?do_method=notify", "", link...).StatusCode, 403)
	equal(t, r.Do("HEAD", "/a?do_method=notify", "").StatusCode, 405)
	equal(t, r.Do("GET", "", "", link...).StatusCode, 200)
	r.Retains("/a", "")
}

func TestTheSettingsShapePagesAndTunnels(t *testing.T) {
	r := start(t, `keepAlive="10ms" tunnelHeader="proxy-hint: unbuffered" helpURL="/healthz" javascriptDomain="biz.example" javascriptServer="http://kn.biz.example/kn/"`)
	equal(t, r.Read(r.Do("GET", "?do_method=help", "")), "ok\n")
	says(t, r.Read(r.Do("GET", "?do_method=whoami", "", "Accept-Language", "zh")), `document.domain = "biz.example"`, `kn_server = "http://kn.biz.example/kn"`, `kn_lang = "zh"`)
	response := r.Do("GET", "/j/kn_journal?kn_response_format=simple&kn_response_flush=99999", "")
	equal(t, response.Header.Get("Proxy-Hint"), "unbuffered")
	opening, err := bufio.NewReaderSize(response.Body, 8192).Peek(4400) // the filler alone is too short
	must(t, err)
	_, rest, _ := wire.CutSimple(opening)
	equal(t, strings.Trim(string(rest), " "), "")
}

func TestTextStaysText(t *testing.T) {
	const nasty = "\"</script><script>alert(1)</script>\r\nX-Evil: 1\n\n9\nkn_id: x\x1b[2J\u2028"
	refuser := core.InputFilter{Name: "refuser", New: func(*core.Setup) (core.Admit, error) {
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			return nil, core.Errorf(core.CodeRejected, "%s", e.Body)
		}, nil
	}}
	r := start(t, "", refuser)
	page := r.Do("GET", "/js/kn_journal?"+kntest.Form("kn_status_from", nasty, "kn_expires", "+1").Encode(), "")
	r.OK("route", "kn_from", "/a", "kn_to", "/js/kn_journal", "kn_id", nasty, "kn_uri", nasty)
	r.OK("route", "kn_from", "/a", "kn_to", "/b", "kn_id", nasty+"2", "kn_filtername", "refuser")
	simple := r.Subscribe("/a", "kn_uri", nasty)
	r.Notify("/a", nasty, nasty, nasty)

	got := simple.Drain()
	equal(t, len(got), 1)
	for _, header := range []string{nasty, "kn_payload", "kn_route_location"} {
		equal(t, got[0].Get(header), nasty)
	}

	lines, scripts := bufio.NewReader(page.Body), ""
	for range 3 {
		line, err := lines.ReadString('\n')
		must(t, err)
		scripts += line
	}
	refusal := r.Do("POST", "", kntest.Form("do_method", nasty, "kn_status_from", nasty).Encode())
	scripts += r.Read(refusal) + r.Read(r.Do("GET", "?do_method=whoami", "", "Accept-Language", `"</script>`))
	equal(t, strings.Count(scripts, "</script>"), 5) // two heads and three events
	equal(t, strings.ContainsAny(scripts, "\r\x1b\u2028") || strings.Contains(scripts, "<script>alert"), false)
	says(t, scripts, `\"\x3C/script>\x3Cscript>alert(1)`)
	for _, response := range []*http.Response{page, refusal} {
		equal(t, response.Header.Get("X-Evil"), "")
		equal(t, response.Header.Get("X-Content-Type-Options"), "nosniff")
	}

	says(t, r.Log.String(), "could not carry", `X-Evil: 1\n`)
	equal(t, strings.Count(r.Log.String(), "\n"), 1)
	equal(t, strings.ContainsAny(r.Log.String(), "\r\x1b"), false)
}

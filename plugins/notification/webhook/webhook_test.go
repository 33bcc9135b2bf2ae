package webhook_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/notification/webhook"
)

const at = "/v1/subscriptions/a"

// call is a request that waits for the test to answer it.
type call struct {
	*http.Request
	body   string
	answer chan<- func(http.ResponseWriter)
}

type receiver struct {
	t     *testing.T
	URL   string
	calls chan call
}

func receive(t *testing.T) receiver {
	r := receiver{t: t, calls: make(chan call, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		answer := make(chan func(http.ResponseWriter), 1)
		r.calls <- call{request, string(body), answer}
		select {
		case write := <-answer:
			write(w)
		case <-request.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func (r receiver) next() call {
	r.t.Helper()
	select {
	case c := <-r.calls:
		return c
	case <-servetest.Context(r.t).Done():
		r.t.Fatal("no request came")
		return call{}
	}
}

// answers gives the next request a status and headers, and returns it.
func (r receiver) answers(id string, status int, headers ...string) call {
	r.t.Helper()
	c := r.replies(status, headers...)
	ct.Equal(r.t, dt.Parse(r.t, c.body).String(), id)
	return c
}

func allowing(urls ...string) string {
	body := `<notification><plugin use="webhook"/></notification>`
	for _, url := range urls {
		body += `<allow url="` + url + `"/>`
	}
	return body
}

func hook(url, attributes, inside string) string {
	return `<subscribe><filter/><notification><webhook url="` + url + `" ` + attributes + `>` + inside + `</webhook></notification></subscribe>`
}

func drained(t *testing.T, s *dt.Site) {
	t.Helper()
	servetest.Await(t, "the acknowledgement", func() bool { return strings.Contains(s.Do("GET", at, "", 200), `"waiting":0,`) })
}

// pauses checks that the courier waits for between three quarters of a time and all of it.
func pauses(t *testing.T, s *dt.Site, d time.Duration) {
	t.Helper()
	s.Clock.AwaitAlarms(t, 1)
	s.Clock.Advance(d*3/4 - 1)
	ct.Equal(t, s.Clock.Alarms(), 1)
	s.Clock.Advance(d/4 + 1)
}

func TestAFailureIsTriedAgainAfterLongerPausesAndHoldsBackTheRest(t *testing.T) {
	r := receive(t)
	s := dt.Start(t, allowing(r.URL), webhook.Webhook)
	s.Put("a", hook(r.URL+"/in?key=hidden", `backoff="1s" maxBackoff="3s"`, `<header name="authorization" content="Bearer sésame"/>`))
	s.Emit("1 2 3")
	r.answers("1", 204)
	first := r.answers("2", 500)
	for _, pause := range []time.Duration{1, 2, 3} {
		pauses(t, s, pause*time.Second)
		r.answers("2", 404)
	}
	pauses(t, s, 3*time.Second)
	last := r.answers("2", 200)
	r.answers("3", 429, "Retry-After", "2")
	s.Clock.AwaitAlarms(t, 1)
	s.Clock.Advance(2*time.Second - 1)
	ct.Equal(t, s.Clock.Alarms(), 1)
	s.Clock.Advance(1)
	r.answers("3", 200)
	drained(t, s)

	ct.Equal(t, last.Method+" "+last.RequestURI+" "+last.Header.Get("Content-Type"), "POST /in?key=hidden application/json")
	ct.Equal(t, last.Header.Get("Authorization"), "Bearer sésame")
	ct.Equal(t, first.Header.Get("Espalier-Delivery")+last.Header.Get("Espalier-Delivery"), "15")
	ct.Equal(t, last.Header.Get("Espalier-Cursor"), dt.Parse(t, first.body)[0].Cursor)
	ct.Says(t, s.Log.String(), "a webhook failed", "subscription=a", "500 Internal Server Error")
	ct.Equal(t, strings.Contains(s.Log.String(), "hidden") || strings.Contains(s.Do("GET", at, "", 200, "<header"), "sésame"), false)
	s.Do("GET", at+"/events", "", 409)
}

func TestWhatFailsTooOftenBecomesADeadLetterEvenAcrossARestart(t *testing.T) {
	r := receive(t)
	s := dt.Start(t, allowing(r.URL), webhook.Webhook)
	s.Put("a", hook(r.URL, `maxDeliveries="2" deadLetter="failed"`, ""))
	s.Emit("1 2")
	r.answers("1", 500)
	s.Clock.AwaitAlarms(t, 1)
	s.Restart(allowing(r.URL))
	r.answers("1", 422)
	r.answers("2", 200)
	drained(t, s)
	dead := s.Fetch("queues/failed/events")
	ct.Equal(t, dead.String(), "1")
	ct.Says(t, dead[0].Reason, "2 tries", "422")
}

func TestSilenceIsAFailure(t *testing.T) {
	r := receive(t)
	s := dt.Start(t, allowing(r.URL), webhook.Webhook)
	s.Put("a", hook(r.URL, `timeout="30ms" maxDeliveries="1" deadLetter="failed"`, ""))
	s.Emit("1")
	drained(t, s)
	ct.Says(t, s.Fetch("queues/failed/events")[0].Reason, "no answer came in 30ms")
}

func TestARedirectIsFollowedOnlyWithItsBodyAndWhereAllowed(t *testing.T) {
	var trespasses atomic.Int32
	forbidden := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { trespasses.Add(1) }))
	defer forbidden.Close()
	r, other := receive(t), receive(t)
	s := dt.Start(t, allowing(r.URL+"/hooks/", other.URL), webhook.Webhook)
	s.Put("a", hook(r.URL+"/hooks/a", `maxDeliveries="1" deadLetter="failed"`, `<header name="X-Key" content="k"/>`))
	s.Emit("1 2 3 4")
	r.answers("1", 307, "Location", forbidden.URL)
	r.answers("2", 308, "Location", "/hooks/../admin")
	r.answers("3", 302, "Location", "/hooks/b")
	r.answers("4", 307, "Location", "/hooks/b")
	ct.Equal(t, r.answers("4", 308, "Location", other.URL).Header.Get("X-Key"), "k")
	header := other.answers("4", 200).Header
	ct.Equal(t, header.Get("X-Key")+header.Get("Referer"), "")
	drained(t, s)
	dead := s.Fetch("queues/failed/events")
	ct.Equal(t, dead.String(), "1 2 3")
	ct.Says(t, dead[0].Reason, "may not connect", forbidden.URL)
	ct.Says(t, dead[1].Reason+dead[2].Reason, "/admin", "302")
	ct.Equal(t, trespasses.Load(), 0)
}

func TestBadWebhooksAreRefused(t *testing.T) {
	r := receive(t)
	s := dt.Start(t, allowing(r.URL+"/hooks/"), webhook.Webhook)
	s.Do("PUT", at, hook(r.URL+"/other", "", ""), 403, "allow url", `"column"`)
	s.Do("POST", "/v1/subscribe", hook(r.URL+"/other", "", ""), 403)
	s.Do("PUT", at, hook("ftp://127.0.0.1/", "", ""), 400, "http or https")
	s.Do("PUT", at, hook(strings.Replace(r.URL, "//", "//u:p@", 1)+"/hooks/", "", ""), 400, "credentials")
	for header, says := range map[string]string{
		`name="X-A" content="1&#13;&#10;X-B: 2"`: "no line end", `name="X-A: 1" content="2"`: "not a name", `name="host" content="x"`: "set by the service",
	} {
		s.Do("PUT", at, hook(r.URL+"/hooks/", "", `<header `+header+`/>`), 400, says)
	}
	s.Do("GET", at, "", 404)
}

func TestAStandingWebhookThatIsNotAllowedSaysSoAtOnce(t *testing.T) {
	standing := strings.Replace(hook(receive(t).URL, "", ""), "<subscribe>", `<subscribe name="a">`, 1)
	s := dt.Start(t, allowing()+standing, webhook.Webhook)
	servetest.Await(t, "the warning", func() bool { return strings.Contains(s.Log.String(), "will wait") })
	ct.Says(t, s.Log.String(), "may not connect", "subscription=a")
}

func TestNotificationsWaitWhileTheURLIsNotAllowedAndFollowAReplacement(t *testing.T) {
	r, next := receive(t), receive(t)
	s := dt.Start(t, allowing(r.URL), webhook.Webhook)
	s.Put("a", hook(r.URL, "", ""))
	s.Restart(allowing())
	s.Emit("1")
	s.Clock.AwaitAlarms(t, 1)
	ct.Says(t, s.Log.String(), "may not connect")
	ct.Must(t, s.Change(allowing(r.URL, next.URL)))
	s.Clock.Advance(time.Second)
	unanswered := r.next()

	s.Put("a", hook(next.URL, `format="xml"`, ""))
	<-unanswered.Context().Done()
	c := next.next()
	ct.Says(t, c.Header.Get("Content-Type")+c.body, `application/xml<notification subscription="a"`, `id="1"`)
	s.Do("DELETE", at, "", 200)
	<-c.Context().Done()
}

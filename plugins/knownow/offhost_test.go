package knownow_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
)

// host is a web server that takes posts, unless it is down or their payload is "poison".
type host struct {
	*httptest.Server
	down     atomic.Bool
	refusals atomic.Int32
	taken    chan url.Values
}

func startHost(t *testing.T) *host {
	h := &host{taken: make(chan url.Values, 100)}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch payload := r.PostFormValue("kn_payload"); {
		case h.down.Load():
			h.refusals.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		case payload == "poison":
			w.WriteHeader(http.StatusBadRequest)
		default:
			h.taken <- r.PostForm
		}
	}))
	t.Cleanup(h.Close)
	return h
}

// next lets the router's time pass until a post comes.
func (h *host) next(t *testing.T, r *kntest.Router) url.Values {
	t.Helper()
	servetest.Await(t, "a post", func() bool { r.Clock.Advance(100 * time.Millisecond); return len(h.taken) > 0 })
	return <-h.taken
}

func allowing(url string) string { return `<allow url="` + url + `"/>` }

func TestAnOffHostRouteQueuesAndRetriesInOrder(t *testing.T) {
	h := startHost(t)
	r := kntest.Start(t, kntest.Options{Body: allowing(h.URL + "/in")})
	r.Expect(403, "<allow url>", "route", "kn_from", "/a", "kn_to", h.URL+"/other")
	h.down.Store(true)
	r.OK("route", "kn_from", "/a", "kn_to", h.URL+"/in/a", "kn_id", "r1")
	r.Notify("/a", "1 & ;", "kn_id", "e1")
	r.Notify("/a", "poison")
	r.OK("update_route", "kn_from", "/a", "kn_id", "r1", "note", "the queue stays")
	steering := event("/a", "2").With("do_method", core.StringValue("shutdown")).With("kn_to", core.StringValue("/kn_config"))
	must(t, publish(t, r, "", steering))
	servetest.Await(t, "a failure", func() bool { return h.refusals.Load() > 0 })
	h.down.Store(false)

	first, notice, second := h.next(t, r), h.next(t, r), h.next(t, r)
	equal(t, notice.Get("kn_gap")+" "+notice.Get("kn_route_id")+" "+notice.Get("kn_route_location"), "1 r1 "+h.URL+"/in/a/kn_gap")
	says(t, notice.Get("kn_payload"), "400")
	equal(t, strings.Join([]string{first.Get("kn_id"), first.Get("kn_payload"), first.Get("kn_route_id"), first.Get("kn_routed_from")}, "|"), "e1|1 & ;|r1|"+r.URL+"/a")
	equal(t, second.Get("kn_payload")+" "+strings.Join(second["do_method"], "+")+" "+second.Get("kn_to"), "2 notify ")
	says(t, r.Log.String(), "503", "refused for good")
	equal(t, r.Metric("knownow_failed"), 1)
	r.OK("delete_route", "kn_from", "/a", "kn_id", "r1")
	r.Await("mailboxes", 0)
}

func TestTheOtherRoutersSubscribersAreToldWhatARouteLost(t *testing.T) {
	far := kntest.Start(t, kntest.Options{Body: `<limits event="1KiB"/>`})
	r := kntest.Start(t, kntest.Options{Body: allowing(far.URL)})
	u := far.Subscribe("/t")
	r.OK("route", "kn_from", "/t", "kn_to", far.URL+"/t")
	for _, payload := range []string{"1", strings.Repeat("x", 2<<10), "3"} {
		r.Notify("/t", payload)
	}
	first, notice, last := u.Next(), u.Next(), u.Next()
	equal(t, first.Get("kn_payload")+" gap "+notice.Get("kn_gap")+" "+last.Get("kn_payload"), "1 gap 1 3")
	says(t, notice.Get("kn_payload"), "413")
}

func TestAFullOffHostQueueTellsTheOtherHostHowManyItDropped(t *testing.T) {
	const sent = 20
	h := startHost(t)
	r := kntest.Start(t, kntest.Options{Body: allowing(h.URL) + service(`queue="8KiB"`)})
	h.down.Store(true)
	r.OK("route", "kn_from", "/a", "kn_to", h.URL+"/a?key=secret")
	for n := range sent {
		r.Notify("/a", strings.Repeat("x", 1<<10), "n", strconv.Itoa(n))
	}
	h.down.Store(false)
	notices := 0
	for n := 0; n < sent; {
		post := h.next(t, r)
		if lost, err := strconv.Atoi(post.Get("kn_gap")); err == nil {
			equal(t, post.Get("kn_route_location"), h.URL+"/a/kn_gap")
			n, notices = n+lost, notices+1
		} else {
			equal(t, post.Get("n"), strconv.Itoa(n))
			n++
		}
	}
	equal(t, notices > 0, true)
}

func pair(t *testing.T) (a, b *kntest.Router) {
	a, b = start(t, ""), start(t, "")
	must(t, a.Reconfigure(t.Context(), kntest.Document(allowing(b.URL))))
	must(t, b.Reconfigure(t.Context(), kntest.Document(allowing(a.URL))))
	return a, b
}

func TestALoopThroughAnotherRouterEnds(t *testing.T) {
	a, b := pair(t)
	a.OK("route", "kn_from", "/t", "kn_to", b.URL+"/t")
	b.OK("route", "kn_from", "/t", "kn_to", a.URL+"/t")
	here, there := a.Subscribe("/t"), b.Subscribe("/t")
	a.Notify("/t", "once")
	a.Await("knownow_squashed", 1)
	here.Expect("once")
	there.Expect("once")

	a.Notify("/t", "fleeting", "kn_expires", "now") // nothing remembers it, so only its hops end it
	a.Await("knownow_failed", 1)
	equal(t, len(there.Drain()), core.DefaultLimits().Hops/2)
}

func TestARequestForAnotherRouterIsForwarded(t *testing.T) {
	a, b := pair(t)
	a.Notify(b.URL+"/t", "forwarded", "kn_id", "1")
	b.Retains("/t", "forwarded")
	a.Retains("/t", "")
	a.Expect(404, `has no event "2"`, "delete_notify", "kn_to", b.URL+"/t", "kn_id", "2")
	u := a.Subscribe(b.URL+"/t", "do_max_n", "1", "kn_uri", "urn:far")
	got := u.Next()
	equal(t, got.Get("kn_payload")+" "+got.Get("kn_route_location"), "forwarded urn:far")

	far := b.Tunnel("/j/kn_journal")
	code, _ := a.Call("add_topic", "kn_to", "/u", "kn_status_to", b.URL+far.Journal)
	equal(t, code, 204)
	equal(t, far.Next().Get("status"), "200 OK")

	a.Expect(400, "a tunnel is not forwarded", "add_journal", "kn_from", b.URL+far.Journal)
	says(t, a.Read(a.Do("POST", "", "kn_response_format=simple&kn_to="+b.URL+"/t", "Kn-Forwarded", "1")), "status: 508")
	b.Stop()
	a.Expect(502, "cannot forward", "notify", "kn_to", b.URL+"/t")
}

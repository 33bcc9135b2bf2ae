package knownow_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

func TestEventsCrossBothWays(t *testing.T) {
	r := start(t, "")
	native, u := subscribe(t, r, "", `<filter><GT name="price" value="100"/></filter>`), r.Subscribe("/quotes")
	r.Notify("/quotes", "cheap", "price", "99")
	r.Notify("/quotes", "<dear/>", "price", "101.5", "kn_id", "q", "content-type", "application/xml")
	r.Notify("/quotes", "<dear/>", "price", "101.5", "kn_id", "q", "content-type", "application/xml")
	got := configtest.Received(t, native)
	equal(t, len(got), 1)
	equal(t, fmt.Sprintln(got[0].Topic, string(got[0].Body), got[0].ContentType, got[0].Get("kn_id"), got[0].Get("price").Type() == core.TypeUntyped), "/quotes <dear/> application/xml q true\n")
	u.Expect("cheap <dear/>")

	must(t, publish(t, r, "", configtest.Events(t, `{"@id":"e1","@topic":"quotes","n":9007199254740993,"bid":{"size":3},"tag":["a","b"]}`)...))
	e := u.Next()
	equal(t, fmt.Sprintln(e.Get("kn_id"), e.Get("kn_time_t"), e.Get("n"), e.Get("bid.size"), e.Get("tag")), fmt.Sprintln("e1", kntest.Epoch.Unix(), "9007199254740993 3 a,b"))
	equal(t, values(r.Retained("/quotes")[1:], "kn_id"), "q e1")
}

func TestOtherTrafficIsNeitherRetainedNorShownTheRoutersOwn(t *testing.T) {
	r := start(t, "")
	all := subscribe(t, r, "", `<filter/>`)
	must(t, publish(t, r, "", event("/other", "1"), event("", "2")))
	equal(t, r.Metric("knownow_topics")+r.Metric("knownow_bytes"), 0)
	equal(t, len(configtest.Received(t, all)), 2)

	u := r.Subscribe("/kn_subtopics")
	r.OK("route", "kn_from", "/", "kn_to", u.Journal, "kn_status_to", "")
	r.OK("add_topic", "kn_to", "/made")
	r.Call("add_topic", "kn_to", "/made", "kn_status_to", u.Journal)
	equal(t, len(configtest.Received(t, all)), 0)
	must(t, publish(t, r, "", event("", "no topic"), event("/", "root")))
	u.Expect("made topic set root")
	configtest.Refused(t, publish(t, r, "", event("/made/kn_routes", "forged")), core.CodeDenied, "the router's own")
}

func TestTopicsKeepToTheirLimitOfBytes(t *testing.T) {
	r := start(t, `retain="8KiB"`)
	u := r.Subscribe("/b")
	for i := range 10 {
		r.Notify([]string{"/a", "/b"}[i%2], strings.Repeat("x", 1200), "n", fmt.Sprint(i))
	}
	equal(t, values(r.Retained("/a"), "n")+" "+values(r.Retained("/b"), "n"), "6 8 7 9")
	equal(t, len(u.Drain()), 5)
	equal(t, r.Metric("knownow_evicted"), 6)
	says(t, r.Log.String(), "the topics are full", "retain=8KiB")
}

func TestTopicsRoutesAndTunnelsAreLimitedInNumber(t *testing.T) {
	r := start(t, `topics="6" routes="1" tunnels="1"`)
	r.Tunnel("/j/kn_journal")
	r.Tunnel("/j/kn_journal")
	r.Expect(503, `"knownow" tunnels`, "add_journal", "kn_from", "/k/kn_journal")
	r.OK("route", "kn_from", "/a", "kn_to", "/b", "kn_id", "1")
	r.OK("route", "kn_from", "/a", "kn_to", "/c", "kn_id", "1")
	r.Expect(413, `"knownow" routes`, "route", "kn_from", "/a", "kn_to", "/b")
	r.Expect(413, `"knownow" topics`, "notify", "kn_to", "/d")
	r.Clock.Advance(time.Minute) // the sweep takes /b, which holds nothing
	r.Notify("/d", "room again")
}

func TestExpiredEventsAndRoutesAreFreed(t *testing.T) {
	r := start(t, `expiry="100"`)
	r.OK("route", "kn_from", "/a", "kn_to", "/b", "kn_expires", "+50")
	r.Notify("/a", "usual")
	r.Notify("/c", "lasting", "kn_expires", "infinity")
	r.Clock.Advance(99 * time.Second)
	equal(t, r.Metric("knownow_routes"), 0)
	equal(t, r.Metric("knownow_events"), 3)
	r.Clock.Advance(31 * time.Second)
	equal(t, r.Metric("knownow_events"), 1)
	servetest.Await(t, "the end of the subscription", func() bool { return len(r.Broker().Subscriptions()) == 0 })
}

func TestLoopsEnd(t *testing.T) {
	grow := core.InputFilter{Name: "grow", New: func(*core.Setup) (core.Admit, error) {
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			return e.With("n", core.StringValue(e.Get("n").String()+"+")), nil
		}, nil
	}}
	r := start(t, "", grow)
	topics := []string{"/a", "/b", "/c"}
	for _, from := range topics {
		for _, to := range topics {
			r.OK("route", "kn_from", from, "kn_to", to)
		}
	}
	u := r.Subscribe("/c")
	r.Notify("/a", "fleeting", "kn_id", "1", "kn_expires", "now")
	r.Notify("/a", "fleeting", "kn_id", "1", "kn_expires", "now")
	must(t, publish(t, r, "", event("/b", "native")))
	u.Expect("fleeting fleeting native")

	r.OK("route", "kn_from", "/d", "kn_to", "/d", "kn_filtername", "grow")
	u = r.Subscribe("/d")
	r.Notify("/d", "changing")
	equal(t, len(u.Drain()), 1+core.DefaultLimits().Hops)
	says(t, r.Log.String(), "<limits hops>")
}

func TestPropertiesAreTheEventsOfSubtopics(t *testing.T) {
	r := start(t, "")
	u := r.Subscribe("/a/kn_subtopics")
	r.OK("notify", "kn_to", "/a/kn_subtopics", "kn_id", "b", "kn_max_queue_lenght", "1", "kn_metadata", "about b") //nolint:misspell // as in the manual
	r.OK("update_notify", "kn_to", "/a/kn_subtopics", "kn_id", "b", "colour", "red", "kn_metadata", "")
	r.Notify("/a/b", "1")
	r.Notify("/a/b", "2")
	r.Retains("/a/b", "2")
	got := u.Drain()
	last := got[len(got)-1]
	equal(t, got[len(got)-2].Get("kn_metadata"), "about b")
	equal(t, fmt.Sprintln(last.Get("kn_payload"), last.Get("kn_max_queue_size"), last.Get("colour"), last.Has("kn_metadata")), "b 1 red false\n")
}

func TestDeletingATopicTakesAllThatHangsOnIt(t *testing.T) {
	r := start(t, "")
	r.OK("route", "kn_from", "/feed", "kn_to", "/a/b/c")
	r.Notify("/feed", "1", "kn_id", "one")
	told, listing := r.Subscribe("/a/b/c", "kn_deletion", "true"), r.Subscribe("/a/kn_subtopics")
	r.OK("delete_topic", "kn_to", "/a/b")
	for u, id := range map[*kntest.Tunnel]string{told: "one", listing: "b"} {
		got := u.Drain()
		equal(t, values(got, "kn_id")+" "+values(got, "kn_deleted"), id+" true")
	}
	r.Retains("/feed/kn_routes", "")
	r.Retains("/a/b/c", "")
	told.Expect("")
}

func TestTheStatisticsRenewThemselves(t *testing.T) {
	r := start(t, "")
	r.Notify("/a", "1")
	u := r.Subscribe("/kn_statistics", wire.MaxN, "1")
	equal(t, u.Next().Get("published"), "1")
	r.Notify("/a", "2")
	r.Clock.Advance(10 * time.Second)
	says(t, u.Next().Get("kn_payload"), "published 2\n", "tunnels 1\n")
}

type shutGate struct{}

func (shutGate) Enter(context.Context, *core.Session, []*core.Event) error {
	return core.Errorf(core.CodeUnavailable, "paused")
}

func TestAGateHoldsUpdatesToo(t *testing.T) {
	r := start(t, "", core.Service{Name: "gate", New: func(*core.Setup) (any, error) { return shutGate{}, nil }})
	r.Notify("/a", "1", "kn_id", "x")
	must(t, r.Reconfigure(t.Context(), kntest.Document(`<services><service use="gate"/></services>`)))
	for _, method := range []string{"notify", "update_notify"} {
		r.Expect(503, "paused", method, "kn_to", "/a", "kn_id", "x", "kn_payload", "2")
	}
}

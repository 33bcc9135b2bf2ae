package knownow_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func startOn(t *testing.T, s *lasting, body string) *kntest.Router {
	t.Helper()
	return kntest.Start(t, kntest.Options{Body: body, Store: s.component(), Known: []core.Component{attributes.Set}})
}

func TestTheWholeRouterOutlastsARestartOnDisk(t *testing.T) {
	options := kntest.Options{
		Body:  `<services><service use="store" dir="data"/><service use="knownow" persistent="/**"/></services>`,
		Store: pebblestore.Store, Folder: t.TempDir(), Known: []core.Component{attributes.Set},
	}
	r := kntest.Start(t, options)
	r.OK("add_topic", "kn_to", "/a", "kn_max_queue_size", "3", "kn_filtername", "set", "kn_filterparams", "name=seen&value=yes")
	r.OK("add_topic", "kn_to", "/empty/leaf")
	r.OK("route", "kn_from", "/a", "kn_to", "/b", "kn_subscription", `<filter><EQ name="keep" value="1"/></filter>`)
	r.OK("route", "kn_from", "/a", "kn_to", "/gone", "kn_id", "gone")
	r.OK("delete_route", "kn_from", "/a", "kn_id", "gone")
	u := r.Subscribe("/a", "kn_uri", "urn:\xff")
	r.Notify("/a", "x1", "kn_id", "x")
	checkpoint := u.Next().Get("kn_route_checkpoint")
	r.Notify("/a", "\xffy", "kn_id", "y", "keep", "1")
	r.Notify("/a", "x2", "kn_id", "x")
	r.Notify("/a", "z", "kn_id", "z")
	r.OK("delete_notify", "kn_to", "/a", "kn_id", "z")
	r.Stop()

	r = kntest.Start(t, options)
	u = r.Tunnel(u.Journal, "do_since_checkpoint", checkpoint)
	r.Retains("/a", "\xffy x2")
	r.Retains("/empty/kn_subtopics", "leaf")
	r.Notify("/a", "x2", "kn_id", "x")
	r.Notify("/a", "new", "keep", "1")
	r.Notify("/a", "newer")
	got := u.Drain()
	equal(t, values(got, "kn_payload"), "\xffy x2 z new newer")
	equal(t, got[4].Get("seen")+got[4].Get("kn_route_location"), "yesurn:\xff")
	r.Retains("/a", "x2 new newer")
	r.Retains("/b", "\xffy new")
	r.Retains("/gone", "")
	equal(t, strings.Contains(r.Log.String(), "ERROR"), false)
}

func TestOnlyTheChosenTopicsArePersistentAndABackupHasThem(t *testing.T) {
	h, s := startHost(t), newLasting()
	body := service(`persistent="/orders/**"`) + allowing(h.URL)
	r := startOn(t, s, body)
	h.down.Store(true)
	r.Subscribe("/orders/eu")
	r.OK("route", "kn_from", "/orders/eu", "kn_to", h.URL)
	r.Notify("/orders/eu", "order")
	r.Notify("/chat", "chatter")
	var backup bytes.Buffer
	must(t, store.Backup(&backup, s))
	r.Stop()

	restored := newLasting()
	must(t, store.Restore(restored, &backup))
	h.down.Store(false)
	r = startOn(t, restored, body)
	r.Retains("/orders/eu/kn_routes", h.URL)
	r.Retains("/orders/eu", "order")
	r.Retains("/chat", "")
	equal(t, h.next(t, r).Get("kn_payload"), "order")
	r.Clock.Advance(2 * time.Hour)
	equal(t, restored.keys(t, "knownow/event"), 0)
	r.OK("delete_topic", "kn_to", "/orders")
	equal(t, restored.keys(t, "knownow/"), 0)
}

func TestAVolatileRouterWritesNothing(t *testing.T) {
	s := newLasting()
	r := startOn(t, s, "")
	s.broken.Store(true)
	u := r.Subscribe("/a")
	r.Notify("/a", "1")
	u.Expect("1")
}

func TestAFailedCommitLeavesNothingHalfDone(t *testing.T) {
	s := newLasting()
	body := service(`persistent="/p/**"`)
	r := startOn(t, s, body)
	r.OK("route", "kn_from", "/p/a", "kn_to", "/p/b", "kn_id", "r")
	r.Notify("/p/a", "1", "kn_id", "x")
	r.Notify("/p/a", "2", "kn_id", "y")
	s.broken.Store(true)
	for _, command := range [][]string{
		{"notify", "kn_to", "/p/a", "kn_id", "x", "kn_payload", "3"},
		{"clear_topic", "kn_to", "/p/a"},
		{"set_topic_property", "kn_to", "/p/a", "kn_max_queue_size", "1"},
		{"route", "kn_from", "/p/a", "kn_to", "/p/c", "kn_id", "r"},
		{"delete_route", "kn_from", "/p/a", "kn_id", "r"},
		{"delete_topic", "kn_to", "/p"},
		{"add_journal", "kn_from", "/p/kn_journal"},
	} {
		r.Expect(500, "nothing was stored", command[0], command[1:]...)
	}
	s.broken.Store(false)
	r.Retains("/p/a", "1 2")
	r.Notify("/p/a", "3", "kn_id", "x") // the retry is no duplicate
	r.Tunnel("/p/kn_journal").Expect("")
	for range 2 {
		r.Retains("/p/a", "2 3")
		r.Retains("/p/b", "2 3")
		r.Retains("/p/a/kn_routes", "/p/b")
		r.Stop()
		r = startOn(t, s, body)
	}
}

func TestStoredEventsAreNotDroppedForRoom(t *testing.T) {
	r := start(t, `persistent="/p" retain="4KiB"`)
	large := strings.Repeat("x", 1200)
	r.Notify("/v", large)
	r.Notify("/p", large, "kn_id", "1")
	r.Notify("/p", large, "kn_id", "2")
	r.Expect(503, `"knownow" retain`, "notify", "kn_to", "/p", "kn_payload", large)
	r.Notify("/p", strings.ToUpper(large), "kn_id", "1")
	equal(t, values(r.Retained("/p"), "kn_id"), "2 1")
	r.Retains("/v", "")
}

func TestALiveChangeKeepsTheStateAndCanMakeItPersistent(t *testing.T) {
	s := newLasting()
	r := startOn(t, s, "")
	u := r.Subscribe("/a")
	r.OK("route", "kn_from", "/a", "kn_to", "/b")
	r.Notify("/a", "before")
	must(t, r.Reconfigure(t.Context(), kntest.Document(service(`persistent="/a" expiry="5"`))))
	r.Notify("/a", "after")
	u.Expect("before after")
	r.Clock.Advance(time.Minute)
	servetest.Await(t, "the sweep", func() bool { return s.keys(t, "knownow/event") == 1 })
	r.Stop()

	r = startOn(t, s, "")
	r.Retains("/a", "before")
	r.Retains("/a/kn_routes", "/b")
}

func TestATopicWhoseFilterIsGoneTakesNothing(t *testing.T) {
	s, body := newLasting(), service(`persistent="/a"`)
	r := startOn(t, s, body)
	r.OK("add_topic", "kn_to", "/a", "kn_filtername", "set", "kn_filterparams", "name=n&value=1")
	r.Stop()
	r = kntest.Start(t, kntest.Options{Body: body, Store: s.component()})
	says(t, r.Log.String(), "cannot restore", "knownow/topic/a")
	r.Expect(503, "did not start", "notify", "kn_to", "/a")
	r.OK("set_topic_property", "kn_to", "/a", "kn_filtername", "")
	r.Notify("/a", "1")
}

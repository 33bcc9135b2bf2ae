package knownow_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/certtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
)

func hangUp(t *testing.T, r *kntest.Router, u *kntest.Tunnel) {
	t.Helper()
	open := r.Metric("knownow_tunnels")
	must(t, u.Response.Body.Close())
	r.Await("knownow_tunnels", open-1)
}

func TestAJournalWaitsForItsClientAndThenGoesWithItsRoutes(t *testing.T) {
	r := start(t, "")
	u := r.Subscribe("/a")
	r.Clock.Advance(time.Hour)
	r.Notify("/a", "open")
	u.Expect("open")
	hangUp(t, r, u)
	r.Notify("/a", "away")
	r.Clock.Advance(59 * time.Second)
	u = r.Tunnel(u.Journal)
	equal(t, u.Next().Get("kn_payload"), "away")
	hangUp(t, r, u)
	r.Clock.Advance(time.Minute)
	r.Expect(404, "gone stale", "notify", "kn_to", u.Journal)
	equal(t, r.Metric("knownow_routes")+r.Metric("knownow_journals"), 0)
	equal(t, r.Metric("knownow_topics"), 2) // the root and /a
	r.Await("mailboxes", 0)
}

func TestAClientMayLengthenItsJournalsLifeUpToALimit(t *testing.T) {
	r := start(t, `maxReconnect="10m"`)
	u := r.Tunnel("/j/kn_journal")
	r.OK("set_topic_property", "kn_to", u.Journal, "kn_default_kn_expires", "infinity")
	hangUp(t, r, u)
	r.Clock.Advance(599 * time.Second)
	r.Notify(u.Journal, "still there")
	r.Clock.Advance(time.Second)
	r.Expect(404, "", "notify", "kn_to", u.Journal)
}

func TestASecondTunnelEndsTheFirstAndBothAreListed(t *testing.T) {
	r := start(t, "")
	first := r.Tunnel("/j/kn_journal", "kn_id", "t1")
	listing := r.Subscribe("/j/kn_journal/kn_routes", "do_max_n", "9")
	second := r.Tunnel("/j/kn_journal", "kn_id", "t2")
	equal(t, len(first.Next()), 0)
	second.Expect("")
	got := listing.Drain()
	equal(t, values(got, "kn_id")+"|"+values(got, "kn_payload"), "t1 t1 t2|javascript:  javascript:")
}

func TestATunnelIsToldWhatItHasLost(t *testing.T) {
	r := start(t, `queue="4KiB"`)
	u := r.Subscribe("/a")
	r.Notify("/a", "seen")
	checkpoint := u.Next().Get("kn_route_checkpoint")
	hangUp(t, r, u)
	for i := range 5 {
		r.Notify("/a", strings.Repeat("x", 1000), "n", strconv.Itoa(i))
	}
	u = r.Tunnel(u.Journal, "do_since_checkpoint", checkpoint)
	gap := u.Next()
	equal(t, gap.Get("kn_gap")+" "+gap.Get("kn_route_location"), "3 "+r.URL+u.Journal+"/kn_gap")
	says(t, gap.Get("kn_payload"), `4KiB (<service use="knownow" queue>)`)
	equal(t, values(u.Drain(), "n"), "3 4")
	equal(t, r.Tunnel(u.Journal, "do_since_checkpoint", "forgotten").Next().Get("kn_gap"), "-1")
}

func TestATunnelReplaysWhatMeetsAllItsLimits(t *testing.T) {
	r := start(t, "")
	const journal = "/j/kn_journal"
	u := r.Tunnel(journal)
	for _, payload := range []string{"1", "2", "3", "4"} {
		r.Notify(journal, payload)
		r.Clock.Advance(10 * time.Second)
	}
	r.Notify(journal, "fleeting", "kn_expires", "now")
	first := u.Next().Get("kn_route_checkpoint")
	r.Tunnel(journal, "do_max_n", "2").Expect("3 4")
	r.Tunnel(journal, "do_max_age", "15").Expect("4")
	r.Tunnel(journal, "do_max_n", "0").Expect("")
	r.Tunnel(journal, "do_max_n", "99", "do_since_checkpoint", first).Expect("2 3 4")
}

func TestReplayMeetsLiveEventsWithNoHoleAndNoRepeat(t *testing.T) {
	const total = 3000
	r := start(t, "")
	r.OK("add_topic", "kn_to", "/a")
	paced, done := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < total && err == nil; i++ {
			if err = publish(t, r, "", event("/a", strconv.Itoa(i))); i%(total/6) == 0 {
				paced <- struct{}{}
			}
		}
		close(paced)
		done <- err
	}()
	var tunnels []*kntest.Tunnel
	for range paced {
		tunnels = append(tunnels, r.Subscribe("/a", "do_max_age", "infinity"))
	}
	must(t, <-done)
	for _, u := range tunnels {
		got := u.Drain()
		equal(t, len(got), total)
		for i, e := range got {
			equal(t, e.Get("kn_payload"), strconv.Itoa(i))
		}
	}
}

func TestAStalledTunnelHoldsUpNobody(t *testing.T) {
	const total = 400
	r := start(t, `queue="1MiB"`)
	stalled, reading := r.Subscribe("/a"), r.Subscribe("/a")
	for i := range total {
		e := event("/a", strings.Repeat("x", 64<<10))
		must(t, publish(t, r, "", e.With("n", core.IntValue(int64(i)))))
		equal(t, reading.Next().Get("n"), fmt.Sprint(i))
	}
	received, lost := 0, 0
	for _, e := range stalled.Drain() {
		if gap, err := strconv.Atoi(e.Get("kn_gap")); err == nil {
			lost += gap
		} else {
			received++
		}
	}
	equal(t, lost > 0, true)
	equal(t, received+lost, total)
}

func TestATunnelWorksOverTLS(t *testing.T) {
	authority := certtest.Authority(t, "test")
	server := authority.Issue(t, "router")
	r := kntest.Start(t, kntest.Options{
		Body: `<listen address="127.0.0.1:0" cert="cert.pem"/>`, Folder: folder(t, map[string]string{"cert.pem": server.Cert + server.Key}),
	})
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(), ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	secure := core.FindAll[*httpapi.Listener](r.Broker())[1].URL() + "/kn"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, secure+"?kn_response_format=simple&kn_expires=%2B5&kn_from="+secure+"/j/kn_journal", nil)
	must(t, err)
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	r.Notify("/j/kn_journal", "secure")
	lines := bufio.NewScanner(response.Body)
	for lines.Text() != "secure" {
		equal(t, lines.Scan(), true)
	}
	r.Clock.Advance(5 * time.Second)
	equal(t, lines.Scan(), false)
	must(t, lines.Err())
}

package peers_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/peers"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

// keepDurably gives a site a named subscription that outlasts a restart.
func (s *site) keepDurably(topic string) {
	body := "<subscribe>" + on(topic) + "<notification><pull/></notification></subscribe>"
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPut, "http://"+*s.address.Load()+"/v1/subscriptions/kept", strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	ct.Must(s.t, err)
	defer response.Body.Close()
	ct.Equal(s.t, response.StatusCode/100, 2)
}

// kept returns the ids in that subscription's mailbox.
func (s *site) kept() (ids []string) {
	boxes, _ := core.Find[*mailbox.Registry](s.Broker())
	reader, err := boxes.Box("subscription/kept").Read(core.Cursor{})
	ct.Must(s.t, err)
	defer reader.Close()
	for {
		items, err := reader.Take(s.t.Context(), 1000)
		if ct.Must(s.t, err); len(items) == 0 {
			return ids
		}
		for _, item := range items {
			if item.Gap != 0 {
				ids = append(ids, item.Reason)
			} else {
				ids = append(ids, item.Events[0].ID)
			}
		}
	}
}

func TestAnyNodeOfAChainRestartsMidStreamAndNothingIsLostOrRepeated(t *testing.T) {
	t.Parallel()
	a, b, c := newSite(t, onDisk), newSite(t, onDisk), newSite(t, onDisk)
	a.dial(b)
	c.dial(b)
	c.keepDurably("/t")
	a.ready(2, 1)
	var want []string
	stream := func() {
		events := make([]*core.Event, 500)
		for i := range events {
			want = append(want, strconv.Itoa(len(want)))
			events[i] = &core.Event{Topic: "/t", ID: want[len(want)-1]}
		}
		a.send(events...)
		a.publish("/unwanted:x")
	}
	for _, s := range []*site{c, b, a, c} {
		before := c.metric("peers_received_total")
		stream()
		servetest.Await(t, "the stream to begin", func() bool { return c.metric("peers_received_total") > before })
		if s.stop(); s != a {
			stream()
			ct.Equal(t, a.metric("peers_waiting") >= 500, true)
		}
		s.start()
		stream()
	}
	a.await("peers_waiting", 0)
	ct.Equal(t, strings.Join(c.kept(), " "), strings.Join(want, " "))
}

func TestEventsWaitForAPeerThatIsDownAcrossTheSourcesOwnRestart(t *testing.T) {
	t.Parallel()
	a, b := newSite(t, onDisk), newSite(t, onDisk)
	b.dial(a)
	b.keepDurably("/t")
	a.ready(1, 1)
	b.stop()
	a.publish("/t:1")
	a.stop()
	a.start()
	a.publish("/t:2")
	ct.Equal(t, a.metric("peers_waiting"), 2)
	b.start()
	a.await("peers_waiting", 0)
	ct.Equal(t, fmt.Sprint(b.kept()), "[1 2]")
}

// failing makes the commit of an event fail once.
type failing struct {
	id     string
	failed atomic.Bool
}

func (f *failing) Observe(tx *core.Tx, e *core.Event) {
	if e.ID == f.id && !f.failed.Swap(true) {
		tx.Prepare(func() error { return errors.New("the disk hiccuped") })
	}
}

func TestAnEventWhoseCommitFailsAtThePeerComesAgain(t *testing.T) {
	t.Parallel()
	fault := &failing{id: "2"}
	a := newSite(t)
	b := newSite(t, having(`<services><service use="fault"/></services>`, core.Service{Name: "fault", New: func(*core.Setup) (any, error) { return fault, nil }}))
	b.keepDurably("/t")
	a.dial(b)
	a.ready(1, 1)
	a.publish("/t:1", "/t:2")
	b.awaitLog("could not be stored")
	a.publish("/t:3")
	a.await("peers_waiting", 0)
	ct.Equal(t, fmt.Sprint(b.kept()), "[1 2 3]")
}

func TestASilentLinkIsGivenUpAndEventsGoRound(t *testing.T) {
	t.Parallel()
	impatient := func(s *site) { s.service = `timeout="400ms"` }
	a, b, c := newSite(t, impatient), newSite(t, impatient), newSite(t)
	inbox := b.subscribe(on("/t"))
	direct := a.dial(b)
	a.ready(1, 1)
	direct.deaf.Store(true)
	a.publish("/t:1", "/t:2")
	c.dial(a)
	c.dial(b)
	expect(t, inbox, "1 2")
	a.await("peer_link_up", 0)
}

func TestWhatOverflowsWhileAPeerIsAwayLeavesAGapNotice(t *testing.T) {
	t.Parallel()
	a, b := newSite(t, func(s *site) { s.service = `name="north" maxBytes="25KiB"` }), newSite(t)
	inbox := b.subscribe(on("/t"))
	link := a.dial(b)
	a.ready(1, 1)
	link.set(true)
	a.await("peers_reachable", 0)
	for i := range 5 {
		a.send(&core.Event{Topic: "/t", ID: strconv.Itoa(i), Body: make([]byte, 10<<10)})
	}
	servetest.Await(t, "the mailbox to be trimmed", func() bool { return a.metric("peers_waiting") == 2 })
	link.set(false)
	expectGap(t, inbox, `the peer "north `, "dropped 3")
	expect(t, inbox, "3 4")
	ct.Equal(t, a.metric("peers_dropped_total"), 3)
}

func TestOnlyASubscriptionMadeDuringAnOutageIsToldOfIt(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	old := b.subscribe(on("/old"))
	link := a.dial(b)
	a.ready(1, 1)
	link.set(true)
	a.await("peers_reachable", 0)
	young := b.subscribe(on("/young"))
	a.publish("/young:missed", "/old:waited")
	link.set(false)
	a.ready(1, 2)
	a.publish("/young:next")
	expectGap(t, young, "out of reach when this subscription began")
	expect(t, young, "next")
	expect(t, old, "waited")
}

func TestAPeerThatWasForgottenIsToldSoWhenItIsBack(t *testing.T) {
	t.Parallel()
	a, b := newSite(t, func(s *site) { s.service = `forget="300ms"` }), newSite(t)
	atA, atB := a.subscribe(on("/a")), b.subscribe(on("/b"))
	link := a.dial(b)
	a.ready(1, 1)
	a.publish("/b:before")
	expect(t, atB, "before")
	link.set(true)
	a.publish("/b:lost")
	a.await("peers_known", 0)
	expectGap(t, atA, "is forgotten")
	a.await("subscriptions", 1)
	link.set(false)
	expectGap(t, atB, "had forgotten this service")
	a.publish("/b:after")
	expect(t, atB, "after")
}

func TestAnEventThatAPeerRefusesLeavesAGapNoticeAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t, having(`<limits event="1KiB"/>`))
	concerned, other := b.subscribe(on("/t")), b.subscribe(on("/u"))
	a.dial(b)
	a.ready(1, 2)
	a.send(&core.Event{Topic: "/t", Body: make([]byte, 2<<10)})
	a.publish("/t:next", "/u:first")
	expectGap(t, concerned, "refused here (too-large)")
	expect(t, concerned, "next")
	expect(t, other, "first")
	ct.Equal(t, b.metric("peers_refused_total"), 1)
}

func TestAnEventThatARateLimitRefusesComesLater(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t, having(`<inputFilters><filter use="ratelimit" rate="1" per="50ms"/></inputFilters>`, ratelimit.RateLimit))
	inbox := b.subscribe(on("/t"))
	a.dial(b)
	a.ready(1, 1)
	a.send(ct.Events(t, `{"@id":"1","@topic":"/t"} {"@id":"2","@topic":"/t"} {"@id":"3","@topic":"/t"}`)...)
	expect(t, inbox, "1 2 3")
}

func TestTheFeedIsRenewedWhenItIsClosedByHand(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	inbox := b.subscribe(on("/t"))
	a.dial(b)
	a.ready(1, 1)
	a.Broker().Subscription("peers/out").Close()
	expectGap(t, inbox, "peers/out had ended")
	a.publish("/t:next")
	expect(t, inbox, "next")
}

func TestAClientCannotKeepEventsFromPeersByTakingTheFeedsName(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	source := core.Source{Name: "peers/out", Root: core.NewElement("subscription").Add(core.NewElement("filter"))}
	squatter, err := a.Broker().Session(core.Client{}).Subscribe(t.Context(), source)
	ct.Must(t, err)
	inbox := b.subscribe(on("/t"))
	b.dial(a)
	a.ready(1, 1)
	a.publish("/t:1")
	expect(t, inbox, "1")
	ct.Equal(t, squatter.Err() != nil, true)
}

func TestChangingTheServiceUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	inbox := b.subscribe(on("/t"))
	a.dial(b)
	a.ready(1, 1)
	var reloading atomic.Bool
	reloading.Store(true)
	go func() {
		defer reloading.Store(false)
		for i, s := range []*site{a, b, a, b, a} {
			s.service = fmt.Sprintf(`name="take-%d"`, i)
			if err := s.Reload(t.Context(), ct.File, s.document()); err != nil {
				t.Error(err)
			}
		}
	}()
	var ids []string
	for i := 0; reloading.Load() && i < 5000; i++ {
		ids = append(ids, strconv.Itoa(i))
		a.publish("/t:" + ids[i])
	}
	servetest.Await(t, "the reloads", func() bool { return !reloading.Load() })
	a.publish("/t:last")
	expect(t, inbox, strings.Join(ids, " ")+" last")
}

// pacedClock reports each pause that is asked of it.
type pacedClock struct {
	*coretest.Clock
	pauses chan time.Duration
}

func (c pacedClock) AfterFunc(d time.Duration, f func()) func() {
	stop := c.Clock.AfterFunc(d, f)
	c.pauses <- d
	return stop
}

func TestALinkBacksOffButTriesEveryTwoSeconds(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	defer listener.Close()
	clock := pacedClock{coretest.NewClock(time.Unix(0, 0)), make(chan time.Duration, 100)}
	plan := servetest.Plan().With(store.Memory).Configure(peers.Peer, "url", listener.Addr().String())
	broker, err := core.Start(t.Context(), plan, core.Options{Clock: clock, Logger: discard})
	ct.Must(t, err)
	defer broker.Close(t.Context())
	for attempt := range 10 {
		conn, err := listener.Accept()
		ct.Must(t, err)
		conn.Close()
		pause := <-clock.pauses
		if pause > 2*time.Second || attempt == 0 && pause > 50*time.Millisecond || attempt > 6 && pause < time.Second {
			t.Fatalf("the pause after attempt %d is %s", attempt, pause)
		}
		clock.Advance(pause)
	}
}

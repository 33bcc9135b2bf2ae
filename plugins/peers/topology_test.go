package peers_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestAChainCarriesEventsBothWaysThroughANodeWithNoInterest(t *testing.T) {
	t.Parallel()
	a, b, c := newSite(t), newSite(t), newSite(t)
	atA := a.subscribe(on("/west"))
	a.dial(b)
	b.dial(c)
	atC := c.subscribe(`<filter><GT name="price" value="100"/></filter>`)
	a.ready(2, 1)
	c.ready(2, 1)

	const exact = `{"@id":"dear","@topic":"/east","@publisher":"me","@time":"2026-01-05T09:30:00.123456789Z","price":9007199254740993,"note":" é\n","list":[1,{"a":null}]}`
	a.send(ct.Events(t, `{"@id":"cheap","price":100}`+exact)...)
	c.publish("/west:back")
	ct.Equal(t, linktest.NextEvent(t, atC).Identical(ct.Events(t, exact)[0]), true)
	expect(t, atA, "back")
	ct.Equal(t, b.metric("events_total"), 0)
	b.await("peers_relayed_total", 2)
}

func TestNoEchoInATriangleOrARing(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 6} {
		var ring []*site
		var inboxes []*core.Subscription
		for i := range size {
			ring = append(ring, newSite(t))
			inboxes = append(inboxes, ring[i].subscribe(servetest.All))
		}
		for i, s := range ring {
			s.dial(ring[(i+1)%size])
		}
		for _, s := range ring {
			s.await("peers_links", 2)
			s.ready(size-1, size-1)
		}
		for round := range 2 { // a copy from the first would show in the second
			for i, s := range ring {
				id := fmt.Sprint(round, "-", i)
				s.publish("/t:" + id)
				for _, inbox := range inboxes {
					expect(t, inbox, id)
				}
			}
		}
		for _, s := range ring {
			s.await("peers_waiting", 0)
			ct.Equal(t, s.metric("events_total"), 2*size)
		}
	}
}

func TestAnEventForSeveralPeersPassesALinkOnce(t *testing.T) {
	t.Parallel()
	source, hub, left, right := newSite(t), newSite(t), newSite(t), newSite(t)
	var inboxes []*core.Subscription
	for _, s := range []*site{hub, left, right} {
		inboxes = append(inboxes, s.subscribe(on("/t")))
	}
	for _, s := range []*site{source, left, right} {
		s.dial(hub)
	}
	source.ready(3, 3)
	// An overloaded machine may make the source send again, so one clean crossing of many is asked for.
	servetest.Await(t, "an event to cross once", func() bool {
		before := source.metric("peer_link_sent_total")
		source.publish("/t:e")
		for _, inbox := range inboxes {
			expect(t, inbox, "e")
		}
		source.await("peers_waiting", 0)
		return source.metric("peer_link_sent_total") == before+1
	})
}

func TestNothingFlowsTowardsAPeerWithNoInterest(t *testing.T) {
	t.Parallel()
	a, keen, idle := newSite(t), newSite(t), newSite(t)
	toKeen, toIdle := a.dial(keen), a.dial(idle)
	keen.dial(idle)
	idle.subscribe(on("/other"))
	first, second := keen.subscribe(on("/t/*")), keen.subscribe(on("/t/*"))
	a.await("peers_links", 2)
	a.ready(2, 2)
	const size = 1 << 20
	large := func(id string) *core.Event { return &core.Event{ID: id, Topic: "/t/x", Body: make([]byte, size)} }

	first.Close()
	a.send(large("wanted"))
	expect(t, second, "wanted")
	a.await("peers_waiting", 0)
	second.Close()
	a.await("peers_filters", 1)
	before := toKeen.carried.Load()
	a.send(large("unwanted"))

	last := keen.subscribe(on("/last"))
	a.await("peers_filters", 2)
	a.publish("/last:last")
	expect(t, last, "last")
	if before < size || toKeen.carried.Load()-before > size/10 || toIdle.carried.Load() > size/10 {
		t.Errorf("the links carried %d bytes, then %d, and %d", before, toKeen.carried.Load()-before, toIdle.carried.Load())
	}
	ct.Equal(t, idle.metric("events_total")+idle.metric("peers_relayed_total"), 0)
}

func TestTooManyFiltersBecomeAWishForEverything(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	var many strings.Builder
	for i := range 4097 {
		many.WriteString(on("/n/" + strconv.Itoa(i)))
	}
	inbox := b.subscribe("<subscription>" + many.String() + "</subscription>")
	a.dial(b)
	a.ready(1, 1)
	b.awaitLog("more than 4096 different filters")
	a.publish("/n/none:no", "/n/4096:yes")
	expect(t, inbox, "yes")
}

func TestPeersGetOnlyTheFiltersTopicsAndWhatOutputFiltersLeave(t *testing.T) {
	t.Parallel()
	a := newSite(t, func(s *site) { s.filter = `topic="/public/**"` },
		having(`<outputFilters><filter use="`+attributes.RemoveOutput.Name+`" name="secret"/></outputFilters>`))
	b := newSite(t)
	inbox := b.subscribe(servetest.All)
	a.dial(b)
	a.ready(1, 1)
	a.send(ct.Events(t, `{"@topic":"/private"} {"@id":"shown","@topic":"/public/a","secret":1,"open":2}`)...)
	e := linktest.NextEvent(t, inbox)
	ct.Equal(t, fmt.Sprint(e.ID, e.Has("secret"), e.Has("open")), fmt.Sprint("shown", false, true))
}

// answering injects an event on one topic for each on another, as a rule does.
type answering struct{ heard, says string }

func (a answering) Observe(tx *core.Tx, e *core.Event) {
	if e.Topic == a.heard {
		_ = tx.Inject(e, &core.Event{Topic: a.says})
	}
}

func answers(heard, says string) func(*site) {
	return having(`<services><service use="answer"/></services>`, core.Service{Name: "answer", New: func(*core.Setup) (any, error) { return answering{heard, says}, nil }})
}

func TestRulesThatAnswerEachOtherAcrossPeersStopAtTheLimitOfHops(t *testing.T) {
	t.Parallel()
	a, b := newSite(t, answers("/pong", "/ping"), having(`<limits hops="4"/>`)), newSite(t, answers("/ping", "/pong"), having(`<limits hops="4"/>`))
	a.subscribe(on("/pong"))
	b.subscribe(on("/ping"))
	a.dial(b)
	a.ready(1, 1)
	b.ready(1, 1)
	a.publish("/ping:first")
	b.awaitLog("the number of hops")
	ct.Equal(t, fmt.Sprint(a.metric("events_total"), b.metric("events_total")), "5 5")
}

// TestEachEventComesOnceAndInOrderInAnyTopology cuts and mends links while all nodes publish.
func TestEachEventComesOnceAndInOrderInAnyTopology(t *testing.T) {
	t.Parallel()
	seeds := uint64(12)
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 6))
			size, topics := 2+random.IntN(6), []string{"/a", "/b", "/c"}
			sites, inboxes, wanted := make([]*site, size), make([]*core.Subscription, size), make([]string, size)
			var cables []*cable
			for i := range sites {
				sites[i], wanted[i] = newSite(t), append(topics, "/nothing")[random.IntN(4)]
				if inboxes[i] = sites[i].subscribe(on(wanted[i])); i > 0 {
					cables = append(cables, sites[i].dial(sites[random.IntN(i)]))
				}
			}
			for range random.IntN(size + 1) {
				if i, j := random.IntN(size), random.IntN(size); i != j {
					cables = append(cables, sites[i].dial(sites[j]))
				}
			}
			for _, s := range sites {
				s.ready(size-1, size-1)
			}

			published := map[[2]string][]string{} // ids by topic and publisher
			for i := range 400 {
				if random.IntN(12) == 0 {
					cables[random.IntN(len(cables))].set(random.IntN(3) == 0)
					<-time.After(time.Duration(random.IntN(4000)) * time.Microsecond) // only varies the interleaving
				}
				from, e := random.IntN(size), &core.Event{ID: strconv.Itoa(i), Topic: topics[random.IntN(3)]}
				e.Publisher = strconv.Itoa(from)
				key := [2]string{e.Topic, e.Publisher}
				published[key] = append(published[key], e.ID)
				sites[from].send(e)
			}
			for _, c := range cables {
				c.set(false)
			}
			for _, s := range sites {
				s.await("peers_waiting", 0)
			}

			for i, s := range sites {
				got, foreign := map[string][]string{}, 0
				for _, e := range ct.Received(t, inboxes[i]) {
					if got[e.Publisher] = append(got[e.Publisher], e.ID); e.Publisher != strconv.Itoa(i) {
						foreign++
					}
				}
				for from := range size {
					name := strconv.Itoa(from)
					ct.Equal(t, fmt.Sprint(got[name]), fmt.Sprint(published[[2]string{wanted[i], name}]))
				}
				ct.Equal(t, s.metric("peers_received_total"), foreign)
			}
		})
	}
}

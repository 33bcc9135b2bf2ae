package intebroker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// hold publishes in the background, and returns once that publish waits.
func (s *site) hold(ctx context.Context, client *espalier.Client, words string) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := client.Publish(ctx, events(words)...)
		outcome <- err
	}()
	servetest.Await(s.t, "the publish to wait", func() bool { return s.status().Held == 1 })
	return outcome
}

func TestPausedPublishersWaitWhileAllElseGoesOn(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("q", "x")
	s.publish("a:x")
	s.answers(200, "POST /v1/intebroker/pause", "waits up to 1m0s")
	client := s.dial()
	consumer, err := client.Queue("q").Consume(s.ctx)
	must(t, err)
	outcome := s.hold(s.ctx, client, "b:x c:y")
	equal(t, s.metric("publishers_paused")+s.metric("publishes_held"), 2)

	n, err := consumer.Next(s.ctx)
	must(t, err)
	consumer.Ack(n.Cursor)
	must(t, consumer.Close())
	s.subscribe("q", "y")
	equal(t, s.status().Queued, 0)

	must(t, s.Resume(s.ctx))
	must(t, <-outcome)
	s.answers(200, "GET /v1/queues/q/events", `"@id":"b"`, `"@id":"c"`)
}

func TestAPauseRefusesWhatHasWaitedTooLongAndWhatCameBehindIt(t *testing.T) {
	s := serve(t, inMemory+`<pack use="intebroker" pauseWait="10s"/>`)
	s.ask(200, "POST /v1/intebroker/pause", "")
	client := s.dial()
	outcome := s.hold(s.ctx, client, "a>q")
	must(t, client.Submit(s.ctx, events("b>q")...))
	s.clock.Advance(10 * time.Second)
	refused(t, <-outcome, core.CodeUnavailable, "has waited 10s", "try again")
	_, err := client.Flush(s.ctx)
	refused(t, err, core.CodeUnavailable, "paused")

	must(t, s.Pause(s.ctx, 0))
	_, header := s.ask(503, "POST /v1/events", `{"@recipient":"q"}`)
	equal(t, header.Get("Retry-After"), "1")
	must(t, s.Resume(s.ctx))
	_, err = client.Publish(s.ctx, events("c>q")...)
	must(t, err)
	s.holds("q", "c")
}

func TestAPublisherThatGivesUpDuringAPausePublishesNothing(t *testing.T) {
	s := serve(t, inMemory)
	must(t, s.Pause(s.ctx, time.Hour))
	ctx, giveUp := context.WithCancel(s.ctx)
	embedded := espalier.Attach(s.broker())
	defer embedded.Close()
	outcome := s.hold(ctx, embedded, "a>q")
	giveUp()
	refused(t, <-outcome, core.CodeUnavailable, "nothing was published")
	must(t, s.Resume(s.ctx))
	s.holds("q", "no such mailbox")
}

func TestWhatWaitsInAPauseIsBounded(t *testing.T) {
	s := serve(t, inMemory)
	must(t, s.Pause(s.ctx, time.Hour))
	ctx, giveUp := context.WithCancel(s.ctx)
	body := make([]byte, 1<<20)
	publish := func() error {
		large := make([]*core.Event, 130)
		for i := range large {
			large[i] = &core.Event{Body: body}
		}
		_, err := s.Session(core.Client{}).Publish(ctx, large...)
		return err
	}
	outcome := make(chan error)
	go func() { outcome <- publish() }()
	servetest.Await(t, "the first to wait", func() bool { return s.status().Held == 1 })
	refused(t, publish(), core.CodeUnavailable, "too many publishes wait")
	giveUp()
	refused(t, <-outcome, core.CodeUnavailable, "gave up")
}

func TestShutdownAnswersAndThenReleasesWhoeverWaits(t *testing.T) {
	s := serve(t, inMemory)
	must(t, s.Pause(s.ctx, time.Hour))
	outcome := s.hold(s.ctx, s.dial(), "a")
	must(t, s.Shutdown(s.ctx))
	refused(t, <-outcome, core.CodeClosed, "shutting down")

	s = serve(t, inMemory)
	s.answers(200, "POST /v1/intebroker/shutdown", "shutting down")
	<-s.Closing()
}

func TestNamedPublishersAreCountedAndKnownWhileConnected(t *testing.T) {
	s := serve(t, inMemory+`<pack use="intebroker" format="text"/>`)
	client := s.dial()
	_, err := client.Publish(s.ctx, &core.Event{Publisher: "PUB1"}, &core.Event{}, &core.Event{Publisher: "PUB1", Body: []byte(strings.Repeat("x", 1000))})
	must(t, err)
	_, err = client.Publish(s.ctx, &core.Event{Publisher: "REFUSED", Body: []byte{0}})
	refused(t, err, core.CodeRejected)
	s.ask(200, "POST /v1/events", `{"@publisher":"CURL"}`)
	servetest.Await(t, "the request to end", func() bool { return s.status().Publishers == 1 })

	list, err := s.Publishers(s.ctx)
	must(t, err)
	equal(t, len(list), 2)
	curl, pub := list[0], list[1]
	equal(t, fmt.Sprint(curl.Name, curl.Published, curl.Connected, curl.Address), "CURL1 false")
	says(t, fmt.Sprint(pub.Name, pub.Published, pub.Connected, pub.Address), "PUB12 true127.0.0.1:")
	status := s.status()
	equal(t, status.Published, 4)
	equal(t, pub.Last.Equal(s.clock.Now()) && pub.Bytes > 1000 && status.PublishedBytes > pub.Bytes+curl.Bytes, true)

	must(t, client.Close())
	servetest.Await(t, "the publisher to be gone", func() bool { return s.metric("publishers_connected") == 0 })
}

func TestTheListOfPublishersIsBounded(t *testing.T) {
	s := serve(t, inMemory)
	for i := range 12_000 {
		s.clock.Advance(time.Millisecond)
		s.Publish(t, &core.Event{Publisher: fmt.Sprint("p", i, strings.Repeat("x", 300*(i/11_999)))}, &core.Event{Publisher: "busy"})
	}
	list, err := s.Publishers(s.ctx)
	must(t, err)
	equal(t, len(list) <= 10_000 && list[0].Name == "busy" && list[0].Published == 12_000, true)
	for _, p := range list {
		equal(t, len(p.Name) < 260, true)
	}
	equal(t, strings.Count(s.log.String(), "too many named publishers"), 1)
}

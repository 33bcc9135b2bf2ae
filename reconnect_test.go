package espalier_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

func expectReconnection(t *testing.T, s *espalier.Subscription) {
	t.Helper()
	if n := must(s.Next(servetest.Context(t)))(t); n.Gap != core.UnknownCount || n.Reason != "reconnected" || n.Subscription != s.ID() {
		t.Fatalf("want a gap notice, got %+v", n)
	}
}

func TestARestartDeliversWhatWasLeftThenAGapThenNewEvents(t *testing.T) {
	const total = 500 // more than the credit covers
	first := servetest.Start(t, servetest.Plan(), "drain", "1m")
	second := servetest.Start(t, core.Select(content.Dispatcher, filter.Filter, push.Push))
	relay := newRelay(t, first.Address)
	client := dial(t, espalier.Dialer{}, relay.URL)
	s, unrenewable := subscribe(t, client, servetest.All), subscribe(t, client, "<topic>/a</topic>")
	for i := range total {
		first.Publish(t, numbered(i, 10_000))
	}
	relay.point(second.Address)
	closed := make(chan error)
	go func() { closed <- first.Close(context.Background()) }()
	<-first.Closing()
	expectNumbers(t, s, 0, total)
	expectCode(t, <-closed, "")
	expectReconnection(t, s)
	must(client.Publish(servetest.Context(t), numbered(total, 0)))(t)
	expectNumbers(t, s, total, total+1)
	_, err := unrenewable.Next(servetest.Context(t))
	expectCode(t, err, core.CodeUnknownTag)
}

func TestCreditSurvivesReconnectionsWhileNothingIsRead(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	relay := newRelay(t, service.Address)
	client := dial(t, espalier.Dialer{}, relay.URL)
	s, witness := subscribe(t, client, servetest.All), subscribe(t, client, servetest.All)
	service.Publish(t, numbered(0, 1500_000)) // overdraws the credit
	expectNumbers(t, witness, 0, 1)
	must(client.Publish(servetest.Context(t)))(t)
	servetest.Await(t, "an empty outbox", func() bool { n, _ := service.Subscription(s.ID()).Backlog(); return n == 0 })
	must(client.Publish(servetest.Context(t)))(t)
	for range 3 {
		relay.cut()
		expectReconnection(t, witness)
	}
	for i := 1; i < 5; i++ {
		service.Publish(t, numbered(i, 700_000))
	}
	expectNumbers(t, witness, 1, 5)
	expectNumbers(t, s, 0, 1)
	expectReconnection(t, s) // one for the three
	expectNumbers(t, s, 1, 5)
}

func TestANamedSubscriptionWaitsForItsLostConnectionToLetGo(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	relay := newRelay(t, service.Address)
	client := dial(t, espalier.Dialer{}, relay.URL)
	named, witness := subscribe(t, client, `<subscribe name="mine"><filter/></subscribe>`), subscribe(t, client, servetest.All)
	letGo := relay.cutClients()
	expectReconnection(t, witness) // so the name has been refused once
	letGo()
	expectReconnection(t, named)
	service.Publish(t, numbered(0, 0))
	expectNumbers(t, named, 0, 1)
}

func TestAPublishUnderWayFailsAndIsNotSentAgain(t *testing.T) {
	service := servetest.Start(t, smallOutboxes())
	blocker := espalier.Attach(service.Broker)
	defer blocker.Close()
	s := subscribe(t, blocker, `<subscribe name="s"><filter/><notification><push overflow="block"/></notification></subscribe>`)
	relay := newRelay(t, service.Address)
	ctx, client := servetest.Context(t), dial(t, espalier.Dialer{}, relay.URL)
	expectCode(t, client.Submit(ctx, numbered(0, 100_000), numbered(-1, 0)), "")
	servetest.Await(t, "the first event", func() bool { n, _ := service.Subscription("s").Backlog(); return n == 1 })
	witness := subscribe(t, dial(t, espalier.Dialer{}, relay.URL), "<topic>/none</topic>")
	relay.cut()
	if _, err := client.Flush(ctx); core.CodeOf(err) != core.CodeUnavailable || !strings.Contains(err.Error(), "may or may not") {
		t.Fatalf("got %v", err)
	}
	expectReconnection(t, witness)
	expectCode(t, client.Submit(ctx, numbered(1, 0)), "")
	expectNumbers(t, s, 0, 1)
	if n := must(s.Next(ctx))(t); !n.Events[0].Get("n").Equal(core.IntValue(1)) { // the rest of the old publish may have got through
		expectNumbers(t, s, 1, 2)
	}
}

func TestCallsWaitForTheConnectionWithPatience(t *testing.T) {
	service, clock := servetest.Start(t, servetest.Plan()), coretest.NewClock(time.Unix(0, 0))
	relay := newRelay(t, service.Address)
	ctx, client := servetest.Context(t), dial(t, espalier.Dialer{Clock: clock, Patience: time.Minute}, relay.URL)
	publish := func() <-chan error {
		done := make(chan error, 1)
		go func() { _, err := client.Publish(ctx, numbered(0, 0)); done <- err }()
		clock.AwaitAlarms(t, 2)
		return done
	}
	relay.point("")
	relay.cut()
	clock.AwaitAlarms(t, 1)
	done := publish()
	clock.Advance(time.Minute)
	if err := <-done; core.CodeOf(err) != core.CodeUnavailable || !strings.Contains(err.Error(), "gave up after 1m") {
		t.Fatalf("got %v", err)
	}
	done = publish()
	relay.point(service.Address)
	clock.Advance(2 * time.Second)
	expectCode(t, <-done, "")
}

func TestDialSaysWhyItFails(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	down := newRelay(t, "")
	service := servetest.Start(t, servetest.Plan())
	for _, c := range []struct {
		url, want string
		header    http.Header
	}{
		{url: "ftp://user:secret@127.0.0.1", want: "must be like http://"},
		{url: strings.Replace(down.URL, "//", "//user:secret@", 1), want: "cannot connect to " + down.URL},
		{url: other.URL, want: "404 Not Found"},
		{url: service.URL, header: http.Header{"host": {"elsewhere.example"}}, want: "<allow host>"},
	} {
		_, err := espalier.Dialer{Header: c.header}.Dial(t.Context(), c.url)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: want %q, got %v", c.url, c.want, err)
		}
	}
}

func TestDialThroughATLSProxyUntilItDenies(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	var revoked atomic.Bool
	forward := http.StripPrefix("/events", httputil.NewSingleHostReverseProxy(must(url.Parse(service.URL))(t)))
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" || revoked.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	relay := newRelay(t, proxy.Listener.Addr().String())
	trust := &tls.Config{RootCAs: proxy.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	ctx, client := servetest.Context(t), dial(t, espalier.Dialer{TLS: trust}, strings.Replace(relay.URL, "http://", "https://user:secret@", 1)+"/events/")
	s := subscribe(t, client, servetest.All)
	must(client.Publish(ctx, numbered(0, 0)))(t)
	expectNumbers(t, s, 0, 1)
	revoked.Store(true)
	relay.cut()
	_, readErr := s.Next(ctx)
	_, publishErr := client.Publish(ctx, numbered(1, 0))
	if core.CodeOf(readErr) != core.CodeUnauthenticated || !errors.Is(publishErr, readErr) {
		t.Errorf("got %v and %v", readErr, publishErr)
	}
}

func TestARequestOverTheLimitIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	plan := servetest.Plan()
	plan.Limits.Request = 10_000
	ctx, client := servetest.Context(t), dial(t, espalier.Dialer{}, servetest.Start(t, plan).URL)
	s, long := subscribe(t, client, servetest.All), strings.Repeat(" ", 20_000)
	_, publishErr := client.Publish(ctx, numbered(7, 500_000))
	_, subscribeErr := client.Subscribe(ctx, servetest.All+long)
	_, sendErr := client.Send(ctx, "<echo/>"+long)
	for _, err := range []error{publishErr, subscribeErr, sendErr} {
		if core.CodeOf(err) != core.CodeTooLarge || !strings.Contains(err.Error(), "<limits request>") {
			t.Errorf("got %v", err)
		}
	}
	must(client.Publish(ctx, numbered(0, 0)))(t)
	expectNumbers(t, s, 0, 1)
}

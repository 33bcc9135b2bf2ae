package standard_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// served is a service on loopback, and the ways to change it.
type served struct {
	*config.Running
	t   *testing.T
	ctx context.Context
	url string
}

func serve(t *testing.T, document string) *served {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	running, err := config.Start(ctx, ct.File, []byte(document), builtIn(t), config.Options{Logger: slog.New(slog.DiscardHandler)})
	ct.Must(t, err)
	t.Cleanup(func() { ct.Must(t, running.Broker().Close(context.Background())) })
	listener, _ := core.Find[*httpapi.Listener](running.Broker())
	return &served{running, t, ctx, "http://" + listener.Addr().String()}
}

func (s *served) dial() *espalier.Client {
	client, err := espalier.Dial(s.ctx, s.url)
	ct.Must(s.t, err)
	s.t.Cleanup(func() { client.Close() })
	return client
}

func (s *served) request(method, path, body string) (status int, header http.Header, answer string) {
	request, err := http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(body))
	ct.Must(s.t, err)
	response, err := http.DefaultClient.Do(request)
	ct.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	ct.Must(s.t, err)
	return response.StatusCode, response.Header, string(text)
}

// change takes turns between a reload, PUT /v1/config and the configuration protocol.
func (s *served) change(admin *espalier.Client, n int, document string) error {
	switch n % 3 {
	case 0:
		return s.Reload(s.ctx, ct.File, []byte(document))
	case 1:
		if status, _, answer := s.request(http.MethodPut, "/v1/config", document); status != http.StatusOK {
			return fmt.Errorf("%d %s", status, answer)
		}
		return nil
	}
	_, err := admin.Send(s.ctx, "<configuration>"+document+"</configuration>")
	return err
}

// revision differs from the one before in its dispatcher, an operator and a filter. Others come and go.
func revision(n int) string {
	extras := []string{
		`<inputFilters><filter use="dedupe"/></inputFilters> <subscription><plugin use="repeat"/></subscription>`,
		`<outputFilters><filter use="performance"/></outputFilters> <services><service use="metrics"/></services>`,
		`<pack use="standard"/>`,
		`<limits hops="3"/> <subscribe name="rare"><filter><ANY name="rare"/></filter></subscribe>`,
		``,
	}
	return fmt.Sprintf(`<architecture>
	  <listen address="127.0.0.1:0"/> <dispatcher use=%q/>
	  <subscription><plugin use="filter"/><plugin use="then"/></subscription>
	  <notification><plugin use="push"/></notification> <protocol><plugin use="configuration"/></protocol>
	  <define tag="pair"><then by="publisher key" within="%dh">
	    <filter><EQ name="half" value="first"/></filter> <filter><EQ name="half" value="second"/></filter>
	  </then></define>
	  <inputFilters><filter use="set" name="revision" value="%[2]d" type="int"/></inputFilters>
	  %s</architecture>`, []string{"content", "topic"}[n%2], n+1, extras[n%len(extras)])
}

// openRuns is how far each publisher's second halves lag behind its first.
const openRuns = 20

func half(publisher, key int, which string) *core.Event {
	return &core.Event{ID: fmt.Sprint(which, publisher, "/", key), Fields: []core.Field{
		{Name: "publisher", Value: core.IntValue(int64(publisher))}, {Name: "key", Value: core.IntValue(int64(key))},
		{Name: "half", Value: core.StringValue(which)},
	}}
}

// publishPairs goes on until it is stopped, and then completes its open runs. It offers a tick after each publish.
func publishPairs(ctx context.Context, client *espalier.Client, publisher int, tick chan<- struct{}, stop <-chan struct{}) (pairs int, err error) {
	for completed := 0; err == nil && ctx.Err() == nil; {
		var batch []*core.Event
		lag := openRuns
		select {
		case <-stop:
			lag = 0
		default:
			batch, pairs = append(batch, half(publisher, pairs, "first")), pairs+1
		}
		for ; completed < pairs-lag; completed++ {
			batch = append(batch, half(publisher, completed, "second"))
		}
		if _, err = client.Publish(ctx, batch...); lag == 0 {
			return pairs, err
		}
		select {
		case tick <- struct{}{}:
		default:
		}
	}
	return pairs, cmp.Or(err, ctx.Err())
}

func number(e *core.Event, name string) int {
	n, _ := e.Get(name).Int()
	return int(n)
}

func TestAHundredChangesUnderSteadyPublishingLoseNothing(t *testing.T) {
	const changes, publishers = 100, 2
	s := serve(t, revision(0))
	admin := s.dial()
	subscribe := func(inside string) *espalier.Subscription {
		subscription, err := s.dial().Subscribe(s.ctx, inside)
		ct.Must(t, err)
		return subscription
	}
	received := make([][]core.Notification, 2)
	var readers, writers sync.WaitGroup
	for i, subscription := range []*espalier.Subscription{subscribe(`<filter/>`), subscribe(`<subscription><pair/><filter><ANY name="end"/></filter></subscription>`)} {
		readers.Go(func() {
			for n, err := range subscription.All(s.ctx) {
				if err != nil || n.Gap != 0 {
					t.Errorf("a subscriber was told: %v %s", err, n.Reason)
					return
				}
				if n.Events[0].Has("end") {
					return
				}
				received[i] = append(received[i], n)
			}
			t.Error("a subscription was closed")
		})
	}
	stop, ticks, published := make(chan struct{}), make([]chan struct{}, publishers), make([]int, publishers)
	finish := sync.OnceFunc(func() {
		close(stop)
		writers.Wait()
		_, err := admin.Publish(s.ctx, new(core.Event).With("end", core.BoolValue(true)))
		readers.Wait()
		ct.Must(t, err)
	})
	defer finish()
	for p := range publishers {
		client := s.dial()
		ticks[p] = make(chan struct{})
		writers.Go(func() {
			defer close(ticks[p])
			var err error
			if published[p], err = publishPairs(s.ctx, client, p, ticks[p], stop); err != nil {
				t.Errorf("a publisher was told: %v", err)
			}
		})
	}
	awaitPublishes := func() {
		for range 2 { // the first may have begun before the change
			for _, tick := range ticks {
				<-tick
			}
		}
	}

	for n := 1; n <= changes; n++ {
		awaitPublishes()
		if n%10 == 0 {
			ct.Says(t, fmt.Sprint(s.change(admin, n, strings.ReplaceAll(revision(n), `"pair"`, `"other"`))), "is in use")
		}
		ct.Must(t, s.change(admin, n, revision(n)))
	}
	awaitPublishes()
	finish()

	next, revisions, latest := map[string]int{}, map[int]bool{}, 0
	for _, n := range received[0] {
		e := n.Events[0]
		stream := fmt.Sprint(e.Get("half").String(), number(e, "publisher"))
		ct.Equal(t, number(e, "key"), next[stream])
		ct.Equal(t, number(e, "revision") >= latest, true)
		latest = number(e, "revision")
		next[stream], revisions[latest] = next[stream]+1, true
	}
	straddled, across := map[int]bool{}, 0
	for _, n := range received[1] {
		first, second := n.Events[0], n.Events[1]
		publisher := number(first, "publisher")
		stream := fmt.Sprint("pair", publisher)
		ct.Equal(t, first.ID+" "+second.ID, half(publisher, next[stream], "first").ID+" "+half(publisher, next[stream], "second").ID)
		next[stream]++
		for r := number(first, "revision"); r < number(second, "revision"); r++ {
			straddled[r] = true
			across++
		}
	}
	for p, pairs := range published {
		for _, stream := range []string{"first", "second", "pair"} {
			ct.Equal(t, next[fmt.Sprint(stream, p)], pairs)
		}
	}
	ct.Equal(t, len(revisions), changes+1) // events flowed under every configuration
	ct.Equal(t, len(straddled), changes)   // and every change found runs open
	t.Logf("%d events and %d pairs; runs were carried over a change %d times", len(received[0]), len(received[1]), across)
}

func TestAPublisherOverHTTPIsToldWhyAFilterRefusedIt(t *testing.T) {
	s := serve(t, `<architecture><pack use="standard"/><listen address="127.0.0.1:0"/><inputFilters>
	  <filter use="types"><type name="/t"><attribute name="n" type="int"/></type></filter>
	  <filter use="ratelimit" rate="1" per="1h"/></inputFilters></architecture>`)
	const good = `{"@topic":"/t","n":1}`
	status, _, answer := s.request(http.MethodPost, "/v1/events", good+"\n"+`{"@topic":"/t"}`)
	ct.Equal(t, status/100, 4)
	ct.Says(t, answer, `"code":"rejected"`, `\"n\" is missing`, `"line":2`)

	status, _, _ = s.request(http.MethodPost, "/v1/events", good)
	ct.Equal(t, status, http.StatusOK)
	status, header, answer := s.request(http.MethodPost, "/v1/events", good)
	ct.Equal(t, status, http.StatusTooManyRequests)
	ct.Equal(t, header.Get("Retry-After") != "", true)
	ct.Says(t, answer, `"code":"rate-limited"`, "try again in")

	_, _, page := s.request(http.MethodGet, "/metrics", "")
	ct.Says(t, page, "\nespalier_events_total 1\n", `espalier_ill_typed_events_total{component="types",use="0"} 1`)
}

func TestAListenerCannotChangeLive(t *testing.T) {
	s := serve(t, revision(0))
	status, _, answer := s.request(http.MethodPut, "/v1/config", strings.Replace(revision(1), "127.0.0.1:0", "localhost:0", 1))
	ct.Equal(t, status, http.StatusConflict)
	ct.Says(t, answer, `the service \"listen\" cannot be added, changed or removed without a restart`, `"line":2`)
	_, _, running := s.request(http.MethodGet, "/v1/config", "")
	ct.Says(t, running, `<dispatcher use="content"/>`)
}

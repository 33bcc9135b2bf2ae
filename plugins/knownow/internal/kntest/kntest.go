// Package kntest runs a KnowNow router on loopback, and is its client, for tests.
package kntest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/knownow"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Options say how a router differs from the plainest.
type Options struct {
	Body      string           // more children of <architecture>
	Known     []core.Component // what the body may select, or a client attach
	Store     core.Component   // one in memory, if nil
	Folder    string           // of the configuration's files
	RealClock bool
}

// Router is a running router, and one client's way to it.
type Router struct {
	*config.Running
	URL   string // ends in /kn
	Clock *coretest.Clock
	Log   *configtest.Log

	t    testing.TB
	http *http.Client
	user string
}

// Epoch is where the fake clock starts.
var Epoch = time.Date(2026, 1, 5, 9, 30, 0, 0, time.UTC)

// Document returns the configuration that Start runs for a body.
func Document(body string) []byte {
	return []byte(`<architecture><pack use="standard"/><listen address="127.0.0.1:0"/>` + "\n" + body + "</architecture>")
}

// Start runs a router until the test ends. Its pack "standard" has only what a router needs, and <filter>.
func Start(t testing.TB, o Options) *Router {
	t.Helper()
	if o.Store == nil {
		o.Store = store.Memory
	}
	standard := core.Pack{Name: "standard", Members: []core.Component{content.Dispatcher, filter.Filter, push.Push, o.Store, knownow.Pack}}
	known, err := core.NewRegistry(append(slices.Clip(o.Known), standard, httpapi.Listen, allow.Allow)...)
	configtest.Must(t, err)
	r := &Router{Log: &configtest.Log{}, t: t, http: &http.Client{Transport: &http.Transport{}}}
	options := config.Options{Logger: slog.New(slog.NewTextHandler(r.Log, nil))}
	if !o.RealClock {
		r.Clock = coretest.NewClock(Epoch)
		options.Clock = r.Clock
	}
	r.Running, err = config.Start(t.Context(), filepath.Join(o.Folder, "test.xml"), Document(o.Body), known, options)
	configtest.Must(t, err)
	r.URL = servetest.Of(t, r.Broker()).URL + "/kn"
	t.Cleanup(r.http.CloseIdleConnections)
	return r
}

// Stop closes the broker before the test ends.
func (r *Router) Stop() { configtest.Must(r.t, r.Broker().Close(context.Background())) }

// As returns the router as a user sees it, whose password is the name and an exclamation mark.
func (r Router) As(user string) *Router {
	r.user = user
	return &r
}

// Form makes one from name, value, name, value.
func Form(params ...string) (form wire.Form) {
	for pair := range slices.Chunk(params, 2) {
		form = append(form, wire.Param{Name: pair[0], Value: pair[1]})
	}
	return form
}

// Do sends a request for what follows /kn, with headers as name, value. The reply is closed when the test ends.
func (r *Router) Do(method, suffix, body string, headers ...string) *http.Response {
	r.t.Helper()
	request, err := http.NewRequestWithContext(servetest.Context(r.t), method, r.URL+suffix, strings.NewReader(body))
	configtest.Must(r.t, err)
	for _, h := range Form(headers...) {
		request.Header.Set(h.Name, h.Value)
	}
	if r.user != "" {
		request.SetBasicAuth(r.user, r.user+"!")
	}
	response, err := r.http.Do(request)
	configtest.Must(r.t, err)
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// Read returns the rest of a reply.
func (r *Router) Read(response *http.Response) string {
	r.t.Helper()
	body, err := io.ReadAll(response.Body)
	configtest.Must(r.t, err)
	return string(body)
}

func (r *Router) send(method string, params []string) *http.Response {
	r.t.Helper()
	return r.Do(http.MethodPost, "", append(Form(wire.Method, method, wire.ResponseFormat, "simple"), Form(params...)...).Encode())
}

// Call runs a command, and returns the HTTP status and the status events in the reply.
func (r *Router) Call(method string, params ...string) (code int, events []wire.Form) {
	r.t.Helper()
	response := r.send(method, params)
	body := r.Read(response)
	for rest := []byte(body); len(rest) > 0; {
		var event wire.Form
		if event, rest, _ = wire.CutSimple(rest); event == nil {
			r.t.Fatalf("%s: %d, and not status events: %s", method, response.StatusCode, body)
		}
		events = append(events, event)
	}
	return response.StatusCode, events
}

// Expect runs a command whose one status event must have the code, and the phrase in its payload.
func (r *Router) Expect(code int, phrase, method string, params ...string) {
	r.t.Helper()
	got, events := r.Call(method, params...)
	if got != code || len(events) != 1 || !strings.HasSuffix(events[0].Get(wire.Status), " "+http.StatusText(code)) || !strings.Contains(events[0].Get(wire.Payload), phrase) {
		r.t.Fatalf("%s %.200q: got %d %.600q, want %d with %q", method, params, got, events, code, phrase)
	}
}

// OK runs a command that must succeed.
func (r *Router) OK(method string, params ...string) {
	r.t.Helper()
	r.Expect(http.StatusOK, "", method, params...)
}

// Notify publishes a payload, with more headers.
func (r *Router) Notify(topic, payload string, headers ...string) {
	r.t.Helper()
	r.OK("notify", append([]string{wire.To, topic, wire.Payload, payload}, headers...)...)
}

// Metric returns a reading of the broker's.
func (r *Router) Metric(name string) int {
	metrics := r.Broker().Metrics()
	return int(metrics[slices.IndexFunc(metrics, func(m core.Metric) bool { return m.Name == name })].Value)
}

// Await returns once a metric has a value.
func (r *Router) Await(metric string, value int) {
	r.t.Helper()
	servetest.Await(r.t, metric, func() bool { return r.Metric(metric) == value })
}

// Tunnel is an open one, in the simple format.
type Tunnel struct {
	Journal  string
	Response *http.Response
	router   *Router
	unread   []byte
}

// Tunnel opens one on a journal, and reads its status event.
func (r *Router) Tunnel(journal string, params ...string) *Tunnel {
	r.t.Helper()
	u := &Tunnel{Journal: journal, Response: r.send("route", append([]string{wire.From, journal}, params...)), router: r}
	if first := u.Next(); first.Get(wire.Status) != "200 OK" {
		r.t.Fatalf("the tunnel began with %q", first)
	}
	return u
}

// Next returns the next event, or nil if the tunnel has ended.
func (u *Tunnel) Next() wire.Form {
	u.router.t.Helper()
	for {
		event, rest, err := wire.CutSimple(u.unread)
		if configtest.Must(u.router.t, err); event != nil {
			u.unread = rest
			return event
		}
		more := make([]byte, 32<<10)
		n, err := u.Response.Body.Read(more)
		if u.unread = append(u.unread, more[:n]...); n == 0 && err != nil {
			configtest.Equal(u.router.t, string(bytes.TrimSpace(u.unread)), "")
			configtest.Equal(u.router.t, err, io.EOF)
			return nil
		}
	}
}

// Drain returns what comes ahead of a marker that it posts to the journal.
func (u *Tunnel) Drain() (events []wire.Form) {
	u.router.t.Helper()
	const marker = "end of the drain"
	id := u.router.Broker().Node() + time.Now().String()
	u.router.Notify(u.Journal, marker, wire.ID, id)
	for {
		switch event := u.Next(); {
		case event == nil:
			u.router.t.Fatalf("the tunnel ended after %q", events)
		case event.Get(wire.ID) == id:
			return events
		case event.Get(wire.Payload) != marker:
			events = append(events, event)
		}
	}
}

// Expect ends the test unless Drain finds events with just these payloads, with spaces between them.
func (u *Tunnel) Expect(payloads string) {
	u.router.t.Helper()
	configtest.Equal(u.router.t, Values(u.Drain(), wire.Payload), payloads)
}

// Values returns one header of each event, with spaces between them.
func Values(events []wire.Form, header string) string {
	var values []string
	for _, e := range events {
		values = append(values, e.Get(header))
	}
	return strings.Join(values, " ")
}

var journals atomic.Int64

// Subscribe routes a topic into a new journal, and returns its tunnel.
func (r *Router) Subscribe(topic string, params ...string) *Tunnel {
	r.t.Helper()
	u := r.Tunnel(fmt.Sprintf("/who/%s/s/%d/kn_journal", cmp.Or(r.user, "anonymous"), journals.Add(1)))
	r.OK("route", append([]string{wire.From, topic, wire.To, u.Journal}, params...)...)
	return u
}

// Retained returns all that a topic replays.
func (r *Router) Retained(topic string) []wire.Form {
	r.t.Helper()
	const id = "retained"
	u := r.Subscribe(topic, wire.MaxAge, "infinity", wire.ID, id)
	r.OK("delete_route", wire.From, topic, wire.ID, id)
	return u.Drain()
}

// Retains ends the test unless a topic replays just these payloads, with spaces between them.
func (r *Router) Retains(topic, payloads string) {
	r.t.Helper()
	configtest.Equal(r.t, Values(r.Retained(topic), wire.Payload), payloads)
}

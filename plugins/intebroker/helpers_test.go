package intebroker_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/pulse"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	must    = configtest.Must
	refused = configtest.Refused
	says    = configtest.Says
)

func equal[V comparable](t configtest.T, got, want V) {
	t.Helper()
	configtest.Equal(t, got, want)
}

// kit stands for the standard pack, with the store left to the test.
var kit = core.Pack{Name: "kit", Members: []core.Component{mailbox.Mailbox, intebroker.Pack}}

// site is a service on loopback, with a fake clock and a client that is dialled to it.
type site struct {
	servetest.Service
	control.Broker
	t       *testing.T
	ctx     context.Context
	client  *espalier.Client
	running *config.Running
	clock   *coretest.Clock
	log     *configtest.Log
}

func (s *site) broker() *core.Broker { return s.Service.Broker }

const inMemory = `<services><service use="store"/></services>`

func onDisk(dir string) string {
	return `<services><service use="store" reserve="0" dir="` + dir + `"/></services>`
}

func document(body string) []byte {
	return configtest.Document(`<listen address="127.0.0.1:0"/><pack use="kit"/>` + body)
}

func serve(t *testing.T, body string, more ...core.Component) *site {
	t.Helper()
	s := &site{t: t, ctx: servetest.Context(t), clock: coretest.NewClock(time.Date(2026, 1, 5, 9, 30, 0, 0, time.UTC)), log: new(configtest.Log)}
	known := append([]core.Component{kit, httpapi.Listen, allow.Allow, safestore.Service, pulse.Service, attributes.RemoveOutput}, more...)
	if !strings.Contains(body, `use="flaky"`) {
		known = append(known, pebblestore.Store)
	}
	var err error
	s.running, err = config.Start(s.ctx, configtest.File, document(body), configtest.Registry(t, known...),
		config.Options{Clock: s.clock, Logger: slog.New(slog.NewTextHandler(s.log, nil))})
	must(t, err)
	s.Service = servetest.Of(t, s.running.Broker())
	s.client = s.dial()
	s.Broker = control.New(s.client)
	return s
}

func (s *site) dial() *espalier.Client {
	client, err := espalier.Dial(s.ctx, s.URL)
	must(s.t, err)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *site) stop() {
	_ = s.client.Close()
	must(s.t, s.broker().Close(s.ctx))
}

func (s *site) subscribe(queue string, topics ...string) {
	s.t.Helper()
	for _, topic := range topics {
		must(s.t, s.Subscribe(s.ctx, queue, topic))
	}
}

// events reads words such as a:orders (the id and the topic) and b>billing (the id and the recipient).
func events(words string) (all []*core.Event) {
	for word := range strings.FieldsSeq(words) {
		e := new(core.Event)
		word, e.Recipient, _ = strings.Cut(word, ">")
		e.ID, e.Topic, _ = strings.Cut(word, ":")
		all = append(all, e)
	}
	return all
}

func (s *site) try(words string) error {
	_, err := s.client.Publish(s.ctx, events(words)...)
	return err
}

func (s *site) publish(words string) {
	s.t.Helper()
	must(s.t, s.try(words))
}

// waiting returns the ids of what waits in a mailbox, and its gaps.
func waiting(t configtest.T, broker *core.Broker, name string) string {
	t.Helper()
	boxes, _ := core.Find[*mailbox.Registry](broker)
	box := boxes.Box(name)
	if box == nil {
		return "no such mailbox"
	}
	reader, err := box.Read(core.Cursor{})
	must(t, err)
	defer reader.Close()
	items, err := reader.Take(context.Background(), 10_000)
	must(t, err)
	var words []string
	for _, item := range items {
		if item.Gap != 0 {
			words = append(words, fmt.Sprintf("gap(%d)", item.Gap))
		}
		for _, e := range item.Events {
			words = append(words, e.ID)
		}
	}
	return strings.Join(words, " ")
}

func (s *site) holds(queue, want string) {
	s.t.Helper()
	equal(s.t, waiting(s.t, s.broker(), "queue/"+queue), want)
}

func (s *site) status() control.Status {
	s.t.Helper()
	status, err := s.Status(s.ctx)
	must(s.t, err)
	return status
}

func (s *site) metric(name string) float64 {
	for _, m := range s.Metrics() {
		if m.Name == name {
			return m.Value
		}
	}
	s.t.Fatalf("there is no metric %s", name)
	return 0
}

// ask sends a request such as "GET /v1/queues", and returns the reply if it has the status.
func (s *site) ask(status int, line, body string, header ...string) (reply string, replyHeader http.Header) {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(s.ctx, method, s.URL+path, strings.NewReader(body))
	must(s.t, err)
	for r.Close = true; len(header) > 0; header = header[2:] {
		r.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(r)
	must(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if must(s.t, err); response.StatusCode != status {
		s.t.Fatalf("%s: %s, want %d: %s", line, response.Status, status, content)
	}
	return string(content), response.Header
}

// answers checks that a request gets the status, and a reply with each of the phrases.
func (s *site) answers(status int, line string, phrases ...string) {
	s.t.Helper()
	reply, _ := s.ask(status, line, "")
	says(s.t, reply, phrases...)
}

// flakyStore outlasts its brokers, and fails its commits while it is told to.
type flakyStore struct {
	store.Store
	failing atomic.Bool
}

const flaky = `<pack use="flaky"/>`

func newFlakyStore() *flakyStore { return &flakyStore{Store: store.NewMemory(1 << 30)} }

func (f *flakyStore) Close() error { return nil }

func (f *flakyStore) Commit(writes []core.Write) error {
	if f.failing.Load() {
		return io.ErrShortWrite
	}
	return f.Store.Commit(writes)
}

func (f *flakyStore) pack() core.Pack {
	return core.Pack{Name: "flaky", Members: []core.Component{core.Service{Name: "store", New: func(*core.Setup) (any, error) { return f, nil }}}}
}

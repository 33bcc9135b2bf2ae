package espalier_test

import (
	"io"
	"net"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func dial(t *testing.T, dialer espalier.Dialer, url string) *espalier.Client {
	t.Helper()
	client := must(dialer.Dial(t.Context(), url))(t)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// eachClient runs a test with an embedded client and with a remote one.
func eachClient(t *testing.T, plan func() core.Plan, test func(t *testing.T, client *espalier.Client, service servetest.Service)) {
	t.Run("embedded", func(t *testing.T) {
		service := servetest.Start(t, plan())
		client := espalier.Attach(service.Broker)
		defer client.Close()
		test(t, client, service)
	})
	t.Run("remote", func(t *testing.T) {
		service := servetest.Start(t, plan())
		test(t, dial(t, espalier.Dialer{}, service.URL), service)
	})
}

func subscribe(t *testing.T, client *espalier.Client, document string) *espalier.Subscription {
	t.Helper()
	return must(client.Subscribe(servetest.Context(t), document))(t)
}

func expectNumbers(t *testing.T, s *espalier.Subscription, from, to int) {
	t.Helper()
	ctx := servetest.Context(t)
	for want := from; want < to; want++ {
		n := must(s.Next(ctx))(t)
		if len(n.Events) != 1 || n.Subscription != s.ID() || !n.Events[0].Get("n").Equal(core.IntValue(int64(want))) {
			t.Fatalf("want event %d, got %+v", want, n)
		}
	}
}

func expectCode(t *testing.T, err error, code core.Code) {
	t.Helper()
	if core.CodeOf(err) != code {
		t.Fatalf("want the code %q, got %q: %v", code, core.CodeOf(err), err)
	}
}

func marked(name string) *core.Event {
	return &core.Event{Fields: []core.Field{{Name: name, Value: core.BoolValue(true)}}}
}

// relay stands between clients and a service, so that a test can break connections or swap the service.
type relay struct {
	URL string

	mu                sync.Mutex
	target            string // empty while the service is down
	clients, services []net.Conn
}

func newRelay(t *testing.T, target string) *relay {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	r := &relay{URL: "http://" + listener.Addr().String(), target: target}
	t.Cleanup(func() {
		_ = listener.Close()
		r.point("")
		r.cut()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.join(client)
		}
	}()
	return r
}

func (r *relay) join(client net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.target != "" {
		if service, err := net.Dial("tcp", r.target); err == nil {
			r.clients, r.services = append(r.clients, client), append(r.services, service)
			go func() {
				if _, err := io.Copy(service, client); err == nil {
					_ = service.Close()
				}
			}()
			go func() { _, _ = io.Copy(client, service); _ = client.Close() }()
			return
		}
	}
	_ = client.Close()
}

func (r *relay) point(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

func (r *relay) cut() { r.cutClients()() }

// cutClients leaves the service's ends open until the function that it returns is called.
func (r *relay) cutClients() (cutServices func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clients, services := r.clients, r.services
	r.clients, r.services = nil, nil
	closeAll := func(conns []net.Conn) {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
	closeAll(clients)
	return func() { closeAll(services) }
}

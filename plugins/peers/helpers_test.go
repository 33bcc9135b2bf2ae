package peers_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/pull"
	"github.com/espalier-pubsub/espalier/plugins/peers"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/services/auth"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

// site is one service. Others reach it through cables, so that it can restart on another port.
type site struct {
	*config.Running
	t       testing.TB
	log     *ct.Log
	address atomic.Pointer[string]
	extra   []core.Component

	// These make its configuration.
	dir, listen, service, filter, body string
	links                              []string
}

// newSite starts a service whose store is in memory, unless an option says otherwise.
func newSite(t testing.TB, options ...func(*site)) *site {
	s := &site{t: t, log: new(ct.Log)}
	for _, option := range options {
		option(s)
	}
	s.start()
	t.Cleanup(func() {
		if s.stop(); t.Failed() {
			t.Logf("the log of the site with the links %q:\n%s", s.links, s.log)
		}
	})
	return s
}

func onDisk(s *site) { s.dir = s.t.TempDir() }

func having(body string, components ...core.Component) func(*site) {
	return func(s *site) { s.body, s.extra = s.body+body, append(s.extra, components...) }
}

func (s *site) document() []byte {
	return ct.Document(fmt.Sprintf(`<listen address="127.0.0.1:0" %s/><subscription><plugin use="topic"/></subscription>
		<notification><plugin use="pull"/></notification><protocol><plugin use="peers"/></protocol>
		<inputFilters><filter use="peers" %s/></inputFilters>
		<services><service use="store" dir=%q reserve="1MiB"/><service use="peers" %s/>%s</services>%s`,
		s.listen, s.filter, s.dir, s.service, strings.Join(s.links, ""), s.body))
}

func (s *site) start() {
	known := ct.Registry(s.t, append(s.extra, httpapi.Listen, topic.Topic, pull.Pull, pebblestore.Store, auth.Service, attributes.RemoveOutput, peers.Peer)...)
	var err error
	s.Running, err = config.Start(s.t.Context(), ct.File, s.document(), known, config.Options{Logger: slog.New(slog.NewTextHandler(s.log, nil))})
	ct.Must(s.t, err)
	listener, _ := core.Find[*httpapi.Listener](s.Broker())
	s.address.Store(new(listener.Addr().String()))
}

func (s *site) stop() {
	s.address.Store(new("")) // another test may get its port
	ct.Must(s.t, s.Broker().Close(context.Background()))
}

func (s *site) reload() { ct.Must(s.t, s.Reload(s.t.Context(), ct.File, s.document())) }

// dial names another site as a peer, with more parameters.
func (s *site) dial(other *site, parameters ...string) *cable {
	c, scheme := newCable(other), "http"
	if strings.Contains(other.listen, "cert=") {
		scheme = "https"
	}
	s.links = append(s.links, fmt.Sprintf(`<service use="peer" url="%s://%s" longestPause="20ms" %s/>`, scheme, c.Addr(), strings.Join(parameters, " ")))
	s.reload()
	return c
}

func (s *site) metric(name string) (sum int) {
	for _, m := range s.Broker().Metrics() {
		if m.Name == name {
			sum += int(m.Value)
		}
	}
	return sum
}

func (s *site) await(name string, value int) {
	s.t.Helper()
	servetest.Await(s.t, fmt.Sprint(name, " to be ", value), func() bool { return s.metric(name) == value })
}

func (s *site) awaitLog(phrase string) {
	s.t.Helper()
	servetest.Await(s.t, "the log to say "+phrase, func() bool { return strings.Contains(s.log.String(), phrase) })
}

// ready waits until the site can reach so many others, and has so many of their filters.
func (s *site) ready(reachable, filters int) {
	s.t.Helper()
	s.await("peers_reachable", reachable)
	s.await("peers_filters", filters)
}

func (s *site) session() *core.Session {
	return s.Broker().Session(core.Client{Principal: core.Self()})
}

func (s *site) subscribe(document string) *core.Subscription {
	s.t.Helper()
	source, err := parser.Subscription("", []byte(document), core.Limits{})
	ct.Must(s.t, err)
	subscription, err := s.session().Subscribe(s.t.Context(), source)
	ct.Must(s.t, err)
	return subscription
}

// publish takes events as /topic:id.
func (s *site) publish(events ...string) {
	s.t.Helper()
	for _, text := range events {
		topic, id, _ := strings.Cut(text, ":")
		s.send(&core.Event{Topic: topic, ID: id})
	}
}

func (s *site) send(events ...*core.Event) {
	s.t.Helper()
	_, err := s.session().Publish(s.t.Context(), events...)
	ct.Must(s.t, err)
}

func on(topic string) string { return "<topic>" + topic + "</topic>" }

var (
	expect  = linktest.Expect
	discard = slog.New(slog.DiscardHandler)
)

func expectGap(t testing.TB, s *core.Subscription, phrases ...string) {
	t.Helper()
	n := linktest.Next(t, s)
	ct.Equal(t, n.Gap, core.UnknownCount)
	ct.Says(t, n.Reason, phrases...)
}

// cable is a TCP proxy that can be cut, or can swallow what it carries.
type cable struct {
	net.Listener
	carried atomic.Int64
	deaf    atomic.Bool

	mu   sync.Mutex
	cut  bool
	open []net.Conn
}

func newCable(to *site) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(to.t, err)
	c := &cable{Listener: listener}
	to.t.Cleanup(func() {
		c.Close()
		c.set(true)
	})
	go func() {
		for {
			near, err := c.Accept()
			if err != nil {
				return
			}
			c.mu.Lock()
			if address := *to.address.Load(); c.cut || address == "" {
				near.Close()
			} else if far, err := net.Dial("tcp", address); err != nil {
				near.Close()
			} else {
				c.open = append(c.open, near, far)
				go c.carry(near, far)
				go c.carry(far, near)
			}
			c.mu.Unlock()
		}
	}()
	return c
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (c *cable) carry(from, to net.Conn) {
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		if c.carried.Add(int64(len(p))); c.deaf.Load() {
			return len(p), nil
		}
		return to.Write(p)
	}), from)
	from.Close()
	to.Close()
}

func (c *cable) set(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut = cut; cut {
		for _, conn := range c.open {
			conn.Close()
		}
		c.open = nil
	}
}

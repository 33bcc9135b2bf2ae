package nats_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/adapters/nats"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func farOf(s *brokertest.Server) linktest.Far {
	return linktest.Far{Driver: nats.Driver, Params: []string{"url", "nats://" + s.Address}, Server: s}
}

func connect(t testing.TB, s *brokertest.Server) *natsgo.Conn {
	nc, err := natsgo.Connect(s.Address)
	ct.Must(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func TestDriver(t *testing.T) { linktest.TestDriver(t, farOf(brokertest.NATS(t))) }

func TestTopics(t *testing.T) {
	s := brokertest.NATS(t)
	linktest.TestTopics(t, farOf(s), func(t *testing.T) linktest.Native {
		nc := connect(t, s)
		return linktest.Native{
			Publish: func(topic, payload string) {
				ct.Must(t, nc.Publish(topic, []byte(payload)))
				ct.Must(t, nc.Flush())
			},
			Subscribe: func(filter string) <-chan string {
				heard := make(chan string, 100)
				_, err := nc.Subscribe(filter, func(m *natsgo.Msg) { heard <- m.Subject + " " + string(m.Data) })
				ct.Must(t, err)
				ct.Must(t, nc.Flush())
				return heard
			},
		}
	})
}

func TestAMessageIsReadAsCloudEventsByItsContentType(t *testing.T) {
	server := brokertest.NATS(t)
	f, native := farOf(server), connect(t, server)
	s := f.Start(t, f.Bridge("in")+`<codecs><codec use="cloudevents"/></codecs>`, cloudevents.Codec).Subscribe(`<filter/>`)
	publish := func(contentType, payload string) {
		ct.Must(t, native.PublishMsg(&natsgo.Msg{Subject: "orders", Header: natsgo.Header{"Content-Type": {contentType}}, Data: []byte(payload)}))
	}
	const placed, faulty = `{"specversion":"1.0","id":"%s","source":"/shop","type":"placed","data":{"total":12}}`, `{"id":"d"}`
	publish("application/cloudevents+json", fmt.Sprintf(placed, "a"))
	publish("application/cloudevents-batch+json", fmt.Sprintf("["+placed+","+placed+"]", "b", "c"))
	publish("application/cloudevents+json", faulty)
	e := linktest.NextEvent(t, s)
	ct.Equal(t, fmt.Sprint(e.ID, " ", e.Topic, " ", e.Get("@ce.type"), " ", e.Get("total")), "a /orders placed 12")
	linktest.Expect(t, s, "b c")
	ct.Equal(t, string(linktest.NextEvent(t, s).Body), faulty)
}

func TestSecurity(t *testing.T) {
	linktest.TestSecurity(t, linktest.Far{Driver: nats.Driver}, brokertest.NATS(t), "tls", "Authorization Violation")
}

func TestAToken(t *testing.T) {
	f := farOf(brokertest.NATS(t, func(o *server.Options) { o.Authorization = "open sesame" }))
	n := f.Start(t, f.With("token", "open sesame").Dispatcher())
	ct.Equal(t, strings.Contains(string(n.Configuration()), "sesame"), false)
	_, err := linktest.Try(t, f.Dispatcher(), linktest.Components(nats.Driver)...)
	ct.Refused(t, err, core.CodeUnavailable, "Authorization Violation")
}

func TestWhatTheServerRefusesIsReportedAndCostsNoConnection(t *testing.T) {
	open := &server.SubjectPermission{Allow: []string{"open.>"}}
	f := farOf(brokertest.NATS(t, func(o *server.Options) {
		o.MaxPayload, o.MaxSubs, o.NoAuthUser = 1000, 2, "u"
		o.Users = []*server.User{{Username: "u", Permissions: &server.Permissions{Publish: open, Subscribe: open}}}
	}))
	n, bridged := f.Start(t, f.Dispatcher()), f.Start(t, f.Bridge("out"))
	s := n.Subscribe(`<topic>/open/a</topic>`)
	_, err := n.TrySubscribe(`<topic>/shut</topic>`)
	ct.Refused(t, err, core.CodeUnavailable, `"shut"`, "does not permit")
	n.Subscribe(`<topic>/open/b</topic>`)
	_, err = n.TrySubscribe(`<topic>/open/c</topic>`)
	ct.Refused(t, err, core.CodeUnavailable, "no more subscriptions")

	denied, large := `{"@topic":"/shut"}`, `{"@topic":"/open/a","x":"`+strings.Repeat("x", 1000)+`"}`
	long := `{"@topic":"/open/` + strings.Repeat("x", 5000) + `"}`
	ct.Refused(t, n.TryPublish(denied), core.CodeDenied, `publishing to "shut"`)
	ct.Refused(t, n.TryPublish(large), core.CodeTooLarge, "max_payload of 1000")
	ct.Refused(t, n.TryPublish(long), core.CodeDenied, "5005 bytes")
	bridged.Publish(denied + large + long + `{"@topic":"/shut/too"}{"@id":"last","@topic":"/open/a"}`)
	linktest.Expect(t, s, "last")
	bridged.AwaitMetric("link_unsent_total", 4)
	ct.Equal(t, n.Metric("link_connections_total")+bridged.Metric("link_connections_total"), 2)
}

func TestAnOverflowGivesAGapNotice(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	gate := core.Service{Name: "gate", New: func(*core.Setup) (any, error) { return &holdFirst{entered, release, false}, nil }}
	server := brokertest.NATS(t)
	f, nc := farOf(server), connect(t, server)
	n := f.Start(t, f.Bridge("in")+`<services><service use="gate"/></services>`, gate)
	s := n.Subscribe(`<filter><ANY name="first"/></filter>`)
	ct.Must(t, nc.Publish("t", []byte(`{"@id":"first","first":true}`)))
	<-entered
	for i := range 1<<16 + 10 {
		ct.Must(t, nc.Publish("t", fmt.Append(nil, i)))
	}
	ct.Says(t, linktest.Next(t, s).Reason, "more than 65536 messages")
	ct.Equal(t, n.Metric("link_missed_total") > 0, true)
	close(release)
	linktest.Expect(t, s, "first")
}

type holdFirst struct {
	entered, release chan struct{}
	passed           bool
}

func (h *holdFirst) Enter(ctx context.Context, _ *core.Session, _ []*core.Event) error {
	if !h.passed {
		h.passed = true
		close(h.entered)
		select {
		case <-h.release:
		case <-ctx.Done():
		}
	}
	return nil
}

func TestTheServerTakesTheLongestSubjectThatIsSent(t *testing.T) {
	f, topic := farOf(brokertest.NATS(t)), "/"+strings.Repeat("x", 4000)
	s := f.Start(t, f.Dispatcher()).Subscribe(`<topic>` + topic + `</topic>`)
	f.Start(t, f.Dispatcher()).Publish(`{"@id":"long","@topic":"` + topic + `"}`)
	linktest.Expect(t, s, "long")
}

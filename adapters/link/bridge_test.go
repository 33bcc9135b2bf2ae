package link_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"github.com/espalier-pubsub/espalier/adapters/amqp"
	"github.com/espalier-pubsub/espalier/adapters/mqtt"
	"github.com/espalier-pubsub/espalier/adapters/nats"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

var components = linktest.Components(mqtt.Driver, nats.Driver, amqp.Driver)

func natsServer(t *testing.T) linktest.Far {
	s := brokertest.NATS(t)
	return linktest.Far{Driver: nats.Driver, Params: []string{"url", "nats://" + s.Address}, Server: s}
}

// native returns a client of a NATS server, and what it hears from others on any subject.
func native(t *testing.T, f linktest.Far) (publish func(subject, payload string), heard chan string) {
	nc, err := natsgo.Connect(f.Params[1], natsgo.NoEcho(), natsgo.NoReconnect())
	ct.Must(t, err)
	t.Cleanup(nc.Close)
	heard = make(chan string, 1000)
	_, err = nc.Subscribe(">", func(m *natsgo.Msg) { heard <- m.Subject + " " + string(m.Data) })
	ct.Must(t, err)
	ct.Must(t, nc.Flush())
	return func(subject, payload string) {
		ct.Must(t, nc.Publish(subject, []byte(payload)))
		ct.Must(t, nc.Flush())
	}, heard
}

func TestTopicMappings(t *testing.T) {
	f := natsServer(t)
	publish, heard := native(t, f)
	for _, c := range []struct {
		params                 []string
		local, remote, outside string
	}{
		{nil, "/a/b", "a.b", ""},
		{[]string{"remote", "a.>"}, "/a/b/c", "a.b.c", "/b/a"},
		{[]string{"remote", "a.>", "local", "/x/y"}, "/x/y/b", "a.b", "/x/b"},
		{[]string{"remote", "a.>", "local", "/x"}, "/x", "a._", "/a"},
		{[]string{"remote", "a.>", "local", "/"}, "/b", "a.b", ""},
		{[]string{"local", "/x/"}, "/x/b", "b", "/b"},
		{[]string{"remote", "a.*.t", "local", "/x"}, "/x/b/t", "a.b.t", "/x/b/u"},
		{[]string{"remote", "alerts", "local", "/x"}, "/x", "alerts", "/alerts"},
	} {
		n := f.Start(t, f.With(c.params...).With("format", "raw").Bridge("both"))
		if c.outside != "" {
			n.Publish(`{"@topic":"` + c.outside + `","value":"outside"}`)
		}
		n.Publish(`{"@topic":"` + c.local + `","value":"ours"}`)
		ct.Equal(t, linktest.Heard(t, heard), c.remote+" ours")
		s := n.Subscribe(`<filter/>`)
		publish(c.remote, "theirs")
		ct.Equal(t, linktest.NextEvent(t, s).Topic, c.local)
		n.Close()
	}
}

func TestASubscriptionFiltersBothWays(t *testing.T) {
	f := natsServer(t)
	publish, heard := native(t, f)
	n := f.Start(t, f.With("remote", "q.>", "local", "/quotes").Bridge("both",
		`<subscription><filter><topic>/quotes/ACME</topic><GT name="price" value="100"/></filter></subscription>`))
	s := n.Subscribe(`<filter/>`)
	publish("q.ACME", `{"@id":"low","price":99}`)
	publish("q.OTHER", `{"@id":"other","price":101}`)
	publish("q.ACME", `{"@id":"high","price":101}`)
	linktest.Expect(t, s, "high")
	ct.Equal(t, n.Metric("link_skipped_total"), 2)
	n.Publish(`{"@topic":"/quotes/ACME","price":1}{"@topic":"/quotes/ACME","price":200}`)
	ct.Says(t, linktest.Heard(t, heard), "q.ACME ", `"price":200`)
}

func TestWhatOperatorsMatchAndDeriveGoesOut(t *testing.T) {
	f := natsServer(t)
	_, heard := native(t, f)
	n := f.Start(t, f.With("remote", "sums", "local", "/").Bridge("out",
		`<subscription><window count="2"><filter/><sum name="n" as="total"/></window></subscription>`))
	n.Publish(`{"@topic":"/a","n":1}{"n":2}`)
	ct.Says(t, linktest.Heard(t, heard), "sums ", `"total":3`)
}

func TestABridgeStartsWithoutItsBrokerAndSaysWhatItsMailboxDropped(t *testing.T) {
	f := natsServer(t)
	f.Server.Kill()
	n := linktest.Start(t, f.With("name", "north", "maxBytes", "4KiB", "format", "raw").Bridge("out"), components...)
	const count = 100
	for i := range count {
		n.Publish(fmt.Sprintf(`{"@topic":"/t","value":%d}`, i))
	}
	mailboxes, _ := core.Find[*mailbox.Registry](n.Broker())
	n.Await("the mailbox to keep to its limit", func() bool { return mailboxes.Box("bridge/north").Stats().Bytes <= 4<<10 })
	waiting := n.Metric("link_waiting")
	ct.Equal(t, waiting > 0 && waiting < count, true)
	n.RunUntil("the loss to be counted while the link is down", func() bool { return n.Metric("link_unsent_total") == count-waiting })
	n.AwaitLog("dropped before they could go out")
	n.AwaitLog("connection refused")
	ct.Says(t, shown(t, n), "north bridge nats://127.0.0.1", "{down bad}", fmt.Sprintf("north 0 0 0 0 0 0 %v %v", count-waiting, waiting),
		"{Down 1", fmt.Sprint("{Unsent ", count-waiting))

	ct.Must(t, f.Server.Start())
	_, heard := native(t, f)
	n.AwaitUp()
	for i := count - waiting; i < count; i++ {
		ct.Equal(t, linktest.Heard(t, heard), fmt.Sprint("t ", i))
	}
	n.AwaitMetric("link_waiting", 0)
	ct.Equal(t, n.Metric("link_unsent_total"), count-waiting)
	ct.Says(t, shown(t, n), "{up good}", "{Down 0")
}

func shown(t *testing.T, n *linktest.Node) string {
	provider, _ := core.Find[panel.Provider](n.Broker())
	var all []panel.Section
	for _, part := range provider.Panels() {
		sections, err := part.View(nil)
		ct.Must(t, err)
		all = append(all, sections...)
	}
	return fmt.Sprint(all)
}

func TestWhatWaitsOutlastsAChangeOfTheBridge(t *testing.T) {
	f, moved := natsServer(t), natsServer(t)
	_, heard := native(t, moved)
	f.Server.Kill()
	n := linktest.Start(t, f.With("name", "north").Bridge("both"), components...)
	n.Publish(`{"@id":"before"}`)
	ct.Must(t, n.Change(moved.With("name", "north").Bridge("both")))
	n.Publish(`{"@id":"after"}`)
	ct.Says(t, linktest.Heard(t, heard), `"before"`)
	ct.Says(t, linktest.Heard(t, heard), `"after"`)

	ct.Must(t, n.Change(""))
	ct.Equal(t, len(n.Broker().Subscriptions()), 0)
	ct.Equal(t, strings.Contains(n.Log.String(), "cannot read its mailbox"), false)
}

func TestAnOutageIsToldToThoseItConcernsAndMarksTheirTimers(t *testing.T) {
	f := natsServer(t)
	n := f.Start(t, f.With("local", "/plant").Bridge("in"))
	silence := func(topic string) *core.Subscription {
		return n.Subscribe(`<then within="1m"><topic>` + topic + `</topic><not><topic>` + topic + `/done</topic></not></then>`)
	}
	fed, apart := silence("/plant/job"), silence("/office/job")
	n.Publish(`{"@topic":"/plant/job"}{"@topic":"/office/job"}`)
	f.Server.Kill()
	n.AwaitMetric("link_up", 0)
	n.Clock.Advance(time.Minute)
	linktest.Expect(t, fed, "gap")
	ct.Equal(t, linktest.Next(t, fed).Unobserved, true)
	other := linktest.Next(t, apart)
	ct.Equal(t, other.Gap == 0 && !other.Unobserved, true)
}

func TestARawPayloadGoesOnRawToAnotherBroker(t *testing.T) {
	from, to := natsServer(t), natsServer(t)
	publish, _ := native(t, from)
	_, heard := native(t, to)
	from.Start(t, from.Bridge("in")+to.Bridge("out"))
	for _, payload := range []string{"21.5", "\x00\x01", "<order/>"} {
		publish("t", payload)
		ct.Equal(t, linktest.Heard(t, heard), "t "+payload)
	}
}

// Each node bridges both brokers both ways, so an event has two paths to the other node, and a ring to go round.
func TestARingOfBridgesCarriesAnEventOnce(t *testing.T) {
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) {
			mosquitto := linktest.Far{Params: []string{"url", "mqtt://" + brokertest.Mosquitto(t, "").Address, "version", version}}
			body := natsServer(t).Bridge("both") + mosquitto.Bridge("both")
			nodes := []*linktest.Node{linktest.Start(t, body, components...), linktest.Start(t, body, components...)}
			subscriptions := []*core.Subscription{nodes[0].Subscribe(`<filter/>`), nodes[1].Subscribe(`<filter/>`)}
			const turns = 20
			for turn := range turns {
				id := fmt.Sprint("e", turn)
				nodes[turn%2].Publish(`{"@id":"` + id + `","@topic":"/t","n":1}`)
				for _, s := range subscriptions {
					linktest.Expect(t, s, id)
				}
			}
			for _, n := range nodes {
				n.AwaitMetric("link_sent_total", turns+turns/2) // its own to both brokers, and the other's to one
				ct.Equal(t, n.Metric("events_total"), turns)
			}
		})
	}
}

func TestANativeAnswerThatKeepsTheIDIsNoEcho(t *testing.T) {
	f := natsServer(t)
	publish, heard := native(t, f)
	n := f.Start(t, f.Bridge("both"))
	s := n.Subscribe(`<topic>/done</topic>`)
	n.Publish(`{"@id":"job1","@topic":"/todo"}`)
	_, payload, _ := strings.Cut(linktest.Heard(t, heard), " ")
	publish("done", payload)
	linktest.Expect(t, s, "job1")
}

func TestWhatOneBridgePassesOverMayComeInByAnother(t *testing.T) {
	f, other := natsServer(t), natsServer(t)
	n := f.Start(t, f.Bridge("in", `<subscription><require>absent</require></subscription>`)+other.Bridge("in"))
	s := n.Subscribe(`<filter/>`)
	const event = `{"@id":"e1","@time":1000}`
	f.Start(t, f.Bridge("out")).Publish(event)
	n.AwaitMetric("link_skipped_total", 1)
	f.Start(t, other.Bridge("out")).Publish(event)
	linktest.Expect(t, s, "e1")
}

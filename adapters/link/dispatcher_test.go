package link_test

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func TestSeveralDispatchersDeliverOnce(t *testing.T) {
	f := natsServer(t)
	body := f.Dispatcher() + `<dispatcher use="mqtt" url="mqtt://` + brokertest.Mosquitto(t, "").Address + `"/>`
	sender, receiver := linktest.Start(t, body, components...), linktest.Start(t, body, components...)
	here, there := sender.Subscribe(`<filter/>`), receiver.Subscribe(`<filter/>`)
	sender.Publish(`{"@id":"a"}{"@id":"b"}`)
	receiver.AwaitMetric("link_received_total", 4)
	sender.Publish(`{"@id":"c"}`)
	linktest.Expect(t, here, "a b c")
	linktest.Expect(t, there, "a b c")
}

func TestWhatABridgeBringsInGoesOutThroughTheDispatcherButNotBack(t *testing.T) {
	bridged, dispatched := natsServer(t), natsServer(t)
	publish, heardBack := native(t, bridged)
	_, heardOn := native(t, dispatched)
	n := bridged.Start(t, bridged.Bridge("both")+dispatched.Dispatcher())
	publish("t", `{"@id":"theirs"}`)
	ct.Says(t, linktest.Heard(t, heardOn), "theirs")
	n.AwaitMetric("events_total", 1)
	n.Publish(`{"@id":"ours"}`)
	ct.Says(t, linktest.Heard(t, heardBack), "ours")
}

func TestNothingIsLostWhileTheStoreIsFull(t *testing.T) {
	f := natsServer(t)
	publish, _ := native(t, f)
	var full atomic.Bool
	full.Store(true)
	n := f.Start(t, f.Dispatcher()+`<inputFilters><filter use="full"/></inputFilters>`, linktest.Full(&full))
	s := n.Subscribe(`<filter/>`)
	publish("t", `{"@id":"a"}{"@id":"b"}`)
	n.AwaitLog("no room")
	full.Store(false)
	n.RunUntil("both to be taken", func() bool { return n.Metric("events_total") == 2 })
	linktest.Expect(t, s, "a b")
}

func TestWhatComesInHasTheLinksPrincipal(t *testing.T) {
	f := natsServer(t)
	publish, _ := native(t, f)
	named := f.With("principal", "plant")
	for body, want := range map[string]string{f.Dispatcher(): "", f.Bridge("in"): "", named.Dispatcher(): "plant", named.Bridge("in"): "plant"} {
		s := f.Start(t, body).Subscribe(`<filter/>`)
		publish("t", "x")
		ct.Equal(t, linktest.NextEvent(t, s).Origin().Principal.Name, want)
	}
}

func TestPushDownEndsWhenAskedOrPastItsLimit(t *testing.T) {
	f := natsServer(t)
	publish, _ := native(t, f)
	all := f.Start(t, f.With("pushDown", "false").Dispatcher())
	publish("unwanted", "x")
	all.AwaitMetric("events_total", 1)

	n := f.Start(t, f.Dispatcher())
	var topics strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&topics, "<topic>/t/%d</topic>", i)
	}
	n.Subscribe("<subscription>" + topics.String() + "</subscription>")
	ct.Equal(t, n.Metric("link_filters"), 1000)
	n.Subscribe(`<topic>/more</topic>`)
	ct.Equal(t, n.Metric("link_filters"), 1)
}

func TestAChangedDispatcherKeepsItsSubscribersAndTellsThem(t *testing.T) {
	f := natsServer(t)
	publish, _ := native(t, f)
	n := f.Start(t, f.Dispatcher())
	s := n.Subscribe(`<topic>/t</topic>`)
	ct.Must(t, n.Change(f.With("format", "json").Dispatcher()))
	publish("t", `{"@id":"after"}`)
	linktest.Expect(t, s, "gap after")
}

func TestAServerThatNeverAnswersIsGivenUpOn(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	defer listener.Close()
	for _, entry := range []string{`use="nats" url="nats`, `use="amqp" url="amqp`, `use="mqtt" url="mqtt`, `use="mqtt" version="3.1.1" url="mqtt`} {
		_, err := linktest.Try(t, `<dispatcher timeout="50ms" `+entry+`://`+listener.Addr().String()+`"/>`, components...)
		ct.Refused(t, err, core.CodeUnavailable, "cannot connect to", "timeout of 50ms")
	}
}

func TestTheLogIsNotFlooded(t *testing.T) {
	f := natsServer(t)
	publish, _ := native(t, f)
	n := f.Start(t, f.Dispatcher()+`<limits event="1KiB"/>`)
	n.Subscribe(`<filter/>`)
	for range 100 {
		publish("t", strings.Repeat("x", 2000))
	}
	n.AwaitMetric("link_refused_total", 100)
	ct.Equal(t, strings.Count(n.Log.String(), "was refused"), 20)
	ct.Says(t, n.Log.String(), "not logged for up to 10s")
}

func TestDurableSubscriptionsAreToldThatALinkWasNotRunning(t *testing.T) {
	f, notifications := natsServer(t), make(chan core.Notification, 10)
	kept := core.Policy{Tag: "kept", New: func(*core.Build) (core.Delivery, error) {
		return core.Delivery{Durable: true, Sink: func(_ *core.Tx, n core.Notification) { notifications <- n }}, nil
	}}
	const standing = `<notification><plugin use="kept"/></notification><subscribe name="s"><filter/><notification><kept/></notification></subscribe>`
	n := f.Start(t, standing+f.Dispatcher(), kept)
	ct.Equal(t, len(notifications), 1)
	ct.Says(t, (<-notifications).Reason, "was not running")
	ct.Must(t, n.Change(standing+f.Dispatcher()+natsServer(t).Bridge("in")))
	n.AwaitUp()
	ct.Equal(t, len(notifications), 0)
}

package mqtt_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/espalier-pubsub/espalier/adapters/mqtt"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func farOf(s *brokertest.Server, version string) linktest.Far {
	return linktest.Far{Driver: mqtt.Driver, Params: []string{"url", "mqtt://" + s.Address, "version", version}, Server: s}
}

func inEachVersion(t *testing.T, test func(t *testing.T, s *brokertest.Server, version string)) {
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) { test(t, brokertest.Mosquitto(t, ""), version) })
	}
}

func done(t *testing.T, token paho3.Token) {
	t.Helper()
	ct.Equal(t, token.WaitTimeout(linktest.Patience), true)
	ct.Must(t, token.Error())
}

func connect(t *testing.T, s *brokertest.Server) paho3.Client {
	client := paho3.NewClient(paho3.NewClientOptions().AddBroker("tcp://" + s.Address).SetClientID(rand.Text()).SetAutoReconnect(false))
	done(t, client.Connect())
	t.Cleanup(func() { client.Disconnect(0) })
	return client
}

func TestDriver(t *testing.T) {
	inEachVersion(t, func(t *testing.T, s *brokertest.Server, version string) { linktest.TestDriver(t, farOf(s, version)) })
}

func TestTopics(t *testing.T) {
	inEachVersion(t, func(t *testing.T, s *brokertest.Server, version string) {
		linktest.TestTopics(t, farOf(s, version), func(t *testing.T) linktest.Native {
			client := connect(t, s)
			return linktest.Native{
				Publish: func(topic, payload string) { done(t, client.Publish(topic, 1, false, payload)) },
				Subscribe: func(filter string) <-chan string {
					heard := make(chan string, 100)
					done(t, client.Subscribe(filter, 1, func(_ paho3.Client, m paho3.Message) { heard <- m.Topic() + " " + string(m.Payload()) }))
					return heard
				},
			}
		})
	})
}

func TestSecurity(t *testing.T) {
	inEachVersion(t, func(t *testing.T, s *brokertest.Server, version string) {
		linktest.TestSecurity(t, linktest.Far{Driver: mqtt.Driver, Params: []string{"version", version}}, s, "mqtts", "uthorized")
	})
}

func TestRetainedReplaysAreSkippedUnlessAskedForAndThenMarked(t *testing.T) {
	inEachVersion(t, func(t *testing.T, s *brokertest.Server, version string) {
		f, client := farOf(s, version), connect(t, s)
		done(t, client.Publish("door", 1, true, `{"@id":"old"}`))
		live := f.Start(t, f.Dispatcher()).Subscribe(`<filter/>`)
		asked := f.Start(t, f.With("retained", "true").Dispatcher()).Subscribe(`<filter/>`)
		done(t, client.Publish("door", 1, true, `{"@id":"new"}`))
		linktest.Expect(t, live, "new")
		old, fresh := linktest.NextEvent(t, asked), linktest.NextEvent(t, asked)
		ct.Equal(t, old.ID+" "+old.Get("@retained").String()+" "+fresh.ID, "old true new")
		ct.Equal(t, fresh.Has("@retained"), false)
	})
}

func TestASession(t *testing.T) {
	inEachVersion(t, func(t *testing.T, s *brokertest.Server, version string) {
		client := connect(t, s)
		linktest.TestSession(t, farOf(s, version), func(topic, payload string) { done(t, client.Publish(topic, 1, false, payload)) })
	})
}

func TestWithoutAcknowledgements(t *testing.T) {
	inEachVersion(t, func(t *testing.T, s *brokertest.Server, version string) {
		f := farOf(s, version).With("qos", "0")
		subscription := f.Start(t, f.Dispatcher()).Subscribe(`<filter/>`)
		f.Start(t, f.Dispatcher()).Publish(`{"@id":"a"}{"@id":"b"}`)
		linktest.Expect(t, subscription, "a b")
	})
}

func TestVersion5KeepsToWhatTheBrokerAnnouncesAndReportsItsRefusals(t *testing.T) {
	permissions := filepath.Join(t.TempDir(), "acl")
	ct.Must(t, os.WriteFile(permissions, []byte("topic readwrite open/#\n"), 0o600))
	f := farOf(brokertest.Mosquitto(t, "max_packet_size 1000\nmax_inflight_messages 2\nacl_file "+permissions), "5")
	n, s := f.Start(t, f.Dispatcher()), f.Start(t, f.Dispatcher()).Subscribe(`<topic>/open</topic>`)
	ct.Refused(t, n.TryPublish(`{"@topic":"/shut"}`), core.CodeDenied, "not authorized")
	ct.Refused(t, n.TryPublish(`{"@topic":"/open","x":"`+strings.Repeat("x", 1000)+`"}`), core.CodeTooLarge, "maximum of 1000")
	ct.Refused(t, n.TryPublish(`{"@topic":"/open`+strings.Repeat("/x", 200)+`"}`), core.CodeDenied, "201 levels")
	n.Publish(strings.Repeat(`{"@id":"e","@topic":"/open"}`, 50))
	linktest.Expect(t, s, strings.Repeat("e ", 50))
	ct.Equal(t, n.Metric("link_connections_total"), 1)

	f = farOf(brokertest.Mosquitto(t, "max_qos 0"), "5")
	s = f.Start(t, f.Dispatcher()).Subscribe(`<filter/>`)
	f.Start(t, f.Dispatcher()).Publish(`{"@id":"plain"}`)
	linktest.Expect(t, s, "plain")
}

func TestAMessageThatVersion3CanOnlyHangUpOnIsSetAside(t *testing.T) {
	f := farOf(brokertest.Mosquitto(t, "max_packet_size 1000"), "3.1.1")
	s := f.Start(t, f.Bridge("in")).Subscribe(`<filter/>`)
	large := `{"@id":"large","x":"` + strings.Repeat("x", 1000) + `"}`

	told := f.Start(t, f.With("maxPayload", "900").Bridge("out"))
	told.Publish(large + `{"@id":"a"}`)
	linktest.Expect(t, s, "a")
	told.AwaitMetric("link_unsent_total", 1)
	ct.Says(t, told.Log.String(), "maxPayload")

	untold := f.Start(t, f.With("deadLetter", "failed", "maxDeliveries", "2").Bridge("out"))
	untold.Publish(large + `{"@id":"b"}`)
	untold.RunUntil("the mailbox to empty", func() bool { return untold.Metric("link_waiting") == 0 })
	linktest.Expect(t, s, "b")
	letter := untold.DeadLetter("failed")
	ct.Equal(t, letter.Events[0].ID, "large")
	ct.Says(t, letter.Reason, "sending it failed 2 times")
}

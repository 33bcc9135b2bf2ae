package amqp_test

import (
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/espalier-pubsub/espalier/adapters/amqp"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

const exchange = "amq.topic"

type rabbit struct {
	linktest.Far
	server *brokertest.Server
}

// One test, so that one server does for all.
func TestRabbitMQ(t *testing.T) {
	s := brokertest.RabbitMQ(t)
	r := rabbit{linktest.Far{Driver: amqp.Driver, Params: []string{"url", "amqp://" + s.Address}, Server: s}, s}
	t.Run("Topics", func(t *testing.T) { linktest.TestTopics(t, r.Far, r.native) })
	t.Run("Security", func(t *testing.T) {
		linktest.TestSecurity(t, linktest.Far{Driver: amqp.Driver}, s, "amqps", "username or password")
	})
	t.Run("ASession", func(t *testing.T) {
		linktest.TestSession(t, r.Far, r.native(t).Publish)
		_, err := r.channel(t).QueueDelete("plant1", false, false, false)
		ct.Must(t, err)
	})
	t.Run("RefusalsCostNoConnection", r.refusals)
	t.Run("AFullQueueHoldsABridgeBack", r.fullQueue)
	t.Run("ADeletedQueueGivesAGapNotice", r.deletedQueue)
	t.Run("Driver", func(t *testing.T) { linktest.TestDriver(t, r.Far) })
}

func (r rabbit) channel(t *testing.T) *amqp091.Channel {
	connection, err := amqp091.Dial("amqp://" + r.server.Address)
	ct.Must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	ct.Must(t, err)
	ct.Must(t, channel.Confirm(false))
	return channel
}

func bound(t *testing.T, channel *amqp091.Channel, filter string, arguments amqp091.Table) string {
	queue, err := channel.QueueDeclare("", false, true, true, false, arguments)
	ct.Must(t, err)
	ct.Must(t, channel.QueueBind(queue.Name, filter, exchange, false, nil))
	return queue.Name
}

func listen(t *testing.T, channel *amqp091.Channel, queue string) <-chan string {
	deliveries, err := channel.Consume(queue, "", true, true, false, false, nil)
	ct.Must(t, err)
	heard := make(chan string, 100)
	go func() {
		for d := range deliveries {
			heard <- d.RoutingKey + " " + string(d.Body)
		}
	}()
	return heard
}

func (r rabbit) native(t *testing.T) linktest.Native {
	channel := r.channel(t)
	return linktest.Native{
		Publish: func(topic, payload string) {
			confirmation, err := channel.PublishWithDeferredConfirm(exchange, topic, false, false, amqp091.Publishing{Body: []byte(payload)})
			ct.Must(t, err)
			ct.Equal(t, confirmation.Wait(), true)
		},
		Subscribe: func(filter string) <-chan string { return listen(t, channel, bound(t, channel, filter, nil)) },
	}
}

func (r rabbit) refusals(t *testing.T) {
	limited := r.With("user", brokertest.User, "password", brokertest.Password)
	n, bridged := r.Start(t, limited.Dispatcher()), r.Start(t, limited.Bridge("out"))
	_, err := n.TrySubscribe(`<topic>/shut</topic>`)
	ct.Refused(t, err, core.CodeUnavailable, "ACCESS_REFUSED")
	s := n.Subscribe(`<topic>/open</topic>`)

	denied, long := `{"@topic":"/shut"}`, `{"@topic":"/open/`+strings.Repeat("x", 251)+`"}`
	large := `{"@topic":"/open","x":"` + strings.Repeat("x", brokertest.RabbitMQMessageSize) + `"}`
	ct.Refused(t, n.TryPublish(denied), core.CodeDenied, "ACCESS_REFUSED")
	ct.Refused(t, n.TryPublish(large), core.CodeDenied, "larger than")
	ct.Refused(t, n.TryPublish(long), core.CodeDenied, "256 bytes")
	bridged.Publish(denied + long + large + `{"@id":"a","@topic":"/open"}{"@id":"b","@topic":"/open"}`)
	linktest.Expect(t, s, "a b")
	bridged.AwaitMetric("link_unsent_total", 3)
	ct.Equal(t, n.Metric("link_connections_total")+bridged.Metric("link_connections_total"), 2)

	_, err = linktest.Try(t, r.With("exchange", "missing").Dispatcher(), linktest.Components(amqp.Driver)...)
	ct.Refused(t, err, core.CodeUnavailable, "no exchange 'missing'")
}

func (r rabbit) fullQueue(t *testing.T) {
	channel := r.channel(t)
	queue := bound(t, channel, "jobs", amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	n := r.Start(t, r.With("format", "raw").Bridge("out"))
	n.Publish(`{"@topic":"/jobs","value":1}`)
	n.AwaitMetric("link_waiting", 0)
	n.Publish(`{"@topic":"/jobs","value":2}`)
	n.AwaitLog("did not take a message")
	ct.Equal(t, n.Metric("link_waiting"), 1)
	heard := listen(t, channel, queue)
	ct.Equal(t, linktest.Heard(t, heard), "jobs 1")
	n.AwaitUp()
	ct.Equal(t, linktest.Heard(t, heard), "jobs 2")
}

func (r rabbit) deletedQueue(t *testing.T) {
	n, channel := r.Start(t, r.With("remote", "t", "session", "doomed").Bridge("in")), r.channel(t)
	s := n.Subscribe(`<filter/>`)
	_, err := channel.QueueDelete("doomed", false, false, false)
	ct.Must(t, err)
	n.AwaitMetric("link_up", 0)
	n.AwaitUp()
	r.native(t).Publish("t", `{"@id":"again"}`)
	linktest.Expect(t, s, "gap again")
}

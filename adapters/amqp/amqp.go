// Package amqp links Espalier to a topic exchange of an AMQP 0-9-1 broker that confirms publishes, as RabbitMQ does.
package amqp

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// Driver speaks AMQP 0-9-1.
var Driver = link.Driver{
	Name:       "amqp",
	Broker:     "an AMQP broker",
	ExampleURL: "amqp://127.0.0.1:5672",
	Schemes:    map[string]int{"amqp": 5672},
	TLSSchemes: map[string]int{"amqps": 5671},
	Params:     core.Params{core.String("exchange").Default("amq.topic").Doc("For AMQP: the topic exchange, which must exist.")},
	Namespace:  "exchange",
	Topics:     &link.Topics{Separator: ".", One: "*", Rest: "#"},
	New:        newDial,
}

// Dispatcher is the dispatcher "amqp".
var Dispatcher = link.Dispatcher(Driver)

// longestName is the limit of AMQP's short strings: routing keys, content types, and the names of queues and exchanges.
const longestName = 255

type settings struct {
	link.Endpoint
	exchange string
}

func newDial(args *core.Args, to link.Endpoint) (link.Dial, error) {
	s := settings{to, args.String("exchange")}
	if s.exchange == "" || len(s.exchange) > longestName {
		return nil, args.Errorf("exchange", "the name of an exchange has 1 to %d bytes", longestName)
	}
	if len(to.Session) > longestName || strings.HasPrefix(to.Session, "amq.") {
		return nil, args.Errorf("session", `session names a queue, so it has at most %d bytes and does not begin with "amq."`, longestName)
	}
	return s.connect, nil
}

// conn has a connection for each direction. A broker that is short of memory stops reading from one that
// publishes, and would not see the acknowledgements that relieve it.
type conn struct {
	*publisher
	*consumer // nil if the link only sends
}

func (s settings) connect(ctx context.Context, host link.Host) (_ link.Conn, err error) {
	c := conn{publisher: &publisher{exchange: s.exchange}}
	if c.publisher.connection, err = s.open(ctx, host, c.publisher.prepare); err != nil {
		return nil, err
	}
	if s.Receives {
		c.consumer = &consumer{settings: s, host: host}
		if c.consumer.connection, err = s.open(ctx, host, c.consumer.prepare); err != nil {
			hangUp(c.publisher.connection)
			return nil, err
		}
	}
	return c, nil
}

// open makes a connection and prepares it, all within the context.
func (s settings) open(ctx context.Context, host link.Host, prepare func(*amqp091.Connection) error) (*amqp091.Connection, error) {
	socket, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	config := amqp091.Config{
		Vhost: strings.TrimPrefix(s.URL.Path, "/"), Heartbeat: max(s.Timeout, time.Second), Properties: amqp091.NewConnectionProperties(),
		Dial: func(string, string) (net.Conn, error) { return socket, nil },
	}
	config.Properties.SetClientConnectionName("espalier")
	if s.User != "" {
		config.SASL = []amqp091.Authentication{&amqp091.PlainAuth{Username: s.User, Password: s.Password}}
	} else if s.TLS != nil && len(s.TLS.Certificates) > 0 {
		config.SASL = []amqp091.Authentication{&amqp091.ExternalAuth{}}
	}
	connection, err := amqp091.DialConfig("amqp://"+s.URL.Host, config) // the socket has TLS already, if it is wanted
	if err == nil {
		err = prepare(connection)
	}
	if err != nil {
		_ = socket.Close()
		return nil, errors.Join(ctx.Err(), err)
	}
	lost := connection.NotifyClose(make(chan *amqp091.Error, 1))
	go func() { host.Fail(reasonOf(lost)) }()
	return connection, nil
}

// reasonOf waits for a connection or channel to close.
func reasonOf(closed <-chan *amqp091.Error) error {
	if reason := <-closed; reason != nil {
		return reason
	}
	return amqp091.ErrClosed
}

// refusalOf returns the refusal in an error that cost only a channel, and would come again.
func refusalOf(err error) error {
	reply, ok := errors.AsType[*amqp091.Error](err)
	if !ok || reply.Code != amqp091.AccessRefused && reply.Code != amqp091.PreconditionFailed && reply.Code != amqp091.ContentTooLarge {
		return nil
	}
	return link.Refusal("the AMQP broker refused it: %s", reply.Reason)
}

func checkKey(key string) error {
	if len(key) > longestName {
		return link.Refusal("the routing key has %d bytes, and AMQP takes %d", len(key), longestName)
	}
	return nil
}

func hangUp(connection *amqp091.Connection) {
	const farewell = 250 * time.Millisecond
	_ = connection.CloseDeadline(time.Now().Add(farewell))
}

func (c conn) CarriesMarks() bool { return true }

func (c conn) Close() {
	if hangUp(c.publisher.connection); c.consumer != nil {
		hangUp(c.consumer.connection)
	}
}

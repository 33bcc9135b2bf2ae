package mqtt

import (
	"context"
	"net"
	"net/url"

	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/espalier-pubsub/espalier/adapters/link"
)

// conn3 speaks MQTT 3.1.1, in which a message has nothing but a topic and a payload, and a broker cannot
// refuse one except by hanging up.
type conn3 struct {
	client  paho3.Client
	socket  net.Conn
	qos     byte
	waiting chan paho3.Message
	closed  chan struct{}
}

func connect3(ctx context.Context, s settings, host link.Host) (link.Conn, error) {
	const protocolLevel = 4
	socket, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn3{socket: socket, qos: s.qos, waiting: make(chan paho3.Message, mostWaiting), closed: make(chan struct{})}
	options := paho3.NewClientOptions().SetProtocolVersion(protocolLevel).
		SetCustomOpenConnectionFn(func(*url.URL, paho3.ClientOptions) (net.Conn, error) { return socket, nil }).
		SetClientID(s.clientID()).SetCleanSession(s.Session == "").SetUsername(s.User).SetPassword(s.Password).
		SetKeepAlive(s.keepAlive()).SetPingTimeout(s.Timeout).SetConnectTimeout(s.Timeout).SetWriteTimeout(s.Timeout).
		SetAutoReconnect(false).SetAutoAckDisabled(true).
		SetConnectionLostHandler(func(_ paho3.Client, err error) { host.Fail(err) }).
		SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) {
			select {
			case c.waiting <- m:
			case <-c.closed:
			}
		})
	options.Servers = []*url.URL{s.URL}
	c.client = paho3.NewClient(options)
	if err := await(ctx, c.client.Connect()); err != nil {
		close(c.closed)
		_ = socket.Close()
		return nil, err
	}
	go c.deliver(host)
	return c, nil
}

func await(ctx context.Context, token paho3.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *conn3) deliver(host link.Host) {
	var messages []link.Message
	for batch := range link.Batches(c.closed, c.waiting) {
		messages = messages[:0]
		for _, m := range batch {
			messages = append(messages, link.Message{Topic: m.Topic(), Payload: m.Payload(), Retained: m.Retained()})
		}
		if host.Deliver(messages) != nil {
			return
		}
		for _, m := range batch {
			m.Ack()
		}
	}
}

func (c *conn3) Subscribe(ctx context.Context, filter string) error {
	const failure = 0x80
	if err := checkTopic(filter); err != nil {
		return err
	}
	token := c.client.Subscribe(filter, c.qos, nil)
	if err := await(ctx, token); err != nil {
		return err
	}
	for _, code := range token.(*paho3.SubscribeToken).Result() {
		if code == failure {
			return link.Refusal("the MQTT broker refused the subscription")
		}
	}
	return nil
}

func (c *conn3) Unsubscribe(ctx context.Context, filter string) error {
	return await(ctx, c.client.Unsubscribe(filter))
}

func (c *conn3) Send(ctx context.Context, messages []link.Message) error {
	const lengthAndID = 4
	var tokens []paho3.Token
	for i := range messages {
		m := &messages[i]
		if m.Refused = checkTopic(m.Topic); m.Refused == nil {
			m.Refused = checkSize(lengthAndID+len(m.Topic)+len(m.Payload), largestPacket)
		}
		if m.Refused == nil {
			tokens = append(tokens, c.client.Publish(m.Topic, c.qos, false, m.Payload))
		}
	}
	for _, token := range tokens {
		if err := await(ctx, token); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn3) CarriesMarks() bool { return false }

func (c *conn3) Close() {
	const farewellMilliseconds = 250
	close(c.closed)
	c.client.Disconnect(farewellMilliseconds)
	_ = c.socket.Close()
}

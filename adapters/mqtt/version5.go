package mqtt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/espalier-pubsub/espalier/adapters/link"
)

// conn5 speaks MQTT 5.
type conn5 struct {
	settings
	client  *paho.Client
	session *state.State
	socket  net.Conn
	waiting chan *paho.Publish
	closed  chan struct{}

	// What the broker has announced.
	largestPacket int
	numbers       bool // it takes subscription identifiers

	subscribed atomic.Int64 // how many subscriptions have been made, and so the identifier of the latest
}

const (
	acknowledgeEvery = 10 * time.Millisecond
	firstFailure     = 0x80 // of the reason codes
)

func connect5(ctx context.Context, s settings, host link.Host) (link.Conn, error) {
	socket, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn5{
		settings: s, session: state.NewInMemory(), socket: packets.NewThreadSafeConn(socket),
		waiting: make(chan *paho.Publish, mostWaiting), closed: make(chan struct{}), largestPacket: largestPacket, numbers: true,
	}
	c.client = paho.NewClient(paho.ClientConfig{
		Conn: c.socket, Session: c.session, PacketTimeout: s.Timeout,
		EnableManualAcknowledgment: true, SendAcksInterval: acknowledgeEvery,
		OnPublishReceived:  []func(paho.PublishReceived) (bool, error){c.onPublish},
		OnClientError:      host.Fail,
		OnServerDisconnect: func(d *paho.Disconnect) { host.Fail(fmt.Errorf("the broker hung up: %s", reasonOf(d.ReasonCode))) },
	})
	answer, err := c.client.Connect(ctx, s.greeting())
	if answer != nil && answer.ReasonCode >= firstFailure {
		err = fmt.Errorf("the broker refused the connection: %s", reasonOf(answer.ReasonCode))
	}
	if err != nil {
		return nil, err
	}
	if announced := answer.Properties; announced != nil {
		if c.numbers = announced.SubIDAvailable; announced.MaximumQoS != nil {
			c.qos = min(c.qos, *announced.MaximumQoS)
		}
		if announced.MaximumPacketSize != nil {
			c.largestPacket = int(min(*announced.MaximumPacketSize, largestPacket))
		}
	}
	go c.deliver(host)
	return c, nil
}

// greeting announces no Maximum Packet Size, since the broker would drop larger messages and tell nobody.
func (s settings) greeting() *paho.Connect {
	connect := &paho.Connect{
		ClientID: s.clientID(), CleanStart: s.Session == "", KeepAlive: uint16(s.keepAlive() / time.Second),
		Username: s.User, UsernameFlag: s.User != "", Password: []byte(s.Password), PasswordFlag: s.Password != "",
		Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(mostWaiting)), RequestProblemInfo: true},
	}
	if s.Session != "" {
		connect.Properties.SessionExpiryInterval = new(uint32(math.MaxUint32)) // never
	}
	return connect
}

func (c *conn5) onPublish(received paho.PublishReceived) (handled bool, _ error) {
	select {
	case c.waiting <- received.Packet:
	case <-c.closed:
	}
	return true, nil
}

func (c *conn5) deliver(host link.Host) {
	var messages []link.Message
	var seen copies
	for batch := range link.Batches(c.closed, c.waiting) {
		messages = messages[:0]
		for _, p := range batch {
			if !seen.isCopy(p, c.subscribed.Load()) {
				messages = append(messages, link.Message{
					Topic: p.Topic, Payload: p.Payload, Retained: p.Retain,
					ContentType: p.Properties.ContentType, Mark: p.Properties.User.Get(link.MarkHeader),
				})
			}
		}
		if host.Deliver(messages) != nil {
			return
		}
		for _, p := range batch {
			if err := c.client.Ack(p); err != nil {
				return // the connection is lost, which the client reports
			}
		}
	}
}

// copies knows a message that a broker sends once for each filter, as Mosquitto does while a wider filter is
// replacing others. Such copies come together, and differ only in their subscription identifiers.
type copies struct {
	latest      *paho.Publish
	identifiers []int // under which it has come
	subscribed  int64 // when it first did; a later subscription cannot have been sent a copy
}

func (s *copies) isCopy(p *paho.Publish, subscribed int64) bool {
	if p.Properties.SubscriptionIdentifier == nil || p.Retain {
		s.latest = nil
		return false
	}
	id := *p.Properties.SubscriptionIdentifier
	isCopy := s.latest != nil && int64(id) <= s.subscribed && !slices.Contains(s.identifiers, id) &&
		p.Topic == s.latest.Topic && bytes.Equal(p.Payload, s.latest.Payload)
	if !isCopy {
		s.latest, s.identifiers, s.subscribed = p, s.identifiers[:0], subscribed
	}
	s.identifiers = append(s.identifiers, id)
	return isCopy
}

func (c *conn5) Subscribe(ctx context.Context, filter string) error {
	const sendNoRetained, largestIdentifier = 2, 1<<28 - 1
	if err := checkTopic(filter); err != nil {
		return err
	}
	options := paho.SubscribeOptions{Topic: filter, QoS: c.qos, NoLocal: true}
	if !c.Retained {
		options.RetainHandling = sendNoRetained
	}
	request := &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{options}}
	if id := c.subscribed.Add(1); c.numbers && id <= largestIdentifier {
		request.Properties = &paho.SubscribeProperties{SubscriptionIdentifier: new(int(id))}
	}
	answer, err := c.client.Subscribe(ctx, request)
	switch {
	case answer != nil && len(answer.Reasons) == 1 && answer.Reasons[0] >= firstFailure:
		return link.Refusal("the MQTT broker refused the subscription: %s", reasonOf(answer.Reasons[0]))
	case errors.Is(err, paho.ErrInvalidArguments):
		return link.Refusal("%w", err)
	}
	return err
}

func (c *conn5) Unsubscribe(ctx context.Context, filter string) error {
	_, err := c.client.Unsubscribe(ctx, &paho.Unsubscribe{Topics: []string{filter}})
	return err
}

// Send goes through the client's session, because its Publish either waits for each answer in turn or
// reports none. The session keeps to the broker's Receive Maximum.
func (c *conn5) Send(ctx context.Context, messages []link.Message) error {
	answers := make([]<-chan packets.ControlPacket, len(messages))
	for i := range messages {
		packet, err := c.packetOf(&messages[i])
		if messages[i].Refused = err; err != nil {
			continue
		}
		if c.qos > 0 {
			if answers[i], err = c.session.AddToSession(ctx, packet); err != nil {
				return err
			}
		}
		if _, err := packet.WriteTo(c.socket); err != nil {
			return err
		}
	}
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		select {
		case packet := <-answer:
			if err := judge(packet, &messages[i]); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (c *conn5) packetOf(m *link.Message) (*packets.Publish, error) {
	if err := checkTopic(m.Topic); err != nil {
		return nil, err
	}
	packet := &packets.Publish{
		Topic: m.Topic, Payload: m.Payload, QoS: c.qos, PacketID: 1,
		Properties: &packets.Properties{ContentType: m.ContentType, User: []packets.User{{Key: link.MarkHeader, Value: m.Mark}}},
	}
	if !isPlainString(m.ContentType) {
		packet.Properties.ContentType = ""
	}
	size, err := packet.WriteTo(io.Discard)
	if err != nil {
		return nil, link.Refusal("MQTT cannot carry it: %w", err)
	}
	return packet, checkSize(int(size), c.largestPacket)
}

// isPlainString reports whether no broker may take the text for a malformed packet.
func isPlainString(text string) bool {
	return len(text) <= longestString && !slices.ContainsFunc([]byte(text), func(b byte) bool { return b < ' ' || b > '~' })
}

func judge(answer packets.ControlPacket, m *link.Message) error {
	ack, ok := answer.Content.(*packets.Puback)
	switch {
	case !ok:
		return errors.New("the connection was lost before the broker acknowledged")
	case isFinal(ack.ReasonCode):
		m.Refused = link.Refusal("the MQTT broker refused it: %s", reasonOf(ack.ReasonCode))
	case ack.ReasonCode >= firstFailure:
		return fmt.Errorf("the broker did not take a message: %s", reasonOf(ack.ReasonCode))
	}
	return nil
}

func (c *conn5) CarriesMarks() bool { return true }

func (c *conn5) Close() {
	const farewell = 250 * time.Millisecond
	close(c.closed)
	_ = c.socket.SetWriteDeadline(time.Now().Add(farewell))
	_ = c.client.Disconnect(&paho.Disconnect{})
	_ = c.session.Close()
}

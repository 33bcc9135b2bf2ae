package main

import (
	"context"
	"errors"
	"regexp"

	"github.com/nats-io/nats.go"
)

// natsServer is the makers' own command, at the version in go.mod, with its defaults.
var natsServer = server{
	name: "nats-server", module: ".", command: "github.com/nats-io/nats-server/v2",
	args:    []string{"--addr", "127.0.0.1", "--port", "-1"},
	serving: regexp.MustCompile(`Listening for client connections on (\S+)`),
}

// natsBroker is NATS core at an address. It selects by subject.
type natsBroker string

const (
	natsPeer     = "NATS core"
	quoteSubject = "quotes.ACME"
)

func (address natsBroker) subscribe(_ context.Context, receive func([]byte), fail func(error)) (func(), error) {
	conn, err := nats.Connect(string(address), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { fail(err) }))
	if err != nil {
		return nil, err
	}
	_, err = conn.Subscribe(quoteSubject, func(m *nats.Msg) { receive(m.Data) })
	if err = errors.Join(err, conn.Flush()); err != nil {
		conn.Close()
		return nil, err
	}
	return conn.Close, nil
}

func (address natsBroker) publisher(context.Context) (func([]byte) error, func(), error) {
	conn, err := nats.Connect(string(address), nats.WriteBufferSize(clientBuffer))
	if err != nil {
		return nil, nil, err
	}
	return func(payload []byte) error { return conn.Publish(quoteSubject, payload) }, conn.Close, nil
}

package siena

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

const (
	mostWaiting = 256 // messages; then the server waits for us
	mostReading = 64  // connections
	// turn is how long a slow connection keeps those after it waiting, for the sake of their order.
	turn = time.Second
)

// listen takes deliveries at the callback, or else beside the local address by which the server was reached.
func (c *conn) listen(ctx context.Context, local net.Addr) error {
	address := cmp.Or(c.callback, net.JoinHostPort(local.(*net.TCPAddr).IP.String(), "0"))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen for the server's deliveries: %w", err)
	}
	c.handler = "tcp:" + listener.Addr().String()
	context.AfterFunc(c.ctx, func() { listener.Close() })
	arrived := make(chan link.Message, mostWaiting)
	c.running.Go(func() { c.accept(listener, arrived) })
	c.running.Go(func() {
		for batch := range link.Batches(c.ctx.Done(), arrived) {
			if c.host.Deliver(batch) != nil {
				return
			}
		}
	})
	return nil
}

func (c *conn) accept(listener net.Listener, arrived chan<- link.Message) {
	reading := make(chan struct{}, mostReading)
	for {
		reading <- struct{}{}
		socket, err := listener.Accept()
		if err != nil {
			c.host.Fail(err)
			return
		}
		read, queued := make(chan struct{}), make(chan struct{})
		c.running.Go(func() {
			defer func() { close(queued); <-reading }()
			data, err := c.readPacket(socket)
			close(read)
			if m, ok := c.messageOf(data, err); ok {
				select {
				case arrived <- m:
				case <-c.ctx.Done():
				}
			}
		})
		select {
		case <-read:
			<-queued
		case <-time.After(turn):
		}
	}
}

func (c *conn) readPacket(socket net.Conn) ([]byte, error) {
	defer socket.Close()
	defer context.AfterFunc(c.ctx, func() { socket.Close() })()
	deadlineErr := socket.SetReadDeadline(time.Now().Add(c.Timeout))
	data, err := io.ReadAll(io.LimitReader(socket, largestPacket+1))
	if len(data) > largestPacket {
		err = fmt.Errorf("it is longer than %d bytes", largestPacket)
	}
	return data, errors.Join(deadlineErr, err)
}

// messageOf passes over probes, and over whatever is not addressed to this link.
func (c *conn) messageOf(data []byte, readErr error) (link.Message, bool) {
	p, err := decodePacket(data)
	if err = cmp.Or(readErr, err); err != nil {
		return link.Message{Refused: fmt.Errorf("a packet from Siena cannot be read: %w", err)}, p.to == c.id
	}
	if p.method != "PUB" || p.event == nil {
		return link.Message{}, false
	}
	attributes := &core.Event{Fields: p.event}
	if n, ok := attributes.Get(probeName + ".n").Int(); ok && p.to == c.proberID() {
		c.returned.Store(n)
		select {
		case c.answer <- struct{}{}:
		default:
		}
	}
	if p.to != c.id || attributes.Has(probeName) {
		return link.Message{}, false
	}
	return dialect.Read(p.event), true
}

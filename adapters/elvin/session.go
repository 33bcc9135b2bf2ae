package elvin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// mostWaiting is how many notifications wait for the host. Then the router waits, and says if it drops any.
const mostWaiting = 256

// session pairs requests with their replies on one socket, and hands over what the router delivers.
type session struct {
	socket   net.Conn
	host     link.Host
	endpoint link.Endpoint
	arrived  chan link.Message
	ctx      context.Context
	end      context.CancelCauseFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	lastXID uint32
	waiting map[uint32]chan *packet
}

func newSession(socket net.Conn, host link.Host, to link.Endpoint) *session {
	s := &session{socket: socket, host: host, endpoint: to, arrived: make(chan link.Message, mostWaiting), waiting: map[uint32]chan *packet{}}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.running.Go(func() { s.fail(s.read()) })
	s.running.Go(func() {
		for batch := range link.Batches(s.ctx.Done(), s.arrived) {
			_ = host.Deliver(batch) // after an error, go on draining until the router has said goodbye
		}
	})
	return s
}

func (s *session) fail(err error) {
	s.end(err)
	s.socket.Close()
	s.host.Fail(context.Cause(s.ctx))
}

// write needs no lock: a socket finishes one Write before it begins the next. When the context ends it has a
// moment more, so that only a write which is stuck costs the session its farewell.
func (s *session) write(ctx context.Context, frames []byte) error {
	const grace = 250 * time.Millisecond
	defer context.AfterFunc(ctx, func() { _ = s.socket.SetWriteDeadline(time.Now().Add(grace)) })()
	if _, err := s.socket.Write(frames); err != nil {
		s.fail(err)
		return context.Cause(s.ctx)
	}
	return nil
}

// ask sends a request, whose fields after the transaction id body writes, and returns the reply past that id.
func (s *session) ask(ctx context.Context, kind, answer uint32, body func(frame) frame) (*packet, error) {
	replies := make(chan *packet, 1)
	s.mu.Lock()
	s.lastXID = max(s.lastXID+1, 1)
	xid := s.lastXID
	s.waiting[xid] = replies
	s.mu.Unlock()
	defer s.forget(xid)
	if err := s.write(ctx, body(newFrame(kind).word(xid)).sealed()); err != nil {
		return nil, err
	}
	select {
	case reply := <-replies:
		return reply, judge(reply, answer)
	case <-ctx.Done():
		return nil, fmt.Errorf("the router did not answer: %w", context.Cause(ctx))
	case <-s.ctx.Done():
		if len(replies) > 0 { // a router that refuses a connection also closes it
			reply := <-replies
			return reply, judge(reply, answer)
		}
		return nil, context.Cause(s.ctx)
	}
}

func (s *session) forget(xid uint32) (replies chan *packet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	replies = s.waiting[xid]
	delete(s.waiting, xid)
	return replies
}

// judge tells a fault in one request, with a code from 2000 to 2999, from one in the connection.
func judge(reply *packet, wanted uint32) error {
	switch reply.kind {
	case wanted:
		return nil
	case nack:
		code, message := reply.refusal()
		if code/1000 == 2 {
			return link.Refusal("the router says %s", message)
		}
		return fmt.Errorf("the router says %s", message)
	}
	return fmt.Errorf("the router answered with a packet of type %d, not %d", reply.kind, wanted)
}

func (s *session) read() error {
	for r := bufio.NewReader(s.socket); ; {
		p, err := readPacket(r)
		if err == nil {
			err = s.handle(p)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) handle(p *packet) error {
	switch p.kind {
	case notifyDeliver:
		if s.endpoint.Receives {
			select {
			case s.arrived <- messageOf(p):
			case <-s.ctx.Done():
			}
		}
	case connRply, subRply, disconnRply, nack:
		if replies := s.forget(p.word()); replies != nil {
			replies <- p
		} else if p.kind == nack {
			_, message := p.refusal()
			return fmt.Errorf("the router says %s", message)
		}
	case dropWarn:
		s.host.Missed(core.UnknownCount, "the Elvin router dropped notifications that were not read in time")
	case testConn:
		return s.write(s.ctx, newFrame(confConn).sealed())
	case confConn:
	case disconn:
		return farewell(p)
	default:
		return fmt.Errorf("the router sent a packet of type %d, which a client does not expect", p.kind)
	}
	return nil
}

func messageOf(p *packet) link.Message {
	attributes := p.attributes()
	if p.fault != nil {
		return link.Message{Refused: fmt.Errorf("a notification from Elvin cannot be read: %w", p.fault)}
	}
	return dialect.Read(attributes)
}

// farewell explains a Disconn. A redirection is not followed: a link connects only where its configuration says.
func farewell(p *packet) error {
	const closing, redirecting, protocolErrors = 1, 2, 4
	switch reason, address := p.word(), p.text(); reason {
	case closing:
		return errors.New("the router is closing down")
	case redirecting:
		return fmt.Errorf("the router sends its clients to %s; change url to follow", core.Quote(address))
	case protocolErrors:
		return errors.New("the router hung up for repeated protocol errors")
	default:
		return fmt.Errorf("the router hung up, for the reason %d", reason)
	}
}

// keepAlive ends the session unless the router answers a check within each timeout.
func (s *session) keepAlive(check func(context.Context) error) {
	s.running.Go(func() {
		for {
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(s.endpoint.Timeout):
			}
			ctx, cancel := context.WithTimeout(s.ctx, s.endpoint.Timeout)
			err := check(ctx)
			if cancel(); err != nil {
				s.fail(err)
			}
		}
	})
}

// Close implements [link.Conn]. The protocol has a client ask before it hangs up.
func (s *session) Close() {
	ctx, cancel := context.WithTimeout(s.ctx, min(s.endpoint.Timeout, time.Second))
	defer cancel()
	_, _ = s.ask(ctx, disconnRqst, disconnRply, func(f frame) frame { return f })
	s.abandon()
}

func (s *session) abandon() {
	s.fail(net.ErrClosed)
	s.running.Wait()
}

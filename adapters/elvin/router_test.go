package elvin

import (
	"net"
	"sync"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

// router is as much of an Elvin router as a link meets.
type router struct {
	address string
	options []core.Field // that it dictates
	strict  bool         // it refuses an expression that names no attribute

	listener net.Listener
	running  sync.WaitGroup
	mu       sync.Mutex
	clients  map[net.Conn]map[uint64]predicate
	lastID   uint64
	mute     bool
	seen     map[uint32]int // packets of each type
}

func startRouter(t *testing.T, r *router) *router {
	r.address, r.seen = "127.0.0.1:0", map[uint32]int{}
	ct.Must(t, r.Start())
	t.Cleanup(r.Kill)
	return r
}

func (r *router) far() linktest.Far {
	return linktest.Far{Driver: Driver, Params: []string{"url", "elvin://" + r.address}, Server: r}
}

func (r *router) Start() (err error) {
	if r.listener, err = net.Listen("tcp", r.address); err != nil {
		return err
	}
	r.address, r.clients = r.listener.Addr().String(), map[net.Conn]map[uint64]predicate{}
	r.running.Go(func() {
		defer r.toAll(func(client net.Conn) { client.Close() })
		for {
			client, err := r.listener.Accept()
			if err != nil {
				return
			}
			r.locked(func() { r.clients[client] = map[uint64]predicate{} })
			r.running.Go(func() { r.serve(client) })
		}
	})
	return nil
}

func (r *router) Kill() {
	r.listener.Close()
	r.running.Wait()
}

func (r *router) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *router) toAll(f func(client net.Conn)) {
	r.locked(func() {
		for client := range r.clients {
			f(client)
		}
	})
}

func (r *router) broadcast(data []byte) { r.toAll(func(client net.Conn) { _, _ = client.Write(data) }) }

func (r *router) count(kind uint32) (n int) {
	r.locked(func() { n = r.seen[kind] })
	return n
}

func (r *router) serve(client net.Conn) {
	defer client.Close()
	defer r.locked(func() { delete(r.clients, client) })
	for {
		p, err := readPacket(client)
		if err != nil {
			return
		}
		r.locked(func() {
			r.seen[p.kind]++
			if reply := r.answer(r.clients[client], p); reply != nil && !r.mute {
				_, _ = client.Write(reply.sealed())
			}
		})
	}
}

func (r *router) answer(subscriptions map[uint64]predicate, p *packet) frame {
	if p.kind == notifyEmit {
		r.deliver(p.attributes())
		return nil
	}
	switch xid := p.word(); p.kind {
	case connRqst:
		return newFrame(connRply).word(xid).attributes(r.options)
	case disconnRqst:
		return newFrame(disconnRply).word(xid)
	case subAddRqst:
		expression := p.text()
		holds, err := compile(expression)
		if err != nil {
			return newFrame(nack).word(xid).word(2101).text("Parse error at %1").word(1).value(core.StringValue(err.Error()))
		}
		if r.strict && expression == alwaysTrue {
			return newFrame(nack).word(xid).word(2110).text("Expression is trivial").word(0)
		}
		r.lastID++
		subscriptions[r.lastID] = holds
		return newFrame(subRply).word(xid).hyper(r.lastID)
	case subModRqst, subDelRqst:
		id := p.hyper()
		if subscriptions[id] == nil {
			return newFrame(nack).word(xid).word(1002).text("No such subscription").word(0)
		}
		if p.kind == subDelRqst {
			delete(subscriptions, id)
		}
		return newFrame(subRply).word(xid).hyper(id)
	}
	return nil
}

func (r *router) deliver(attributes []core.Field) {
	values := map[string]core.Value{}
	for _, a := range attributes {
		values[a.Name] = a.Value
	}
	for client, subscriptions := range r.clients {
		for id, holds := range subscriptions {
			if holds(values) {
				_, _ = client.Write(newFrame(notifyDeliver).attributes(attributes).word(0).word(1).hyper(id).sealed())
				break
			}
		}
	}
}

// nativeClient has one request under way at a time.
type nativeClient struct {
	t       *testing.T
	socket  net.Conn
	replies chan *packet
	heard   chan []core.Field
}

func connectNative(t *testing.T, address, name string) (c *nativeClient, subscription uint64) {
	socket, err := net.Dial("tcp", address)
	ct.Must(t, err)
	t.Cleanup(func() { socket.Close() })
	c = &nativeClient{t, socket, make(chan *packet, 1), make(chan []core.Field, 100)}
	go func() {
		defer close(c.replies)
		for p, err := readPacket(socket); err == nil; p, err = readPacket(socket) {
			if p.kind != notifyDeliver {
				c.replies <- p
			} else if e := (&core.Event{Fields: p.attributes()}); e.Has(name) {
				c.heard <- e.Fields
			}
		}
	}()
	c.ask(newFrame(connRqst).word(1).word(4).word(0).word(0).word(0).word(0))
	reply := c.ask(newFrame(subAddRqst).word(2).text("require(" + name + ")").insecure(1))
	reply.word()
	return c, reply.hyper()
}

func (c *nativeClient) ask(frames ...frame) *packet {
	for _, f := range frames {
		_, err := c.socket.Write(f.sealed())
		ct.Must(c.t, err)
	}
	return <-c.replies
}

func nativeOf(address string) func(t *testing.T) linktest.FlatNative {
	return func(t *testing.T) linktest.FlatNative {
		publisher, idle := connectNative(t, address, "nothing")
		return linktest.FlatNative{
			Publish: func(attributes ...core.Field) {
				publisher.ask(newFrame(notifyEmit).attributes(attributes).insecure(1), newFrame(subModRqst).word(3).hyper(idle).text("").insecure(2))
			},
			Subscribe: func(name string) <-chan []core.Field {
				subscriber, _ := connectNative(t, address, name)
				return subscriber.heard
			},
		}
	}
}

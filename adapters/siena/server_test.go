package siena

import (
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

// server behaves as a Siena server with one thread does, in covering and in reading floats too.
type server struct {
	address  string
	listener net.Listener
	running  sync.WaitGroup
}

type subscriber struct {
	handler string
	filters []filter
}

func startServer(t *testing.T) *server {
	s := &server{address: "127.0.0.1:0"}
	ct.Must(t, s.Start())
	t.Cleanup(s.Kill)
	return s
}

func (s *server) far() linktest.Far {
	return linktest.Far{Driver: Driver, Params: []string{"url", "tcp:" + s.address, "probeEvery", "1s"}, Server: s}
}

func (s *server) Start() (err error) {
	if s.listener, err = net.Listen("tcp", s.address); err != nil {
		return err
	}
	s.address = s.listener.Addr().String()
	subscribers := map[string]*subscriber{}
	s.running.Go(func() { eachPacket(s.listener, func(p packet) { route(subscribers, p) }) })
	return nil
}

func (s *server) Kill() {
	s.listener.Close()
	s.running.Wait()
}

func eachPacket(listener net.Listener, handle func(packet)) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		data, _ := io.ReadAll(io.LimitReader(socket, largestPacket))
		socket.Close()
		if p, err := decodePacket(data); err == nil {
			handle(p)
		}
	}
}

func sendTo(address string, data []byte) error {
	socket, err := net.DialTimeout("tcp", strings.TrimPrefix(address, "tcp:"), time.Second)
	if err != nil {
		return err
	}
	defer socket.Close()
	_, err = socket.Write(data)
	return err
}

func route(subscribers map[string]*subscriber, p packet) {
	sub := subscribers[p.id]
	coveredBy := func(f filter) func(filter) bool { return func(g filter) bool { return covers(f, g) } }
	switch {
	case p.method == "SUB" && sub == nil:
		subscribers[p.id] = &subscriber{p.handler, []filter{p.filter}}
	case p.method == "SUB" && !slices.ContainsFunc(sub.filters, func(f filter) bool { return covers(f, p.filter) }):
		sub.filters = append(slices.DeleteFunc(sub.filters, coveredBy(p.filter)), p.filter)
	case p.method == "UNS" && sub != nil:
		sub.filters = slices.DeleteFunc(sub.filters, coveredBy(p.filter))
	case p.method == "BYE":
		delete(subscribers, p.id)
	case p.method == "PUB" && p.ttl > 1:
		for i, a := range p.event {
			if x, _ := a.Value.Float(); a.Value.Type() == core.TypeFloat && !readsExactly(x) {
				p.event[i].Value = core.FloatValue(x * (1 + 0x1p-52))
			}
		}
		var passed filter // a notification passes a filter that covers its values
		for _, a := range p.event {
			passed = append(passed, constraint{a.Name, "=", a.Value})
		}
		for id, to := range subscribers {
			if id != p.id && slices.ContainsFunc(to.filters, func(f filter) bool { return covers(f, passed) }) {
				_ = sendTo(to.handler, packet{method: "PUB", ttl: p.ttl - 1, id: "\x00", to: id, event: p.event}.encode())
			}
		}
	}
}

func covers(f, g filter) bool {
	for _, wide := range f {
		if !slices.ContainsFunc(g, func(c constraint) bool {
			return c.name == wide.name && (wide.op == "any" || (c.op == "=" || c.op == wide.op) && passes(c.value, wide))
		}) {
			return false
		}
	}
	return true
}

func passes(v core.Value, c constraint) bool {
	order, ordered := v.Compare(c.value)
	text, isText := v.Text()
	if b, ok := v.Bytes(); ok {
		text, isText = string(b), true
	}
	part := c.value.String()
	return map[string]bool{
		"=": ordered && order == 0, "<=": ordered && order <= 0, ">=": ordered && order >= 0, ">": ordered && order > 0,
		">*": isText && strings.HasPrefix(text, part), "*<": isText && strings.HasSuffix(text, part), "*": isText && strings.Contains(text, part),
	}[c.op]
}

func nativeOf(address string) func(t *testing.T) linktest.FlatNative {
	return func(t *testing.T) linktest.FlatNative {
		return linktest.FlatNative{
			Publish: func(attributes ...core.Field) {
				client := &conn{settings: settings{Endpoint: link.Endpoint{URL: &url.URL{Host: address}}}}
				ct.Must(t, client.post(t.Context(), packet{method: "PUB", ttl: usualTTL, id: "native", event: attributes}))
			},
			Subscribe: func(name string) <-chan []core.Field {
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				ct.Must(t, err)
				heard, id := make(chan []core.Field, 100), listener.Addr().String()
				t.Cleanup(func() {
					ct.Must(t, sendTo(address, packet{method: "BYE", ttl: usualTTL, id: id}.encode()))
					listener.Close()
				})
				go eachPacket(listener, func(p packet) { heard <- p.event })
				ct.Must(t, sendTo(address, packet{method: "SUB", ttl: usualTTL, id: id, handler: "tcp:" + id, filter: filter{{name: name, op: "any"}}}.encode()))
				return heard
			},
		}
	}
}

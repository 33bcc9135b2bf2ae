package cluster

import (
	"net"
	"sync"

	"github.com/espalier-pubsub/espalier/services/cluster/internal/jetstore"
)

// office is one term of a node as the leader. It is the socket of that term's broker, and knows every connection
// that the broker has taken.
type office struct {
	term    *jetstore.Term
	seat    seat
	address net.Addr

	arrivals chan *client
	closed   chan struct{}
	closing  sync.Once

	mu      sync.Mutex
	clients map[*client]bool // nil once they are cut off
}

func newOffice(term *jetstore.Term, at seat, address net.Addr) *office {
	return &office{term: term, seat: at, address: address, arrivals: make(chan *client), closed: make(chan struct{}), clients: map[*client]bool{}}
}

func (o *office) Addr() net.Addr { return o.address }

func (o *office) Accept() (net.Conn, error) {
	for {
		select {
		case <-o.closed:
			return nil, net.ErrClosed
		case c := <-o.arrivals:
			if o.admit(c) {
				return c, nil
			}
			_ = c.Close()
		}
	}
}

func (o *office) admit(c *client) bool {
	o.mu.Lock()
	if o.clients == nil {
		o.mu.Unlock()
		return false
	}
	o.clients[c] = true
	c.onClose = func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.clients, c)
	}
	o.mu.Unlock()
	return !c.relayed || welcome(c) == nil
}

func (o *office) Close() error {
	o.closing.Do(func() { close(o.closed) })
	return nil
}

// cutOff ends the connections with no farewell, since a deposed leader cannot say what became of a request. It
// leaves the socket to the broker, which would log its closing as a fault.
func (o *office) cutOff() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for c := range o.clients {
		_ = c.Conn.Close()
	}
	o.clients = nil
}

func (o *office) countRelayed() (count int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for c := range o.clients {
		if c.relayed {
			count++
		}
	}
	return count
}

// client is a connection to the node's port, of which the first bytes have been read.
type client struct {
	net.Conn
	unread  []byte
	from    net.Addr // the client's own address, even if it came through another node
	relayed bool
	onClose func()
}

func (c *client) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *client) RemoteAddr() net.Addr { return c.from }

// CloseWrite lets an HTTP server's last reply arrive although the request was not read to its end.
func (c *client) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *client) Close() error {
	if c.onClose != nil {
		c.onClose()
	}
	return c.Conn.Close()
}

// Package siena links Espalier to a Siena 1.5 server over its protocol, SENP. Each packet has a TCP connection of
// its own, the server connects back to deliver, and nothing is acknowledged. So a link sends itself probes through
// the server, to learn that its filters have arrived and that the server still knows it.
package siena

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/flat"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

const broker = "a Siena server"

// Driver speaks SENP over TCP.
var Driver = link.Driver{
	Name:       "siena",
	Broker:     broker,
	ExampleURL: "siena://127.0.0.1:1969",
	Schemes:    map[string]int{"siena": 1969, "tcp": 1969},
	Params: core.Params{
		core.String("callback").Doc("For Siena: the host:port at which to take the server's deliveries. Without it, a free port of the address that reaches the server."),
		core.Duration("probeEvery").Default("5s").Positive().Doc("For Siena: how often to check that the server still knows the link."),
		flat.PlainOnlyParam,
	},
	Filter: filtersFor,
	CheckFilter: func(text string) error {
		_, err := parseFilters(text)
		return err
	},
	New: newDial,
}

// Dispatcher is the dispatcher "siena".
var Dispatcher = link.Dispatcher(Driver)

const (
	probeName = flat.Prefix + "probe"
	usualTTL  = 30
	probeTTL  = 2 // to the server and back, and no further through its hierarchy
)

type settings struct {
	link.Endpoint
	callback   string
	probeEvery time.Duration
	plainOnly  bool
}

func newDial(args *core.Args, to link.Endpoint) (link.Dial, error) {
	s := settings{to, args.String("callback"), args.Duration("probeEvery"), args.Bool("plainOnly")}
	if host, _, err := net.SplitHostPort(s.callback); args.Has("callback") && (err != nil || host == "" || net.ParseIP(host).IsUnspecified()) {
		return nil, args.Errorf("callback", "callback must be a host and port that the server can reach, such as 192.0.2.7:1936, not %s", core.Quote(s.callback))
	}
	return s.dial, flat.CheckEndpoint(args, to, broker)
}

// conn is one identity at the server. The identity is random, so only the server can deliver to it.
type conn struct {
	settings
	host     link.Host
	id       string
	handler  string // where the server delivers; empty if the link only sends
	interest interest

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	sending  sync.Mutex // keeps batches apart
	probing  chan struct{}
	probes   int64
	returned atomic.Int64 // the number of the latest probe that came back
	answer   chan struct{}
}

func (s settings) dial(ctx context.Context, host link.Host) (link.Conn, error) {
	c := &conn{
		settings: s, host: host, id: "espalier-" + rand.Text(), probing: make(chan struct{}, 1), answer: make(chan struct{}, 1),
		interest: interest{wanted: map[string]*wantedFilter{}, spare: map[string]filter{}},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	local, err := c.transmit(ctx, packet{method: "NOP", ttl: usualTTL}.encode())
	if err == nil && s.Receives {
		err = c.open(ctx, local)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.running.Go(c.watch)
	return c, nil
}

func (c *conn) open(ctx context.Context, local net.Addr) error {
	if err := c.listen(ctx, local); err != nil {
		return err
	}
	ownProbes := filter{{probeName, "=", core.StringValue(c.proberID())}}
	if err := c.post(ctx, packet{method: "SUB", ttl: probeTTL, id: c.proberID(), handler: c.handler, filter: ownProbes}); err != nil {
		return err
	}
	return c.probe(ctx)
}

// proberID subscribes to the probes, apart from the link's filters and their covering. Any subscriber may see a
// probe, so it tells only half of the identity.
func (c *conn) proberID() string { return c.id[:len("espalier-")+13] }

// transmit returns once the server has read the packet and hung up, so that the next cannot arrive before it.
func (c *conn) transmit(ctx context.Context, data []byte) (local net.Addr, err error) {
	socket, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if _, err := socket.Write(data); err != nil {
		return nil, err
	}
	if err := socket.(*net.TCPConn).CloseWrite(); err != nil {
		return nil, err
	}
	switch n, err := socket.Read(make([]byte, 1)); {
	case n > 0:
		return nil, errors.New("it answered, which a Siena server never does")
	case !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("the server did not take a packet: %w", err)
	}
	return socket.LocalAddr(), nil
}

func (c *conn) post(ctx context.Context, p packet) error {
	_, err := c.transmit(ctx, p.encode())
	return err
}

// probe returns once a notification has been through the server after all that was sent before. It is repeated,
// since a server with several threads may let the first overtake the subscription to it.
func (c *conn) probe(ctx context.Context) error {
	if c.handler == "" {
		return c.post(ctx, packet{method: "NOP", ttl: usualTTL})
	}
	select {
	case c.probing <- struct{}{}:
		defer func() { <-c.probing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	c.probes++
	event := []core.Field{{Name: probeName, Value: core.StringValue(c.proberID())}, {Name: probeName + ".n", Value: core.IntValue(c.probes)}}
	again := time.After(0)
	for pause := 100 * time.Millisecond; c.returned.Load() != c.probes; {
		select {
		case <-again:
			if err := c.post(ctx, packet{method: "PUB", ttl: probeTTL, id: c.id, event: event}); err != nil {
				return err
			}
			again, pause = time.After(pause), 2*pause
		case <-c.answer:
		case <-ctx.Done():
			return fmt.Errorf("no probe came back: the server has forgotten the link, or cannot connect to %s", c.handler)
		}
	}
	return nil
}

func (c *conn) watch() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(c.probeEvery):
		}
		ctx, cancel := context.WithTimeout(c.ctx, c.Timeout)
		err := c.probe(ctx)
		if cancel(); err != nil {
			c.host.Fail(err)
			return
		}
	}
}

func (c *conn) postFilters(ctx context.Context, method string, filters []filter) error {
	for _, f := range filters {
		if err := c.post(ctx, packet{method: method, ttl: usualTTL, id: c.id, handler: c.handler, filter: f}); err != nil {
			return err
		}
	}
	return nil
}

// Subscribe implements [link.Conn].
func (c *conn) Subscribe(ctx context.Context, text string) error {
	filters, err := parseFilters(text)
	if err != nil {
		return link.Refusal("%w", err)
	}
	if err := c.postFilters(ctx, "SUB", c.interest.add(filters)); err != nil {
		return err
	}
	return c.probe(ctx)
}

// Unsubscribe implements [link.Conn].
func (c *conn) Unsubscribe(ctx context.Context, text string) error {
	filters, err := parseFilters(text)
	if err != nil {
		return link.Refusal("%w", err)
	}
	subscribe, withdraw := c.interest.remove(filters)
	return errors.Join(c.postFilters(ctx, "SUB", subscribe), c.postFilters(ctx, "UNS", withdraw))
}

// Send implements [link.Conn]. Siena sends nothing back to the identity that published it.
func (c *conn) Send(ctx context.Context, messages []link.Message) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	for i := range messages {
		m, p := &messages[i], packet{method: "PUB", ttl: usualTTL, id: c.id}
		if p.event, m.Refused = dialect.Write(m, c.plainOnly); m.Refused != nil {
			continue
		}
		if data := p.encode(); !p.fits(len(data)) {
			m.Refused = core.Errorf(core.CodeTooLarge, "the event takes %d bytes in Siena's form, and must fit with a header in a packet of %d", len(data), largestPacket)
		} else if _, err := c.transmit(ctx, data); err != nil {
			return err
		}
	}
	return nil
}

// CarriesMarks implements [link.Conn].
func (c *conn) CarriesMarks() bool { return true }

// Close implements [link.Conn]. If the farewell is lost, the server drops the link once deliveries to it fail.
func (c *conn) Close() {
	c.cancel()
	if c.handler != "" {
		ctx, cancel := context.WithTimeout(context.Background(), min(c.Timeout, time.Second))
		defer cancel()
		for _, id := range []string{c.id, c.proberID()} {
			_ = c.post(ctx, packet{method: "BYE", ttl: usualTTL, id: id})
		}
	}
	c.running.Wait()
}

package peers

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

// mesh is the running [Service]. Its lock may be taken inside the broker's, and never the other way round.
type mesh struct {
	broker    *core.Broker
	log       *slog.Logger
	store     store.Store
	mailboxes *mailbox.Registry
	options   mailbox.Options
	forget    time.Duration
	timeout   time.Duration
	counts    counts
	warnings  warnings
	exports   atomic.Pointer[[]*export]
	audience  *audience

	id, name string
	epoch    string // of its store
	fleeting bool   // its store is in memory, so its id ends with the process

	ctx     context.Context // ends when the service stops, or another takes its place
	cancel  context.CancelFunc
	working sync.WaitGroup

	// These wake the goroutines.
	toAdvertise, toTend, toSend, toSettle signal
	resubscribed                          atomic.Bool

	mu       sync.Mutex
	self     *advert // nil until there has been a link
	outbid   uint64  // the highest version of this node's advert that it did not make itself
	nodes    map[string]*node
	links    []*connection // oldest first
	dialers  []*dialer
	topology uint64 // counts the changes of the graph
}

// node is another peer, near or far.
type node struct {
	id      string
	ctx     context.Context // ends when it is forgotten
	cancel  context.CancelFunc
	box     atomic.Pointer[mailbox.Box] // of what waits for it; nil until that is stored
	away    atomic.Bool
	intake  intake
	hearing hearing

	// These are guarded by the mesh.
	advert   *advert
	via      *connection // nil while it is away
	distance int
	since    time.Time   // when it came or went
	acked    core.Cursor // the latest that it has
}

// signal wakes one goroutine. Signals that come together count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await reports false if ctx ends before the signal or the alarm, which may be nil, comes.
func (s signal) await(ctx context.Context, alarm <-chan time.Time) bool {
	select {
	case <-s:
	case <-alarm:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func newMesh(s *core.Setup) (*mesh, error) {
	host, _ := os.Hostname() // without one the id will do
	m := &mesh{
		broker: s.Broker(), log: s.Logger(), forget: s.Duration("forget"), timeout: s.Duration("timeout"),
		name: cmp.Or(s.String("name"), host[:min(len(host), longestName)]), nodes: map[string]*node{},
		toAdvertise: newSignal(), toTend: newSignal(), toSend: newSignal(), toSettle: newSignal(),
	}
	if len(m.name) > longestName {
		return nil, s.Errorf("name", "a peer's name may have up to %d bytes", longestName)
	}
	m.store, _ = core.Find[store.Store](s)
	if m.mailboxes, _ = core.Find[*mailbox.Registry](s); m.store == nil || m.mailboxes == nil {
		return nil, errors.New(`the services "store" and "mailbox" are not the built-in ones`)
	}
	var err error
	if m.audience, err = newAudience(s, m); err != nil {
		return nil, err
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.exports.Store(new([]*export))
	m.resubscribed.Store(true)
	m.declareMetrics(s)
	s.WatchSubscriptions(m.noticeSubscription)

	var predecessor *mesh
	s.OnStart(func(context.Context) error {
		predecessor, _ = core.Find[*mesh](m.broker)
		m.options.MaxBytes = cmp.Or(int64(s.Int("maxBytes")), usualMaxBytes(m.store.Status()))
		return m.identify()
	})
	s.OnForce(func(ctx context.Context) error {
		if predecessor != nil {
			predecessor.halt() // its subscription goes on filling the mailboxes, until this one's takes its place
			predecessor = nil
		}
		return m.recall(ctx)
	})
	s.Go(m.run)
	s.OnStop(func(context.Context) error {
		m.halt()
		m.audience.session.Close()
		return nil
	})
	return m, nil
}

func (m *mesh) run(ctx context.Context) {
	m.mu.Lock()
	for _, loop := range []func(){m.advertise, m.tend, m.send, m.settle} {
		m.spawn(loop)
	}
	m.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-m.broker.Closing(): // the listener waits for the links that it accepted
		m.halt()
	}
}

// spawn needs the lock. It does nothing once the mesh has halted.
func (m *mesh) spawn(work func()) {
	if m.ctx.Err() == nil {
		m.working.Go(work)
	}
}

func (m *mesh) halt() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.working.Wait()
}

func (m *mesh) changeExports(change func([]*export) []*export) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := change(slices.Clone(*m.exports.Load()))
	m.exports.Store(&changed)
}

func (m *mesh) node(id string) *node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.nodes[id]
}

func (m *mesh) allNodes() []*node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.nodes), func(a, b *node) int { return cmp.Compare(a.id, b.id) })
}

// addNode needs the lock.
func (m *mesh) addNode(a *advert) {
	n := &node{id: a.Node, advert: a, since: m.broker.Clock().Now(), intake: intake{queue: make(chan delivery, 4*mostFlights)}}
	n.ctx, n.cancel = context.WithCancel(m.ctx)
	n.away.Store(true)
	m.nodes[n.id] = n
	m.spawn(func() { m.takeIn(n) })
}

func (m *mesh) nameOf(n *node) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return n.advert.title()
}

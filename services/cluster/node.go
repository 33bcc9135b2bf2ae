package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/cluster/internal/jetstore"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Node is one member of a cluster: a port, a copy of the store, and at times the broker.
type Node struct {
	socket  *net.TCPListener
	replica *jetstore.Replica
	seat    seat
	log     *slog.Logger
	office  atomic.Pointer[office] // the latest, which may have ended
}

// seat is what a leader tells the others in its claim.
type seat struct {
	Address  string `json:"address"`
	Loopback bool   `json:"loopback"` // its listener trusts whoever reaches it
	Secret   string `json:"secret"`   // with which a node proves that it may say where a client is
}

// Join binds the address of the plan's one listener, and waits for NATS until ctx ends. The plan must select
// [Cluster], and is not started. Call [Node.Run] next.
func Join(ctx context.Context, plan core.Plan, address string, log *slog.Logger) (*Node, error) {
	idle, err := core.NewReplay(plan)
	if err != nil {
		return nil, err
	}
	settings, selected := core.Find[*service](idle.Broker())
	if !selected {
		return nil, core.Errorf(core.CodeMissingNeed, `the configuration does not select the service "cluster"`)
	}
	if host, _, _ := net.SplitHostPort(address); settings.advertise == "" && isWildcard(host) {
		return nil, core.Errorf(core.CodeMissingParameter,
			`the other nodes cannot connect to %s: listen on one address, or give <service use="cluster" advertise="HOST:PORT">`, core.Quote(address))
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, core.Errorf(core.CodeUnavailable, "cannot listen: %w", err)
	}
	n := &Node{socket: socket.(*net.TCPListener), log: log.With("component", "cluster")}
	n.seat = seat{Address: cmp.Or(settings.advertise, socket.Addr().String()), Loopback: socket.Addr().(*net.TCPAddr).IP.IsLoopback()}
	options := settings.options
	options.Logger = n.log
	if n.replica, err = jetstore.Connect(ctx, options); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return n, nil
}

// Addr returns the address that the node is bound to.
func (n *Node) Addr() net.Addr { return n.socket.Addr() }

// Run serves the port until ctx ends, and then frees all that the node has.
//
// Each time that the node gets the lease it calls lead, which must start a broker with the context that it is
// given, and close it once that ends. If the lease was lost, the context's cause is [ErrDeposed] and the node
// follows again. If lead returns for any other reason, so does Run, with its error.
func (n *Node) Run(ctx context.Context, lead func(ctx context.Context) error) error {
	defer n.replica.Close()
	open, shut := context.WithCancel(context.WithoutCancel(ctx)) // the port stays open while a broker drains
	var work sync.WaitGroup
	defer work.Wait()
	defer shut()
	work.Go(func() { n.accept(open, &work) })
	work.Go(func() { n.announce(open) })
	for {
		mine := n.seat
		mine.Secret = rand.Text()
		note, _ := json.Marshal(mine) // cannot fail
		term, err := n.replica.Lead(ctx, note)
		if err != nil { // only once ctx has ended
			return nil
		}
		if err := n.serveTerm(ctx, newOffice(term, mine, n.Addr()), lead); !errors.Is(err, ErrDeposed) {
			return err
		}
	}
}

// ErrDeposed is why a leader's context ends when its node has lost the lease.
var ErrDeposed = core.Errorf(core.CodeUnavailable, "this node no longer leads the cluster")

type officeKey struct{}

func (n *Node) serveTerm(ctx context.Context, o *office, lead func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deposed := func() { o.cutOff(); cancel(ErrDeposed) }
	if o.term.OnLost(deposed); o.term.Context().Err() != nil {
		deposed()
	}
	n.office.Store(o)
	ctx = store.Lend(web.Lend(context.WithValue(ctx, officeKey{}, o), o), func(capacity int64) store.Store {
		o.term.SetCapacity(capacity)
		return o.term
	})
	err := errors.Join(lead(ctx), o.term.Close())
	o.cutOff()
	if errors.Is(context.Cause(ctx), ErrDeposed) {
		n.log.Warn("no longer leading the cluster", "term", o.term.Number(), "reason", context.Cause(o.term.Context()))
		return ErrDeposed
	}
	return err
}

// leader returns who has the lease, if anyone, and a channel that closes when that changes.
func (n *Node) leader() (term uint64, at seat, changed <-chan struct{}) {
	holder, changed := n.replica.Holder()
	if json.Unmarshal(holder.Note, &at) != nil {
		return 0, seat{}, changed
	}
	return holder.Term, at, changed
}

func (n *Node) announce(ctx context.Context) {
	for ctx.Err() == nil {
		term, at, changed := n.leader()
		if term != 0 {
			n.log.Info("the cluster has a leader", "leader", at.Address, "term", term)
		}
		if term != 0 && at.Loopback != n.seat.Loopback {
			n.log.Error("cannot relay clients", "error", errMixed)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

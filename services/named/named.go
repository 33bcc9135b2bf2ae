// Package named keeps subscriptions that outlast the connections that made them, each with a mailbox.
//
// One whose policy is durable has a record in the store, from which it is put back in force before the first
// client is served. If that fails, because a plug-in is gone for example, the record stays: the subscription
// is suspended, its reader gets a gap notice, and each new configuration tries again.
//
// Policies that keep notifications in the subscription's own mailbox are built with [Delivery].
package named

import (
	"context"
	"hash/maphash"
	"log/slog"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

const serviceName = "subscriptions"

// Service is the component that provides the [*Registry].
var Service = core.Service{
	Name:    serviceName,
	Doc:     "Keeps named subscriptions, across restarts if their policy is durable, and serves /v1/subscriptions.",
	Example: `<service use="subscriptions"/>`,
	Rules:   core.Rules{Needs: []string{"service:store"}, Brings: []core.Component{mailbox.Mailbox}, After: []string{"service:mailbox"}},
	New:     func(s *core.Setup) (any, error) { return newRegistry(s) },
}

// Rules are those of a component that uses the [*Registry].
func Rules() core.Rules { return core.Rules{Brings: []core.Component{Service, Protocol}} }

// The prefixes of mailboxes' names. The first two are also those of the names that the authorizer is given.
const (
	namedPrefix   = "subscription/"
	queuePrefix   = "queue/"
	passingPrefix = "passing/" // of a session's subscription, which no restart brings back
)

// Registry has the named subscriptions of a broker. It is safe for concurrent use.
type Registry struct {
	broker    *core.Broker
	store     store.Store
	mailboxes *mailbox.Registry
	log       *slog.Logger

	life    context.Context // ends when the service stops
	workers sync.WaitGroup
	called  chan struct{} // wakes the janitor

	seed  maphash.Seed
	turns [64]sync.Mutex // one change to a name at a time; those to others share commits

	consumers map[string]context.CancelFunc // by mailbox; guarded by the broker

	mu        sync.Mutex // the broker is never called under it
	entries   map[string]*entry
	unwanted  []*mailbox.Box
	neglected map[*entry]struct{} // the janitor must look at them
}

// entry is a named subscription. Changing its fields takes both its name's turn and the registry's lock.
type entry struct {
	name string
	record
	durable bool
	passing bool               // it was a session's
	sub     *core.Subscription // nil while it is suspended
	fault   error              // why it is suspended
	untold  bool               // its reader has yet to hear that it is suspended, or is in force again

	// These take only the registry's lock.
	visits    map[*func(error)]struct{}
	lastRead  time.Time
	stopAlarm func()
}

func newRegistry(s *core.Setup) (*Registry, error) {
	r := &Registry{
		broker: s.Broker(), log: s.Logger(), called: make(chan struct{}, 1), seed: maphash.MakeSeed(),
		consumers: map[string]context.CancelFunc{}, entries: map[string]*entry{}, neglected: map[*entry]struct{}{},
	}
	var hasStore, hasMailboxes bool
	r.store, hasStore = core.Find[store.Store](s)
	if r.mailboxes, hasMailboxes = core.Find[*mailbox.Registry](s); !hasStore || !hasMailboxes {
		return nil, core.Errorf(core.CodeMissingNeed, `named subscriptions need the services "store" and "mailbox"`)
	}
	var stop context.CancelFunc
	r.life, stop = context.WithCancel(context.Background())
	s.OnStart(r.load)
	s.OnForce(r.sweep)
	s.OnPlan(r.resumeAll)
	s.Go(r.tend)
	s.OnStop(func(ctx context.Context) error {
		stop()
		r.workers.Wait()
		r.release(ctx)
		return nil
	})
	s.Gauge("named_subscriptions", "Named subscriptions.", func() float64 { return float64(len(r.all())) })
	s.Gauge("named_subscriptions_suspended", "Named subscriptions that are not in force.", r.countSuspended)
	return r, nil
}

// release lets go of the subscriptions that do not need the service to be selected, as those that push do not.
func (r *Registry) release(ctx context.Context) {
	for _, e := range r.all() {
		r.mu.Lock()
		sub := e.sub
		e.disarm()
		r.mu.Unlock()
		if sub != nil && e.durable {
			sub.Close()
		} else if sub != nil {
			_ = r.broker.Update(ctx, func(tx *core.Tx) error { return r.discard(tx, e.name, sub) }) // a closed broker has ended it
		}
	}
}

func (r *Registry) turn(name string) *sync.Mutex {
	return &r.turns[maphash.String(r.seed, name)%uint64(len(r.turns))]
}

func (r *Registry) find(name string) *entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries[name]
}

func (r *Registry) all() (entries []*entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		entries = append(entries, e)
	}
	return entries
}

// change is for the holder of the name's turn.
func (r *Registry) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// failure returns why the entry is not in force. The caller has its turn or the registry's lock.
func (e *entry) failure() error {
	if e.sub == nil {
		return e.fault
	}
	return e.sub.Err()
}

func (r *Registry) countSuspended() (count float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		if e.failure() != nil {
			count++
		}
	}
	return count
}

// SessionMailbox returns the mailbox of a subscription that a session made, or nil if it has none.
func (r *Registry) SessionMailbox(sub *core.Subscription) *mailbox.Box {
	return r.mailboxes.Box(passingPrefix + sub.ID())
}

func (r *Registry) box(name string) *mailbox.Box {
	if box := r.mailboxes.Box(namedPrefix + name); box != nil {
		return box
	}
	return r.mailboxes.Box(passingPrefix + name)
}

func notFound(name string) error {
	return core.Errorf(core.CodeNotFound, "there is no subscription named %s", core.Quote(name))
}

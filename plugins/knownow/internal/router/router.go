// Package router keeps KnowNow's topics, routes and journals on a broker, apart from the requests that ask for them.
//
// An event is published as any other is. The pack's input filter applies the topic's filter and squashes
// duplicates, and the router retains the event as an observer. A route is a subscription of whoever made it,
// whose sink injects a copy into a topic, or appends to the mailbox of a journal or of another host. Replay and
// the topics that describe the router offer events to those same subscriptions.
//
// The broker's order guards the router's state: it changes only in transactions.
package router

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Settings are the router's limits and defaults. Refusals name them as the service's parameters do.
type Settings struct {
	Persistent func(topic string) bool

	Expiry                  time.Duration // of an event, if neither it nor its topic gives one
	Reconnect, MaxReconnect time.Duration // how long a journal keeps events and outlives its tunnel
	Reap                    time.Duration // between two sweeps for expired events

	Retain, Queue                    int // bytes in all topics; in one journal or off-host route
	Topics, Routes, Tunnels, Filters int
	FilterFolder                     string
}

// Router is the state of one KnowNow router. It is safe for concurrent use.
type Router struct {
	broker    *core.Broker
	mailboxes *mailbox.Registry
	ledger    core.Ledger
	log       *slog.Logger
	settings  atomic.Pointer[Settings]
	ids       atomic.Uint64
	filters   atomic.Int64
	editing   sync.Mutex // held from reading a route or properties until their replacement is in force

	ctx     context.Context // ends when the router closes
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu     sync.RWMutex // lets those outside a transaction read topics, and guards closed
	topics map[string]*topic
	closed bool

	volatile        list.List // of *entry, oldest first
	persistentBytes int
	serial          uint64 // of the latest entry
	squashedStep    uint64
	reaper, census  alarm
	stats           counts
}

// New returns a router that has no topics until [Router.Restore].
func New(broker *core.Broker, mailboxes *mailbox.Registry, ledger core.Ledger, log *slog.Logger, settings *Settings) *Router {
	r := &Router{broker: broker, mailboxes: mailboxes, ledger: ledger, log: log, topics: map[string]*topic{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.settings.Store(settings)
	return r
}

// Configure puts other settings in force. Topics that they make persistent are stored with all that they hold.
func (r *Router) Configure(ctx context.Context, settings *Settings) error {
	return r.broker.Update(ctx, func(tx *core.Tx) error {
		r.settings.Store(settings)
		var problems []error
		for _, t := range r.topics {
			if t.journal != nil {
				problems = append(problems, r.openBox(tx, t))
			} else if !t.persistent && r.persists(t.name) {
				r.persistAll(tx, t)
			}
		}
		r.keepToLimit()
		r.reaper.stop()
		r.armReaper()
		return errors.Join(problems...)
	})
}

// Close ends the routes and tunnels. What is persistent stays in the store.
func (r *Router) Close(ctx context.Context) {
	stop := func(tx *core.Tx) error {
		r.reaper.stop()
		r.census.stop()
		for _, t := range r.topics {
			r.abandon(tx, t)
		}
		return nil
	}
	if errors.Is(r.broker.Update(ctx, stop), core.ErrClosed) { // so no transaction can run beside this
		_ = stop(nil)
	}
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.cancel()
	r.working.Wait()
}

// abandon frees what a topic holds outside the store. The transaction is nil if the broker has closed.
func (r *Router) abandon(tx *core.Tx, t *topic) {
	r.stopFilter(t.filter)
	for _, rt := range t.routes {
		rt.linked = false
		if rt.release(); rt.queue != nil && !rt.persistent && tx != nil {
			rt.queue.Remove(tx)
		}
	}
	if j := t.journal; j != nil {
		if j.stale.stop(); !t.persistent && tx != nil {
			j.box.Remove(tx)
		}
	}
}

// spawn does work that a transaction must not wait for, unless the router has closed.
func (r *Router) spawn(work func()) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if !r.closed {
		r.working.Go(work)
	}
}

// maintain runs a transaction that no client waits for.
func (r *Router) maintain(f func(tx *core.Tx)) {
	if r.ctx.Err() != nil {
		return
	}
	err := r.broker.Update(r.ctx, func(tx *core.Tx) error { f(tx); return nil })
	if err != nil && !errors.Is(err, core.ErrClosed) && r.ctx.Err() == nil {
		r.log.Warn("cannot tidy the router", "error", err)
	}
}

// alarm runs a transaction at a later time. It is set and stopped in transactions.
type alarm struct {
	cancel func()
	serial uint64 // so that one that was ringing as it was stopped does nothing
}

func (a *alarm) isSet() bool { return a.cancel != nil }

func (a *alarm) stop() {
	if a.serial++; a.isSet() {
		a.cancel()
		a.cancel = nil
	}
}

func (r *Router) set(a *alarm, after time.Duration, f func(tx *core.Tx)) {
	a.stop()
	serial := a.serial
	a.cancel = r.broker.Clock().AfterFunc(after, func() {
		r.maintain(func(tx *core.Tx) {
			if a.serial == serial {
				a.cancel = nil
				f(tx)
			}
		})
	})
}

// NewID returns a kn_id that no router has used.
func (r *Router) NewID() string {
	var id [40]byte
	return string(strconv.AppendUint(append(append(id[:0], r.broker.Node()...), '_'), r.ids.Add(1), 10))
}

// Complete adds kn_id and kn_time_t to headers that lack them.
func (r *Router) Complete(headers wire.Form) wire.Form {
	if headers.Get(wire.ID) == "" {
		if headers.Has(wire.ID) {
			headers = headers.Without(wire.ID)
		}
		headers = append(headers, wire.Param{Name: wire.ID, Value: r.NewID()})
	}
	if !headers.Has(wire.Time) {
		headers = append(headers, wire.Param{Name: wire.Time, Value: strconv.FormatInt(r.broker.Clock().Now().Unix(), 10)})
	}
	return headers
}

// OverLimit returns the refusal of something that is past a parameter of the service.
func OverLimit(what, parameter, setting string) error {
	return core.Errorf(core.CodeTooLarge, `%s is over the limit of %s (<service use="knownow" %s>)`, what, setting, parameter)
}

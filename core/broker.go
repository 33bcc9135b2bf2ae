package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Options are what a broker takes from its surroundings.
type Options struct {
	Clock        Clock        // the system's, if nil
	Logger       *slog.Logger // slog's default, if nil
	Reconfigurer Reconfigurer
}

// Broker runs a [Plan]. It is safe for concurrent use.
type Broker struct {
	engine
	current      atomic.Pointer[generation]
	reconfigurer Reconfigurer
	logWatchers  watchers[func(slog.Record)]
	changing     sync.Mutex // held by Apply and Close
	standing     map[string]*Subscription
}

// Start checks the plan, starts its components and returns the running broker.
func Start(ctx context.Context, plan Plan, options Options) (*Broker, error) {
	b := newBroker(options)
	if err := b.Apply(ctx, plan); err != nil {
		return nil, err
	}
	return b, nil
}

func newBroker(options Options) *Broker {
	b := &Broker{reconfigurer: options.Reconfigurer}
	b.clock = cmp.Or[Clock](options.Clock, systemClock{})
	b.log = slog.New(watchedHandler{given: cmp.Or(options.Logger, slog.Default()).Handler(), watchers: &b.logWatchers})
	b.node = strings.ToLower(rand.Text()[:12])
	b.gen = &generation{limits: DefaultLimits()}
	b.subscriptions = map[string]*Subscription{}
	b.echoes = newEchoes()
	b.closing = make(chan struct{})
	b.tx, b.scratch = &Tx{engine: &b.engine}, &Tx{engine: &b.engine}
	b.current.Store(b.gen)
	return b
}

// Node returns the name that this run of the broker stamps on origins, ids and cursors.
func (b *Broker) Node() string { return b.node }

// Clock returns the broker's clock.
func (b *Broker) Clock() Clock { return b.clock }

// Logger returns the broker's logger.
func (b *Broker) Logger() *slog.Logger { return b.log }

// Reconfigurer returns the one given in [Options], or nil.
func (b *Broker) Reconfigurer() Reconfigurer { return b.reconfigurer }

// Generation counts the plans that have been in force, so that what is derived from one can be cached.
func (b *Broker) Generation() uint64 { return b.current.Load().number }

// Plan returns the plan in force.
func (b *Broker) Plan() Plan { return b.current.Load().plan }

// Limits returns the limits in force.
func (b *Broker) Limits() Limits { return b.current.Load().limits }

// Formats returns those of the selected codecs. The caller must not change the slice.
func (b *Broker) Formats() []Format { return b.current.Load().formats }

// Components returns what is selected, the members of packs included.
func (b *Broker) Components() (components []Component) {
	for _, c := range b.current.Load().choices {
		components = append(components, c.component)
	}
	return components
}

// Subscriptions returns those in force, ordered by ID.
func (b *Broker) Subscriptions() []*Subscription {
	b.mu.Lock()
	all := make([]*Subscription, 0, len(b.subscriptions))
	for _, s := range b.subscriptions {
		all = append(all, s)
	}
	b.mu.Unlock()
	slices.SortFunc(all, func(s, t *Subscription) int { return strings.Compare(s.id, t.id) })
	return all
}

// Subscription returns the one in force that has the ID, or nil.
func (b *Broker) Subscription(id string) *Subscription {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.subscriptions[id]
}

// CheckSubscription reports every problem that would keep the broker from taking a subscription.
func (b *Broker) CheckSubscription(source Source) error {
	t, err := b.compile(b.current.Load(), source, new(Principal))
	t.release()
	return err
}

// Closing returns a channel that is closed once the broker refuses publishes for good.
func (b *Broker) Closing() <-chan struct{} { return b.closing }

// Close refuses further publishes, flushes the policies, waits for commits and effects, ends every subscription with
// [ErrClosed] and stops the components. Subscribers can still read what their outboxes hold. When ctx
// ends, the effects that are left are cancelled.
func (b *Broker) Close(ctx context.Context) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return nil
	}
	b.flushPolicies()
	b.closed = true
	close(b.closing)
	b.disarm()
	b.mu.Unlock()

	b.committing.Wait()
	effectsErr := b.effects.finish(ctx)
	b.mu.Lock()
	for _, s := range b.subscriptions {
		b.end(s, Errorf(CodeClosed, "the service is shutting down"))
	}
	b.wakeReaders()
	b.mu.Unlock()
	return errors.Join(effectsErr, stopAll(ctx, b.gen.instances))
}

func (en *engine) flushPolicies() {
	for _, s := range en.subscriptions {
		if s.flush != nil {
			en.tx.Step(func() {
				defer en.contain(s.root)
				s.flush()
			})
		}
	}
	en.finish()
}

package core

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
)

// Setup is what a codec, filter, service or dispatcher is built from.
//
// New must only check parameters and allocate, because it also runs when a configuration is merely checked
// or replayed. Files, sockets and goroutines belong in [Setup.OnStart] and [Setup.Go], which then never
// run. A new plan starts its components before the old ones stop, and keeps those that did not change.
type Setup struct {
	*Args
	broker   *Broker
	gen      *generation
	instance *instance
}

// instance is a component that has been set up.
type instance struct {
	*choice
	value   any // what New returned
	lookups []lookup
	files   []fileRead
	meters  []meterReading
	sources []Source // that it will subscribe to

	onStart, onForce, onPlan, onStop []func(context.Context) error
	workers                          []func(context.Context)

	started bool
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// lookup remembers what Find returned, because a component must be set up again when that changes.
type lookup struct {
	accepts func(any) bool
	found   *instance
}

// Broker returns the broker, which may be used from [Setup.OnForce] and [Setup.Go] on. Until then
// it serves only to [Find] a service of the plan that is being replaced, to take over its data.
func (s *Setup) Broker() *Broker { return s.broker }

// Limits returns the limits of the plan that is being set up.
func (s *Setup) Limits() Limits { return s.gen.limits }

// Logger returns the broker's logger, marked with the component's name.
func (s *Setup) Logger() *slog.Logger { return s.broker.log.With("component", s.instance.Name) }

// Others returns the parameters of the plan's other uses of the component, so that it can refuse a clash.
func (s *Setup) Others() (others []*Args) {
	for _, c := range s.gen.choices {
		if c != s.instance.choice && c.slot() == s.instance.slot() && c.args != nil {
			others = append(others, c.args)
		}
	}
	return others
}

// CheckSubscription has the problems of a subscription that the component will make reported with the plan's,
// once all of that plan's tags are known.
func (s *Setup) CheckSubscription(source Source) {
	s.instance.sources = append(s.instance.sources, source)
}

// OnStart adds a step that acquires what the component needs. If it fails, the plan is not run.
func (s *Setup) OnStart(start func(ctx context.Context) error) {
	s.instance.onStart = append(s.instance.onStart, start)
}

// OnStop adds a step that releases it again. It also runs after a start that failed half way.
func (s *Setup) OnStop(stop func(ctx context.Context) error) {
	s.instance.onStop = append(s.instance.onStop, stop)
}

// OnForce adds a step that runs once the plan is in force, before any component's [Setup.Go] functions and so
// before the first client is served. It may use the broker, to put stored subscriptions back in force for
// example, but not apply a plan or close it. Its error is logged, since the plan cannot be taken back.
func (s *Setup) OnForce(step func(ctx context.Context) error) {
	s.instance.onForce = append(s.instance.onForce, step)
}

// OnPlan is [Setup.OnForce] for the first plan with this component and for each later one that keeps it.
func (s *Setup) OnPlan(step func(ctx context.Context) error) {
	s.instance.onPlan = append(s.instance.onPlan, step)
}

// Go runs work in a goroutine once the plan is in force. Stopping cancels ctx and waits for it to return.
func (s *Setup) Go(work func(ctx context.Context)) {
	s.instance.workers = append(s.instance.workers, work)
}

func (in *instance) start(ctx context.Context) error {
	in.started = true
	for _, start := range in.onStart {
		if err := guard(in.String(), func() error { return start(ctx) }); err != nil {
			return in.position().Errorf(CodeUnavailable, "the %s did not start: %w", in.Declaration, err)
		}
	}
	return nil
}

func (in *instance) take(ctx context.Context, steps []func(context.Context) error, log *slog.Logger) {
	for _, step := range steps {
		if err := guard(in.String(), func() error { return step(ctx) }); err != nil {
			log.Error("a component is running with a fault", "component", in.Name, "error", err)
		}
	}
}

func (in *instance) launch(log *slog.Logger) {
	var ctx context.Context
	ctx, in.cancel = context.WithCancel(context.Background())
	for _, work := range in.workers {
		in.running.Go(func() {
			if err := guard(in.String(), func() error { work(ctx); return nil }); err != nil {
				log.Error("background work ended", "error", err)
			}
		})
	}
}

func (in *instance) halt() {
	if in.cancel != nil {
		in.cancel()
		in.running.Wait()
	}
}

// stopAll stops the instances that were started, last first.
func stopAll(ctx context.Context, instances []*instance) error {
	var problems []error
	for _, in := range slices.Backward(instances) {
		if !in.started {
			continue
		}
		in.halt()
		for _, stop := range slices.Backward(in.onStop) {
			if err := guard(in.String(), func() error { return stop(ctx) }); err != nil {
				problems = append(problems, Errorf(CodeInternal, "the %s did not stop cleanly: %w", in.Declaration, err))
			}
		}
	}
	return errors.Join(problems...)
}

// Scope is where services are looked up: a [*Setup], a [*Build] or a [*Broker].
type Scope interface {
	service(accepts func(any) bool) *instance
}

// Find returns the first service that is a T. A [Setup] sees the services that its rules name in Needs or
// After, and any others that were set up before it.
func Find[T any](scope Scope) (service T, ok bool) {
	if in := scope.service(is[T]); in != nil {
		return in.value.(T), true
	}
	return service, false
}

// FindAll returns every running service that is a T.
func FindAll[T any](b *Broker) []T { return servicesOf[T](b.current.Load()) }

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func (s *Setup) service(accepts func(any) bool) *instance {
	found := s.gen.service(accepts)
	s.instance.lookups = append(s.instance.lookups, lookup{accepts, found})
	return found
}

func (b *Broker) service(accepts func(any) bool) *instance { return b.current.Load().service(accepts) }

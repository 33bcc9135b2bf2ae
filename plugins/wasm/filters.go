package wasm

import (
	"context"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// filter is one use of a module's input or output filter. When its instance fails, the next event gets a
// new one.
type filter struct {
	component
	args     *core.Args
	sandbox  *sandbox
	instance *instance // closed when none runs
	number   uint32

	// An event that breaks an output filter would break it again for each subscriber.
	brokenBy *core.Event
	breakage error
}

// subscriber is who an output filter is called for.
type subscriber struct {
	*core.Subscription
	asked bool // the module has looked at it, so its answer may be for this subscriber alone
}

func (c component) newFilter(s *core.Setup) (*filter, error) {
	f := &filter{component: c, args: s.Args}
	f.sandbox, _ = core.Find[*sandbox](s)
	// The module checks its parameters now, but a plan that is only checked must hold no instance.
	if err := f.start(); err != nil {
		return nil, core.Errorf(core.CodeOf(err), "the filter %s of %s: %w", core.Quote(c.Name), c.title, err)
	}
	f.instance.close()
	s.OnStart(func(context.Context) error { return f.start() })
	s.OnStop(func(context.Context) error { f.instance.close(); return nil })
	return f, nil
}

func (f *filter) start() error {
	in, err := newInstance(f.module, f.limits, f.sandbox)
	if err != nil {
		return err
	}
	if f.number, err = in.newNode(f.declaration, f.args); err != nil {
		in.close()
		return err
	}
	f.instance = in
	return nil
}

// pass returns the event, a changed copy of it, or nil.
func (f *filter) pass(e *core.Event, to *subscriber) (*core.Event, error) {
	if f.instance.guest == nil {
		if err := f.start(); err != nil {
			return nil, err
		}
	}
	in := f.instance
	defer in.handles.reset()
	result, err := f.run(in, e.Arrival().Step, exportFilter, scope{subscriber: to}, f.number, in.handles.add(core.MatchOf(e), noChild))
	if err != nil || result == 0 {
		return nil, err
	}
	passed, ok := in.handles.find(result)
	if !ok {
		return nil, errStaleHandle
	}
	return passed.Last(), nil
}

func (c component) newInputFilter(s *core.Setup) (core.Admit, error) {
	f, err := c.newFilter(s)
	return func(_ *core.Tx, e *core.Event) (*core.Event, error) { return f.pass(e, nil) }, err
}

func (c component) newOutputFilter(s *core.Setup) (core.Release, error) {
	f, err := c.newFilter(s)
	return f.release, err
}

func (f *filter) release(to *core.Subscription, events []*core.Event) ([]*core.Event, error) {
	if slices.Contains(events, f.brokenBy) {
		return nil, f.breakage
	}
	released := make([]*core.Event, 0, len(events))
	for _, e := range events {
		who := subscriber{Subscription: to}
		passed, err := f.pass(e, &who)
		if err != nil {
			if f.instance.guest == nil && !who.asked {
				f.brokenBy, f.breakage = e, err
			}
			return nil, err
		}
		if passed != nil {
			released = append(released, passed)
		}
	}
	return released, nil
}

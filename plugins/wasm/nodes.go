package wasm

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// node is one use of a module's predicate or operator in a subscription.
type node struct {
	component
	build    *core.Build
	instance *instance
	number   uint32
	state    *state // of an operator
}

// unitsPerCall is about what a short call costs, for [core.Build.Spend].
const unitsPerCall = 50

// unitsPerTimer is enough for the broker to time a timer's call, however short. It would let each pass as a
// cheap step, and timers that set each other can make steps faster than it takes them.
const unitsPerTimer = 10_000

// instanceFor returns the subscription's own instance, which all its nodes from this module share.
// Subscriptions are built outside the broker's lock, so starting one holds nobody up.
func (p *plugin) instanceFor(b *core.Build) (*instance, error) {
	s := b.Subscription()
	p.mu.Lock()
	in := p.instances[s]
	p.mu.Unlock()
	if in != nil {
		return in, nil
	}
	shared, _ := core.Find[*sandbox](b)
	if shared == nil {
		return nil, core.Errorf(core.CodeMissingNeed, `the service "sandbox" is not set up`)
	}
	in, err := newInstance(p.module, p.limits, shared)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.instances[s] = in
	b.OnRelease(func() {
		in.close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.instances, s)
	})
	return in, nil
}

func (c component) newNode(b *core.Build) (*node, error) {
	in, err := c.instanceFor(b)
	if err != nil {
		return nil, c.failure(err)
	}
	n := &node{component: c, build: b, instance: in}
	switch n.number, err = in.newNode(c.declaration, b.Args); {
	case err == nil:
		return n, nil
	case in.guest != nil: // it runs, and objects to the parameters
		return nil, b.Errorf("", "<%s>: %w", c.Name, err)
	}
	return nil, c.failure(err)
}

func (c component) failure(err error) error {
	return core.Errorf(core.CodeOf(err), "<%s> of %s failed: %w", c.Name, c.title, err)
}

// call ends the subscription if the module fails.
func (n *node) call(f export, timerKey string, args ...uint32) uint32 {
	in := n.instance
	n.build.Spend(unitsPerCall)
	result, err := n.run(in, n.build.Now().Step, f, scope{build: n.build, state: n.state, timerKey: timerKey}, args...)
	in.handles.reset()
	if err != nil {
		n.build.Fail(n.failure(err))
	}
	emitted := in.emitted
	in.emitted = nil
	for _, m := range emitted {
		n.build.Spend(unitsPerCall)
		n.build.Emit(m)
	}
	if len(emitted) == 1 {
		in.emitted = slices.Delete(emitted, 0, 1) // spares the usual call an allocation
	}
	return result
}

func (c component) newPredicate(b *core.Build) (core.Condition, error) {
	n, err := c.newNode(b)
	return core.Condition{Holds: func(e *core.Event) bool {
		return n.call(exportTest, "", n.number, n.instance.handles.add(core.MatchOf(e), noChild)) != 0
	}}, err
}

func (c component) newOperator(b *core.Build) (core.Node, error) {
	n, err := c.newNode(b)
	if err != nil {
		return nil, err
	}
	n.state = newState(b)
	n.state.timers.OnDue(func(e *core.Entry[struct{}]) {
		b.Spend(unitsPerTimer)
		e.Remove()
		n.call(exportTimer, e.Key(), n.number)
	})
	return n.step, nil
}

func (n *node) step(children [][]core.Match) {
	h := &n.instance.handles
	for child, matches := range children {
		for _, m := range matches {
			h.add(m, child)
		}
	}
	n.call(exportStep, "", n.number, h.before+1, uint32(len(h.entries)))
}

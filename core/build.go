package core

import (
	"context"
	"slices"
)

// Build is what a predicate, operator or policy is built from, and afterwards its handle on the broker.
// Emit, Derive, Now, Tx, Holds, Effect, Spend, Remark and Fail are for the node's own callbacks and for [Tx.Step].
type Build struct {
	*Args
	node     *node
	compiler *compiler // nil once New has returned
	children []Child
	selected *[]Condition
}

// Child describes a child of an operator.
type Child struct {
	*Args
	Tag   string   // as its plug-in spells it
	Leaf  bool     // each of its matches is the one event of that step
	Names []string // the steps that it and its descendants name with "as"
	Refs  []string // the steps outside it that its conditions refer to
}

// Children describes the operator's children, in the order in which its [Node] gets their matches.
func (b *Build) Children() []Child { return b.children }

// Subscription returns the subscription that is being built.
func (b *Build) Subscription() *Subscription { return b.node.subscription }

// Replaying reports whether the tree is built for a [Replay], whose services are never started.
func (b *Build) Replaying() bool { return b.node.subscription.engine.replaying }

// Restored returns [Source.Restored], and must be called from New. A plug-in should then bear with what it would
// refuse in a new subscription, if notifications can wait meanwhile.
func (b *Build) Restored() bool { return b.compiler.restored }

// Select asks the dispatcher for the events that meet all of the conditions. If New returns a nil [Node],
// the operator is a leaf that emits them; otherwise its node gets them as if from one more child.
func (b *Build) Select(conditions ...Condition) { b.selected = &conditions }

// OnStart adds a step that runs when the subscription comes into force. If New has side effects, they
// belong here: it also runs when a subscription is merely checked.
func (b *Build) OnStart(start func()) { b.compiler.onStart = append(b.compiler.onStart, start) }

// OnStop adds a step that runs when a subscription that was in force ends.
func (b *Build) OnStop(stop func()) {
	s := b.node.subscription
	s.own().onStop = append(s.onStop, stop)
}

// OnRelease adds a step that frees what New took. It runs once: after the OnStop steps, or as soon as it is
// clear that the subscription will not come into force.
func (b *Build) OnRelease(release func()) {
	b.compiler.onRelease = append(b.compiler.onRelease, release)
}

// Reserve is for a New that may take far more memory than its tag has text, as a compiler of patterns may. Call
// it first, with an estimate. It fails once the subscription's estimates together are over [Limits.Memory].
func (b *Build) Reserve(bytes int) error {
	c := b.compiler
	if c.reserved += bytes; c.reserved > c.gen.limits.Memory {
		return TooLarge("what it takes to build the subscription", "memory", FormatSize(c.gen.limits.Memory))
	}
	return nil
}

func (b *Build) service(accepts func(any) bool) *instance {
	found := b.compiler.gen.service(accepts)
	if found != nil {
		b.compiler.use(found.choice)
	}
	return found
}

// Now returns the step that the broker is taking.
func (b *Build) Now() Point { return b.node.subscription.engine.now }

// Tx returns the transaction of the step.
func (b *Build) Tx() *Tx { return b.node.subscription.engine.tx }

// Emit hands a match to the node's parent, as ending at this step.
func (b *Build) Emit(m Match) {
	if len(m.Events) == 0 {
		b.Fail(Errorf(CodeInternal, "<%s> emitted a match with no events", b.node.label))
	}
	en := b.node.subscription.engine
	m.End, m.Unobserved = en.now, m.Unobserved || en.unobserved
	b.node.emit(m)
}

// Derive returns a new event that stands at this step, for the node to emit. It is not published.
func (b *Build) Derive(fields ...Field) *Event {
	s := b.node.subscription
	en := s.engine
	e := &Event{ID: en.newID(), Time: en.now.Time(), Fields: slices.Clip(fields), at: en.now, made: true}
	e.origin = &Origin{Principal: *s.principal, Node: en.node}
	e.size, e.self[0] = measure(e).memory(), e
	return e
}

// Reset removes all the state of a child and its descendants, as if they had seen no event.
func (b *Build) Reset(child int) {
	b.node.children[child].walk(func(n *node) {
		if n.branch != nil {
			for _, t := range n.tables {
				t.removeAll()
			}
		}
	})
}

// Holds reports whether an event meets conditions that the node tests itself. Traces show the verdicts.
func (b *Build) Holds(conditions []Condition, e *Event) bool {
	s := b.node.subscription
	all, t, cost := true, s.tracer, s.costOfTest(e)
	for i := 0; i < len(conditions) && (all || t != nil); i++ {
		if cost > 0 {
			s.spend(cost)
		}
		held := conditions[i].Holds(e)
		if all = all && held; t != nil {
			t.judge(b.node, conditions[i].wording, e, held)
		}
	}
	return all
}

// MayRead reports whether the subscriber may see an event that did not come through a leaf.
func (b *Build) MayRead(e *Event) bool { return b.node.subscription.mayRead(e) }

// Effect runs work that touches the outside world, after this step is committed and outside the broker's
// order. If it fails, the subscriber gets a gap notice that begins with what. A replay runs no effects.
func (b *Build) Effect(what string, work func(ctx context.Context) error) {
	s := b.node.subscription
	if en := s.engine; !en.replaying {
		en.tx.OnCommit(func() { en.startEffect(effect{s, what, work}) })
	}
}

// Fail ends the subscription with an error. It does not return.
func (b *Build) Fail(err error) { panic(abort{err}) }

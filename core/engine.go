package core

import (
	"container/heap"
	"log/slog"
	"strconv"
	"sync"
	"unsafe"
)

// engine is the one evaluator. Whoever has events or a due timer takes its lock, takes steps on its own
// goroutine, and calls finish. Nothing waits while holding the lock.
type engine struct {
	clock     Clock
	log       *slog.Logger
	node      string
	replaying bool
	closing   chan struct{}
	outboxes  outboxTotals
	effects   effectQueue

	committing           sync.WaitGroup
	subscriptionWatchers watchers[func(*Subscription, bool)]

	mu            sync.Mutex
	closed        bool
	gen           *generation
	now           Point
	subscriptions map[string]*Subscription
	serial        uint64 // of the last subscription that was given an ID
	lastID        uint64
	idSlab        []byte
	counts        counts

	tx, scratch *Tx    // of the batch; of the event that the input filters have
	batch       uint64 // the publish that the input filters have
	batchLeft   int
	commits     commitQueue
	timers      timers
	echoes      echoes
	outages     []*Outage
	then        []func(*Tx)
	injected    []*Event // since the last event from outside; nil where one has been ordered

	candidates []*Leaf
	active     []*Subscription // with nodes to run in this step
	traced     []*Subscription
	unsaved    []*Subscription // with changes to their state that the batch must save or report
	unread     []*Subscription // whose readers the batch must wake
	filled     *Subscription   // whose outbox the batch has filled
	unobserved bool
}

// newID cuts ids from small slabs, which spares most events an allocation.
func (en *engine) newID() string {
	const slabSize, longestID = 256, 32
	if cap(en.idSlab) < longestID {
		en.idSlab = make([]byte, 0, slabSize)
	}
	en.lastID++
	id := strconv.AppendUint(append(append(en.idSlab, en.node...), '-'), en.lastID, 10)
	en.idSlab = id[len(id):]
	return unsafe.String(unsafe.SliceData(id), len(id))
}

// order gives an event the next step, unless mayWait is set and it would feed a full outbox: it then
// returns that outbox's subscription and leaves the event unordered.
func (en *engine) order(e *Event, admission *Tx, mayWait bool) *Subscription {
	g := en.gen
	e.at, e.self[0] = Point{en.now.Step + 1, en.now.Nanos}, e
	candidates := en.candidates[:0]
	if e.Recipient == "" {
		for _, index := range g.indexes {
			candidates = index.Match(e, candidates)
		}
	}
	en.candidates = candidates
	defer clear(candidates)
	if mayWait && en.outboxes.holding.Load() > 0 {
		if full := en.fullOutbox(candidates, e); full != nil {
			return full
		}
	}
	en.now = e.at
	en.counts.ordered++
	if admission != nil {
		en.tx.absorb(admission)
	}
	if len(g.observers) > 0 || e.Recipient != "" {
		en.post(e)
	}
	for i, leaf := range candidates {
		if leaf.offered != e.at.Step {
			leaf.offered = e.at.Step
			en.offer(leaf, e, candidates[i+1:])
		}
	}
	en.settle(e)
	if e.memos.Load() != nil {
		e.memos.Store(nil) // a parsed body would stay in memory, uncounted, for as long as the event does
	}
	return nil
}

func (en *engine) post(e *Event) {
	err := guard("a service", func() error {
		for _, observer := range en.gen.observers {
			observer.Observe(en.tx, e)
		}
		if e.Recipient != "" && en.gen.postbox != nil {
			en.postToRecipient(e)
		}
		return nil
	})
	if err != nil {
		en.tx.Prepare(func() error { return err })
	}
}

// postToRecipient lets the output filters take the recipient for an anonymous subscription of that name.
func (en *engine) postToRecipient(e *Event) {
	n := Notification{Subscription: e.Recipient, Events: e.self[:]}
	if len(en.gen.outputs) > 0 {
		var err error
		if n.Events, err = en.release(&Subscription{engine: en, id: e.Recipient, principal: new(Principal), extras: &noExtras}, n.Events); err != nil {
			n.Gap, n.Reason = 1, err.Error()
		} else if len(n.Events) == 0 {
			return
		}
	}
	en.gen.postbox.Post(en.tx, n)
}

func (en *engine) offer(leaf *Leaf, e *Event, next []*Leaf) {
	if !en.accepts(leaf, e, next) {
		return
	}
	m := Match{Events: e.self[:], End: e.at}
	if len(leaf.pending) > 0 {
		m.pending = leaf
	}
	leaf.node.emit(m)
}

// accepts reports whether the leaf's owner may read the event, and the leaf's conditions hold. Next
// has the candidates that will be offered the event straight afterwards.
func (en *engine) accepts(leaf *Leaf, e *Event, next []*Leaf) (holds bool) {
	s := leaf.node.subscription
	if s.ended || en.gen.authorizer != nil && !s.mayRead(e) {
		return false
	}
	defer en.contain(leaf.node)
	cost := s.costOfTest(e)
	if cost > 0 {
		s.spend(cost)
	}
	for i := range leaf.tests {
		if cost > 0 {
			s.spend(cost)
		}
		if !leaf.tests[i].holds(e) {
			s.pauseMeterBefore(next)
			return false
		}
	}
	s.pauseMeterBefore(next)
	return true
}

func (s *Subscription) mayRead(e *Event) bool {
	return s.engine.gen.ask(*s.principal, Access{Action: ActionRead, Event: e}) == nil
}

// contain is deferred round a plug-in's code, so that a panic ends only its own subscription.
func (en *engine) contain(n *node) {
	if cause := recover(); cause != nil {
		en.fail(n.subscription, failure("<"+n.label+">", cause))
	}
}

func (en *engine) fail(s *Subscription, err error) {
	if !s.ended {
		en.counts.failed++
		en.log.Warn("subscription ended", "subscription", s.id, "error", err)
		if en.end(s, err); s.sink != nil { // whoever reads what a sink keeps would not see the error
			en.gap(s, UnknownCount, "the subscription has ended: "+err.Error())
		}
	}
}

// activate has the subscription's ready nodes run and its budget checked before the step ends.
func (s *Subscription) activate() {
	if !s.active {
		s.active = true
		s.engine.active = append(s.engine.active, s)
	}
}

// settle ends a step: it runs every node that has something to do. The event is nil in a timer's step.
func (en *engine) settle(e *Event) {
	for i := 0; i < len(en.active); i++ {
		s := en.active[i]
		for len(s.ready) > 0 && !s.ended {
			en.run(heap.Pop(&s.ready).(*node))
		}
		s.keepToBudget()
		s.active, en.active[i] = false, nil
	}
	en.active = en.active[:0]
	if len(en.traced) > 0 {
		en.trace(e)
	}
}

func (en *engine) run(n *node) {
	defer en.contain(n)
	if n.run(); len(n.subscription.ready) == 0 { // the time between its nodes is its own too
		n.subscription.pauseMeter()
	}
}

// deliver passes a match of the root through the output filters to the subscriber.
func (en *engine) deliver(s *Subscription, m Match) {
	events, err := en.release(s, m.Events)
	if err != nil {
		en.gap(s, 1, err.Error())
	}
	if len(events) == 0 {
		return
	}
	if s.store != nil && s.store.evicted > 0 {
		en.reportEvictions(s)
	}
	en.counts.notifications++
	if s.sink != nil {
		en.sink(s, Notification{Subscription: s.id, Events: events, Unobserved: m.Unobserved})
		return
	}
	en.push(s, events, m.Unobserved)
}

// release returns what the output filters leave of the events, which is nothing if one fails.
func (en *engine) release(s *Subscription, events []*Event) ([]*Event, error) {
	for _, f := range en.gen.outputs {
		if err := guard("it", func() (err error) { events, err = f.run(s, events); return err }); err != nil {
			return nil, Errorf(CodeOf(err), "the %s failed: %w", f.name, err)
		}
		if len(events) == 0 {
			break
		}
	}
	return events, nil
}

func (en *engine) sink(s *Subscription, n Notification) {
	defer en.contain(s.root)
	s.sink(en.tx, n)
}

// gap tells a subscriber of a loss, in its place among the notifications.
func (en *engine) gap(s *Subscription, lost int64, reason string) {
	if s.sink != nil {
		en.sink(s, Notification{Subscription: s.id, Gap: lost, Reason: reason})
		return
	}
	en.pushGap(s, lost, reason)
}

// finish ends a batch. It returns the commit to wait for, if the batch needs one.
func (en *engine) finish() *commit {
	c := en.finishQuietly()
	en.wakeReaders()
	return c
}

func (en *engine) finishQuietly() *commit {
	en.followUp()
	en.saveStates()
	c := en.seal()
	en.arm()
	return c
}

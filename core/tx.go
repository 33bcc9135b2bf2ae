package core

import (
	"context"
	"slices"
	"strconv"
	"time"
)

// Tx gathers what a batch does beyond matching. Its writes are committed all together or not at all, and
// the batch's publishers are answered only then. A Tx is valid only during the call that it is passed to.
//
// Callbacks given to OnCommit and OnRollback run one at a time with all other components' code.
type Tx struct {
	engine     *engine
	writes     []Write
	prepares   []func() error
	onSeal     []func()
	onWrite    []func()
	onCommit   []func()
	onRollback []func()
	onDrop     []func()
	injected   []*Event // by input filters, which run before their event has its place
	then       []func(*Tx)
	states     []*Subscription // whose saved state is among the writes
	barrier    bool
}

// Now returns the broker's time: that of the step being taken, or of the admission.
func (tx *Tx) Now() time.Time { return tx.engine.now.Time() }

// Batch tells an input filter which publish its event belongs to, and how many events of that are still to
// be admitted, this one included. An injected event is a publish of its own.
func (tx *Tx) Batch() (serial uint64, left int) { return tx.engine.batch, tx.engine.batchLeft }

// Put sets a key of the [Ledger]. The caller must not change the bytes afterwards.
func (tx *Tx) Put(key, value []byte) { tx.writes = append(tx.writes, Write{Key: key, Value: value}) }

// Delete removes a key of the [Ledger].
func (tx *Tx) Delete(key []byte) { tx.writes = append(tx.writes, Write{Key: key, Delete: true}) }

// Prepare adds a participant, which is called before the writes are committed and may block. If it
// fails, so does the commit.
func (tx *Tx) Prepare(vote func() error) { tx.prepares = append(tx.prepares, vote) }

// OnSeal calls f when the batch is over, so that a service can act once on what it has gathered from many
// events. If f panics, the commit fails. An input filter may call it only through [Tx.Then].
func (tx *Tx) OnSeal(f func()) { tx.onSeal = tx.addLate(tx.onSeal, f) }

// OnWrite is [Tx.OnSeal] for the last moment at which tx may still be written to: just before its group of
// transactions goes to the ledger, unless that is rolled back first. A later transaction that calls
// [Tx.Barrier] before then is in the same group, so f can write for it too.
func (tx *Tx) OnWrite(f func()) { tx.onWrite = tx.addLate(tx.onWrite, f) }

func (tx *Tx) addLate(calls []func(), f func()) []func() {
	if tx == tx.engine.scratch {
		panic(abort{Errorf(CodeInternal, "an input filter must do this through Tx.Then")})
	}
	return append(calls, f)
}

// OnCommit calls f once the transaction is safe.
func (tx *Tx) OnCommit(f func()) { tx.onCommit = append(tx.onCommit, f) }

// OnRollback calls f if the publish is refused or the commit fails. Such calls are made last first.
func (tx *Tx) OnRollback(f func()) { tx.onRollback = append(tx.onRollback, f) }

// OnDrop calls f if a later input filter drops the event at hand, so that an earlier one can forget it.
func (tx *Tx) OnDrop(f func()) { tx.onDrop = append(tx.onDrop, f) }

// Barrier makes the transaction wait for all earlier ones, and fail with them, even if it writes nothing.
func (tx *Tx) Barrier() { tx.barrier = true }

// Then calls f once the event at hand has had its step, as [Broker.Update] would but in the event's commit.
// It lets an input filter act on an event only if the publish goes through.
func (tx *Tx) Then(f func(tx *Tx)) {
	if en := tx.engine; tx == en.scratch {
		tx.then = append(tx.then, f)
	} else {
		en.then = append(en.then, f)
	}
}

// mostInjections bounds what one event from outside can set off, however widely it branches.
const mostInjections = 100_000

// Inject publishes e, which the broker takes over, as a consequence of cause: after it, in the same commit
// and under the same principal. The cause may be nil. Inject never blocks. If the authorizer or an input
// filter refuses the event later, that is logged and counted.
func (tx *Tx) Inject(cause, e *Event) error {
	var who Principal
	if cause != nil {
		who = cause.Origin().Principal
	}
	return tx.InjectAs(who, cause, e)
}

// InjectAs is [Tx.Inject] under another principal: [Self] for what the service itself has to say.
func (tx *Tx) InjectAs(who Principal, cause, e *Event) error {
	en := tx.engine
	origin := Origin{Node: en.node}
	if cause != nil && cause.origin != nil {
		origin = *cause.origin
	}
	origin.Principal = who
	limits := &en.gen.limits
	if origin.Hops++; origin.Hops > limits.Hops {
		return TooLarge("the number of hops", "hops", strconv.Itoa(limits.Hops))
	}
	if len(en.injected)+len(tx.injected) >= mostInjections {
		return Errorf(CodeOverflow, "one event has set off more than %d others", mostInjections)
	}
	e, err := claim(e, &origin, limits)
	if err != nil {
		return err
	}
	if tx == en.scratch {
		tx.injected = append(tx.injected, e)
	} else {
		en.injected = append(en.injected, e)
	}
	return nil
}

// followUp does what the last step left for afterwards: it makes the calls given to Then, and orders the
// injected events and those that they inject in turn.
func (en *engine) followUp() {
	for i := 0; ; i++ {
		for len(en.then) > 0 {
			f := en.then[0]
			en.then = en.then[1:]
			en.callBack(func() { f(en.tx) })
		}
		if i == len(en.injected) {
			break
		}
		en.batch, en.batchLeft = en.batch+1, 1
		e, admission, err := en.admit(en.injected[i])
		if en.injected[i] = nil; e != nil {
			en.order(e, admission, false)
		} else if admission != nil {
			en.tx.absorb(admission)
		}
		if err != nil && err != ErrDuplicate { //nolint:errorlint // admit returns it bare
			en.counts.refused++
			en.log.Warn("an injected event was refused", "error", err)
		}
	}
	en.injected = en.injected[:0]
}

// Step calls f as a step of its own in the broker's order, in which any node may emit. It lets a service
// feed the nodes that watch it, and is only for a function given to [Broker.Update] or [Tx.Then].
func (tx *Tx) Step(f func()) {
	en := tx.engine
	en.now.Step++
	f()
	en.settle(nil)
}

// Update calls f between two batches, and returns once what f did is committed. If f fails, it should have
// done nothing.
func (b *Broker) Update(ctx context.Context, f func(tx *Tx) error) error {
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return ErrClosed
	}
	b.tick()
	err := guard("an update", func() error { return f(b.tx) })
	c := b.finish()
	b.mu.Unlock()
	if err != nil {
		return err
	}
	return c.wait(ctx)
}

func (tx *Tx) empty() bool {
	return len(tx.writes)+len(tx.prepares)+len(tx.onSeal)+len(tx.onWrite)+len(tx.onCommit)+len(tx.onRollback)+len(tx.injected)+len(tx.then) == 0 && !tx.barrier
}

// absorb takes over what the input filters did for an event, now that the event has its place.
func (tx *Tx) absorb(other *Tx) {
	tx.writes = append(tx.writes, other.writes...)
	tx.prepares = append(tx.prepares, other.prepares...)
	tx.onCommit = append(tx.onCommit, other.onCommit...)
	tx.onRollback = append(tx.onRollback, other.onRollback...)
	tx.barrier = tx.barrier || other.barrier
	tx.engine.injected = append(tx.engine.injected, other.injected...)
	tx.engine.then = append(tx.engine.then, other.then...)
}

func (tx *Tx) callLate(calls *[]func()) {
	for i := 0; i < len(*calls); i++ { //nolint:intrange // one may add another
		if err := guard("a service", func() error { (*calls)[i](); return nil }); err != nil {
			tx.Prepare(func() error { return err })
		}
	}
}

func (tx *Tx) rollBack() {
	if tx == nil {
		return
	}
	for _, undo := range slices.Backward(tx.onRollback) {
		tx.engine.callBack(undo)
	}
}

func (tx *Tx) dropped(was bool) {
	for i := 0; was && i < len(tx.onDrop); i++ {
		tx.engine.callBack(tx.onDrop[i])
	}
	tx.onDrop = nil
}

func (tx *Tx) committed() {
	for _, f := range tx.onCommit {
		tx.engine.callBack(f)
	}
}

func (en *engine) callBack(f func()) {
	if err := guard("a callback", func() error { f(); return nil }); err != nil {
		en.log.Error("a component failed", "error", err)
	}
}

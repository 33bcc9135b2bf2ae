package jetstore

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Term is the [store.Store] of whoever has the lease, for as long as they have it. Even a commit of no writes
// goes to JetStream, and so proves that they still do.
type Term struct {
	replica  *Replica
	records  store.Store
	holder   Holder
	epoch    string
	capacity atomic.Int64

	ctx       context.Context // ends with the term, whose fate is the cause
	end       context.CancelCauseFunc
	onLost    atomic.Pointer[func()]
	closed    atomic.Bool
	confirmed atomic.Pointer[time.Time] // when JetStream last showed that the term stands
	logged    atomic.Int64              // about how many bytes the log holds
	workers   sync.WaitGroup

	appending sync.Mutex // also guards the replica's position
}

var _ store.Store = (*Term)(nil)

const defaultCapacity = 256 << 20

func newTerm(r *Replica, holder Holder, logged int64) *Term {
	t := &Term{replica: r, records: r.records, holder: holder, epoch: r.epoch}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.capacity.Store(defaultCapacity)
	t.logged.Store(logged)
	t.confirm()
	t.every(r.options.Lease/10, t.beat)
	t.every(r.options.Lease/10, t.verify)
	t.every(r.options.Lease/10, t.sweepIfLong)
	return t
}

func (t *Term) every(interval time.Duration, work func()) {
	t.workers.Go(func() {
		for ; t.ctx.Err() == nil; core.Sleep(t.ctx, core.SystemClock(), interval) {
			work()
		}
	})
}

// Number returns that of [Holder.Term].
func (t *Term) Number() uint64 { return t.holder.Term }

// SetCapacity says from how many bytes the free space of the status is counted. It is 256 MiB at first.
func (t *Term) SetCapacity(bytes int64) { t.capacity.Store(bytes) }

// LogBytes returns about how much JetStream holds.
func (t *Term) LogBytes() int64 { return t.logged.Load() }

// Context ends when the lease is lost or the term is closed. Its cause says why.
func (t *Term) Context() context.Context { return t.ctx }

// OnLost sets a function that is called when the lease is lost, before any commit fails for that reason. Such a
// commit may have been stored, so this is the moment to cut off those who would be told that it was not.
// It may be called more than once, and concurrently.
func (t *Term) OnLost(f func()) { t.onLost.Store(&f) }

func (t *Term) lose(cause error) {
	if f := t.onLost.Load(); f != nil && !t.closed.Load() {
		(*f)()
	}
	t.end(core.Errorf(core.CodeUnavailable, "this node has lost the cluster's lease: %w", cause))
}

func (t *Term) confirm() { t.confirmed.Store(new(time.Now())) }

func (t *Term) beat() {
	s := t.replica.stream
	_ = s.conn.Publish(s.heartbeats(), strconv.AppendUint(nil, t.holder.Term, 10)) // verify notices an outage
}

// verify ends a term that has been overtaken or cut off while it had nothing to commit.
func (t *Term) verify() {
	found, err := t.replica.stream.lookUp(t.ctx)
	if err != nil {
		if patience := t.replica.options.Patience; t.ctx.Err() == nil && time.Since(*t.confirmed.Load()) > patience {
			t.lose(core.Errorf(core.CodeUnavailable, "JetStream has not answered for %s: %w", patience, err))
		}
		return
	}
	t.appending.Lock()
	defer t.appending.Unlock()
	switch last := found.CachedInfo().State.LastSeq; {
	case t.ctx.Err() != nil:
	case last > t.replica.position:
		t.lose(errOvertaken)
	case last >= t.holder.Term: // else the stream has been replaced, or its answer is old
		t.confirm()
	case time.Since(*t.confirmed.Load()) > t.replica.options.Patience:
		t.lose(errors.New("its claim is no longer in the log"))
	}
}

// fault returns why the store cannot be used, if it cannot.
func (t *Term) fault() error {
	if t.closed.Load() {
		return core.ErrClosed
	}
	return context.Cause(t.ctx)
}

// messageOverhead is about what JetStream stores with a message.
const messageOverhead = 128

// append needs the lock.
func (t *Term) append(kind entryKind, body []byte) error {
	if err := t.fault(); err != nil {
		return err
	}
	err := t.replica.append(t.ctx, kind, body)
	switch {
	case err == nil:
		t.confirm()
		t.logged.Add(int64(len(body)) + messageOverhead)
		return nil
	case errors.Is(err, errRefused):
		return core.Errorf(core.CodeUnavailable, "cannot write to the stream %s: %w", t.replica.stream.name, err)
	}
	t.lose(err)
	return t.fault()
}

// Commit returns once a majority of the stream's replicas have the writes. It waits out an election among them.
func (t *Term) Commit(writes []core.Write) error {
	body := appendWrites(nil, writes)
	t.appending.Lock()
	defer t.appending.Unlock()
	if err := t.append(entryCommit, body); err != nil {
		return err
	}
	return t.records.Commit(writes)
}

// Scan is that of [core.Ledger].
func (t *Term) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return t.Range(prefix, store.PrefixEnd(prefix), visit)
}

// Range is that of [store.Store]. It reads from memory.
func (t *Term) Range(from, to []byte, visit func(key, value []byte) error) error {
	if err := t.fault(); err != nil {
		return err
	}
	return t.records.Range(from, to, visit)
}

// Reclaim does nothing, since the log is shortened by its length alone.
func (*Term) Reclaim(_, _ []byte, _ int64) {}

// Status is that of [store.Store].
func (t *Term) Status() store.Status {
	held := t.records.Status().Bytes
	return store.Status{
		Epoch: t.epoch, Place: "the JetStream stream " + t.replica.stream.name,
		Bytes: held, Free: max(t.capacity.Load()-held, 0), Fault: t.fault(),
	}
}

// Close releases the lease, so that another need not wait for it to lapse.
func (t *Term) Close() error {
	if t.closed.Swap(true) {
		return nil
	}
	t.appending.Lock()
	if t.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(t.ctx, t.replica.options.Lease)
		if t.replica.append(ctx, entryHolder, appendHolder(nil, Holder{})) == nil { // else it lapses
			t.replica.setHolder(Holder{})
		}
		cancel()
	}
	t.end(core.ErrClosed)
	t.appending.Unlock()
	t.workers.Wait()
	return nil
}

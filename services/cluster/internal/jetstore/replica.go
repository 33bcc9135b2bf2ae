// Package jetstore is the store on NATS JetStream, for several processes of which one writes at a time.
//
// The store is a log of commits in one replicated stream, and each process keeps a [Replica] of the map in
// memory. Every append names the sequence number that it expects to follow, and JetStream refuses it if
// another came first. That check alone is the fence: a process takes the lease by appending a claim, after
// which no append of the former holder can succeed. Heartbeats only decide when to try, so no clock bears on
// safety. The holder keeps the log short by writing the live records again and purging what came before.
package jetstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Options say where the store is, and how it is shared.
type Options struct {
	URL      string        // of a NATS server, or of several with commas between
	NATS     []nats.Option // credentials and TLS
	Name     string        // tells this store from others on the same servers; see [ValidName]
	Replicas int           // of a stream that has to be made, and the least that one may have; 3 if zero
	Lease    time.Duration // how long a holder may be silent before another takes over; 3 seconds if zero
	Patience time.Duration // how long a holder waits for JetStream before it gives up the lease; 15 seconds if zero
	Slack    int64         // how far the log may pass twice the data before it is shortened; 16 MiB if zero
	Logger   *slog.Logger  // slog's default, if nil
}

// Holder is who has the lease.
type Holder struct {
	Term uint64 // the place of its claim in the log, so later holders have greater ones; zero for nobody
	Note []byte // what it gave to [Replica.Lead]
}

// Replica is one process's copy of the store.
type Replica struct {
	options Options
	stream  *stream
	heard   atomic.Uint64 // the term of the last heartbeat, until the follower takes note of it

	// These belong to Lead, and then to the Term that it returns.
	records  store.Store
	epoch    string
	position uint64 // of the last message that was applied
	partial  []byte // the parts so far of an entry

	mu      sync.Mutex
	holder  Holder
	changed chan struct{}
}

// pollPause is how often a follower that has caught up asks for more, and how soon a request is tried again.
const pollPause = 50 * time.Millisecond

// Connect reaches the servers and makes the stream if there is none. It waits for them until ctx ends.
func Connect(ctx context.Context, options Options) (*Replica, error) {
	options.Replicas, options.Lease = cmp.Or(options.Replicas, 3), cmp.Or(options.Lease, 3*time.Second)
	options.Patience, options.Slack = cmp.Or(options.Patience, 15*time.Second), cmp.Or(options.Slack, 16<<20)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	r := &Replica{options: options, records: store.NewMemory(0), changed: make(chan struct{})}
	var err error
	if r.stream, err = openStream(ctx, options); err != nil {
		return nil, err
	}
	_, err = r.stream.conn.Subscribe(r.stream.heartbeats(), func(m *nats.Msg) {
		if term, err := strconv.ParseUint(string(m.Data), 10, 64); err == nil {
			r.heard.Store(term)
		}
	})
	if err != nil {
		r.Close()
		return nil, core.Errorf(core.CodeUnavailable, "cannot listen for the lease's heartbeats: %w", err)
	}
	return r, nil
}

// Close disconnects. Close the [Term] first, if there is one.
func (r *Replica) Close() { r.stream.conn.Close() }

// Holder returns who has the lease as far as the log has been read, and a channel that closes when that changes.
func (r *Replica) Holder() (Holder, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holder, r.changed
}

func (r *Replica) setHolder(holder Holder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if holder.Term != r.holder.Term {
		close(r.changed)
		r.holder, r.changed = holder, make(chan struct{})
	}
}

// Lead follows the log until the lease is free or its holder has fallen silent, and then takes it. It outlasts
// every fault, which it logs, until ctx ends; the error then has [core.CodeInUse] if another has the lease.
// It may be called again once the term is closed.
func (r *Replica) Lead(ctx context.Context, note []byte) (*Term, error) {
	// Silence is counted in answered polls and not by the clock, so a follower that was itself paused or cut
	// off does not depose a healthy holder.
	var silence time.Duration
	var fault error
	for ctx.Err() == nil {
		progressed, err := r.readMore(ctx)
		holder, _ := r.Holder()
		if heard := r.heard.Swap(0); progressed || err != nil || heard != 0 && heard >= holder.Term {
			silence = 0
		}
		if err == nil && !progressed && (holder.Term == 0 || silence >= r.options.Lease) {
			var term *Term
			if term, err = r.claim(ctx, note); err == nil {
				return term, nil
			}
		}
		if errors.Is(err, nats.ErrNoResponders) { // the stream may have been deleted
			_, _ = r.stream.ensure(ctx)
		}
		if errors.Is(err, errOvertaken) || ctx.Err() != nil {
			err = nil
		}
		if err != nil && (fault == nil || fault.Error() != err.Error()) {
			r.options.Logger.Warn("cannot follow the cluster's log; trying again", "stream", r.stream.name, "error", err)
		}
		if fault = err; !progressed || err != nil {
			core.Sleep(ctx, core.SystemClock(), pollPause)
			silence += pollPause
		}
	}
	if holder, _ := r.Holder(); holder.Term != 0 {
		return nil, core.Errorf(core.CodeInUse, "another process has the lease of the stream %s: %w", r.stream.name, context.Cause(ctx))
	}
	return nil, core.Errorf(core.CodeUnavailable, "gave up waiting for the lease of the stream %s: %w", r.stream.name, context.Cause(ctx))
}

func (r *Replica) claim(ctx context.Context, note []byte) (*Term, error) {
	state, err := r.stream.ensure(ctx)
	switch {
	case err != nil:
		return nil, err
	case state.LastSeq < r.position:
		r.forget("the cluster's log is shorter than it was, so NATS has lost data or the stream was deleted")
		return nil, errOvertaken
	case state.LastSeq > 0 && state.Msgs == 0:
		return nil, r.damaged("has been purged")
	case state.LastSeq > r.position:
		return nil, errOvertaken
	case r.position == 0:
		r.epoch = rand.Text()
	}
	holder := Holder{Term: r.position + 1, Note: note}
	if err := r.append(ctx, entryHolder, appendHolder(nil, holder)); err != nil {
		return nil, err
	}
	r.setHolder(holder)
	return newTerm(r, holder, int64(state.Bytes)), nil
}

// append adds an entry to the log, in as many messages as it takes. The caller applies it.
func (r *Replica) append(ctx context.Context, kind entryKind, body []byte) error {
	var sent []byte
	for message := range messagesOf(kind, body, r.stream.room()) {
		if err := r.stream.append(ctx, r.epoch, r.position, message); err != nil {
			return err
		}
		// If the next part fails in doubt and is stored after all, this replica reads it as a follower.
		sent = body[:len(sent)+len(message)-headerSize]
		r.position, r.partial = r.position+1, slices.Clip(sent)
	}
	r.partial = nil
	return nil
}

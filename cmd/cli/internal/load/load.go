// Package load publishes events over and over, and measures what subscribers get of them.
//
// Each event is sent with an id that says when it was due, so nothing is kept for those under way.
package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
)

// Options say how much to publish, and how fast. The first bound that is reached ends the publishing.
type Options struct {
	Count    int
	Duration time.Duration
	Rate     int           // events a second; zero for as many as the broker takes
	Batch    int           // events in one publish
	Linger   time.Duration // how long the subscribers must have had nothing, after the last publish
}

// Received is what subscribers have had.
type Received struct {
	Matches, Gaps int
	Lost          int    // in those gaps that could be counted
	Reason        string // of one gap
	Delays        Delays // of the matches whose last event is one of the run's
}

// Outcome is what a run measured.
type Outcome struct {
	core.Result
	Received
	Took time.Duration // until the broker had answered the last publish
}

// Run is a measurement in progress.
type Run struct {
	Options
	epoch   time.Time
	prefix  string       // of its ids
	heard   atomic.Int64 // when a subscriber last had something, since the epoch
	readers sync.WaitGroup

	mu      sync.Mutex
	outcome Outcome
	failure error
}

// New returns a run that has no subscribers yet.
func New(options Options) *Run {
	return &Run{Options: options, epoch: time.Now(), prefix: rand.Text()[:8] + "-"}
}

// Read counts what a subscription gets, until it is closed.
func (r *Run) Read(s *espalier.Subscription) {
	r.readers.Go(func() {
		var got Received
		err := r.receive(s, &got)
		r.mu.Lock()
		defer r.mu.Unlock()
		all := &r.outcome.Received
		all.Matches, all.Gaps, all.Lost, all.Reason = all.Matches+got.Matches, all.Gaps+got.Gaps, all.Lost+got.Lost, max(all.Reason, got.Reason)
		if all.Delays.Merge(&got.Delays); !errors.Is(err, core.ErrClosed) {
			r.failure = err
		}
	})
}

func (r *Run) receive(s *espalier.Subscription, got *Received) error {
	room := make([]core.Notification, 0, 128)
	for {
		batch, err := s.Receive(context.Background(), room)
		if err != nil {
			return err
		}
		now := time.Since(r.epoch)
		r.heard.Store(int64(now))
		for _, n := range batch {
			if n.Gap != 0 {
				got.Gaps, got.Lost, got.Reason = got.Gaps+1, got.Lost+int(max(n.Gap, 0)), n.Reason
				continue
			}
			got.Matches++
			if due, ok := r.dueOf(n.Events); ok {
				got.Delays.Add(now - due)
			}
		}
	}
}

const idBase = 32

func (r *Run) id(due time.Duration, number int) string {
	id := strconv.AppendInt(append(make([]byte, 0, 40), r.prefix...), int64(due), idBase)
	return string(strconv.AppendInt(append(id, '-'), int64(number), idBase))
}

func (r *Run) dueOf(events []*core.Event) (due time.Duration, ok bool) {
	if len(events) == 0 {
		return 0, false
	}
	rest, ours := strings.CutPrefix(events[len(events)-1].ID, r.prefix)
	digits, _, _ := strings.Cut(rest, "-")
	nanos, err := strconv.ParseInt(digits, idBase, 64)
	return time.Duration(nanos), ours && err == nil
}

// Publish sends copies of the events in turn, until a bound is reached or ctx ends, and then lingers. If a publish
// is refused, the error is a [core.EventError] whose index is in events.
func (r *Run) Publish(ctx context.Context, client *espalier.Client, events []*core.Event) error {
	began := time.Since(r.epoch)
	err := r.submitAll(ctx, client, events, began)
	const patience = 30 * time.Second // for the answers, which an interrupt must not cost
	flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	result, flushErr := client.Flush(flushing)
	r.mu.Lock()
	r.outcome.Result, r.outcome.Took = result, time.Since(r.epoch)-began
	r.mu.Unlock()
	if refused, ok := errors.AsType[*core.EventError](flushErr); ok && !errors.Is(flushErr, context.Canceled) {
		return &core.EventError{Index: refused.Index % len(events), Err: refused.Err}
	} else if err = cmp.Or(flushErr, err); err != nil && ctx.Err() == nil {
		return err
	}
	r.linger(ctx)
	return nil
}

// submitAll charges the broker for each event that it holds up past its time, but not for a late timer.
func (r *Run) submitAll(ctx context.Context, client *espalier.Client, events []*core.Event, began time.Duration) error {
	woke := began
	for sent := 0; sent < r.Count && ctx.Err() == nil; {
		size, now := min(r.Batch, r.Count-sent), time.Since(r.epoch)
		due := now
		if r.Rate > 0 {
			due = began + time.Duration(float64(sent+size)/float64(r.Rate)*float64(time.Second))
		}
		if max(due, now)-began > r.Duration {
			break
		}
		if due > now {
			core.Sleep(ctx, core.SystemClock(), due-now)
			woke = time.Since(r.epoch)
			continue
		}
		batch := make([]*core.Event, size)
		for i := range batch {
			batch[i] = events[sent%len(events)].Derive()
			batch[i].ID, batch[i].Time = r.id(max(due, woke), sent), time.Time{}
			sent++
		}
		if err := client.Submit(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// linger gives up on subscribers that never fall quiet, as on a service that others publish to.
func (r *Run) linger(ctx context.Context) {
	const mostTurns = 10
	for range mostTurns {
		before := r.heard.Load()
		if core.Sleep(ctx, core.SystemClock(), r.Linger); r.heard.Load() == before {
			return
		}
	}
}

// Outcome waits for the subscriptions to be closed. The error is what ended one of them early.
func (r *Run) Outcome() (*Outcome, error) {
	r.readers.Wait()
	return &r.outcome, r.failure
}

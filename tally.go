package espalier

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/core"
)

// tally sums up what became of the events that were submitted since the last flush.
type tally struct {
	mu     sync.Mutex
	events int
	result core.Result
	first  atomic.Pointer[core.EventError]
}

func (t *tally) add(events int, result core.Result, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && t.first.Load() == nil {
		first := &core.EventError{Index: t.events + result.Accepted, Err: err}
		if blamed, ok := errors.AsType[*core.EventError](err); ok {
			first.Index, first.Err = t.events+blamed.Index, blamed.Err
		}
		t.first.Store(first)
	}
	t.events += events
	t.result.Accepted += result.Accepted
	t.result.Duplicates += result.Duplicates
	t.result.Dropped += result.Dropped
}

func (t *tally) failure() error {
	if first := t.first.Load(); first != nil {
		return first
	}
	return nil
}

func (t *tally) take() (core.Result, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	result, err := t.result, t.failure()
	t.events, t.result = 0, core.Result{}
	t.first.Store(nil)
	return result, err
}

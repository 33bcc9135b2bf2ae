package mailbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// keeper trims boxes to their limits, and deletes settled pages and the events that only they held. It
// commits the deletions itself: no transaction touches a page or a count of holders after writing it.
type keeper struct {
	*Registry
	called chan struct{}

	queue   sync.Mutex
	waiting map[*Box]struct{}
}

// The keeper rests in real time, so that its commits are few and large.
const (
	restAfterWork    = 50 * time.Millisecond
	restAfterFailure = time.Second
)

func (k *keeper) call(b *Box) {
	k.queue.Lock()
	k.waiting[b] = struct{}{}
	k.queue.Unlock()
	select {
	case k.called <- struct{}{}:
	default:
	}
}

func (k *keeper) run(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-k.called:
		}
		rest, err := restAfterWork, k.tend(ctx)
		if ctx.Err() != nil || errors.Is(err, core.ErrClosed) {
			return
		}
		if err != nil && !failing {
			k.log.Warn("mailboxes cannot be trimmed or reclaimed for now", "error", err)
		}
		if failing = err != nil; failing {
			rest = restAfterFailure
		}
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// trimmers is how many boxes are trimmed at once, so that they share commits.
const trimmers = 8

func (k *keeper) tend(ctx context.Context) error {
	k.queue.Lock()
	boxes := slices.Collect(maps.Keys(k.waiting))
	clear(k.waiting)
	k.queue.Unlock()

	problems := make([]error, len(boxes))
	var trimming sync.WaitGroup
	for first := range min(trimmers, len(boxes)) {
		trimming.Go(func() {
			for i := first; i < len(boxes); i += trimmers {
				if err := boxes[i].trim(ctx); core.CodeOf(err) != core.CodeNotFound {
					problems[i] = err
				}
			}
		})
	}
	trimming.Wait()
	s := sweep{store: k.store}
	for i, b := range boxes {
		if !b.view().exists {
			b.setAlarm(0)
		}
		if !b.volatile && ctx.Err() == nil {
			problems[i] = errors.Join(problems[i], s.box(ctx, b))
		}
	}
	err := errors.Join(s.commit(), s.failed)
	for i, b := range boxes {
		if err != nil || problems[i] != nil {
			k.call(b)
		}
	}
	if i := slices.IndexFunc(problems, func(err error) bool { return err != nil }); i >= 0 {
		return problems[i]
	}
	return err
}

// sweep gathers deletions for one commit.
type sweep struct {
	store    store.Store
	writes   []core.Write
	released []eventRef // once for each entry that held the event
	bytes    int64      // of the entries
	swept    map[*Box]uint64
	failed   error // why an earlier commit of this sweep failed
}

// mostSwept bounds the keys that one commit deletes.
const mostSwept = 16 << 10

func (s *sweep) box(ctx context.Context, b *Box) error {
	st := b.view()
	for _, settled := range st.settled {
		// Workers leave many short spans, which soon join the first.
		if settled.first > 1 && settled.last-settled.first < pageEntries {
			continue
		}
		if err := s.span(ctx, b, settled); err != nil {
			return err
		}
	}
	if !st.exists {
		s.writes = append(s.writes, core.Write{Key: headerKey(b.id), Delete: true}, core.Write{Key: progressKey(b.id), Delete: true})
	}
	return nil
}

func (s *sweep) span(ctx context.Context, b *Box, settled span) error {
	var room pageRoom
	for after := max(b.swept, settled.first-1); after < settled.last; {
		err := s.store.Range(pageKey(b.id, after+1), pageKey(b.id, settled.last+1), func(_, value []byte) error {
			_, p, err := room.decode(value)
			if err != nil {
				return err
			}
			if after = p.last(); p.first() >= settled.first {
				s.page(b, p, settled.first == 1)
			}
			if len(s.writes)+len(s.released) >= mostSwept {
				return errEnough
			}
			return nil
		})
		if !errors.Is(err, errEnough) {
			return err
		}
		if err := errors.Join(s.commit(), ctx.Err()); err != nil {
			s.failed = err
			return err
		}
	}
	return nil
}

func (s *sweep) page(b *Box, p *page, oldest bool) {
	s.writes, s.bytes = append(s.writes, core.Write{Key: pageKey(b.id, p.last()), Delete: true}), s.bytes+p.bytes
	for i := range p.entries {
		s.released = append(s.released, p.entries[i].refs...)
	}
	if oldest {
		if s.swept == nil {
			s.swept = map[*Box]uint64{}
		}
		s.swept[b] = p.last()
	}
}

func (s *sweep) commit() error {
	done := *s
	*s = sweep{store: s.store, failed: s.failed}
	slices.SortFunc(done.released, eventRef.compare)
	freed, err := done.release()
	if err == nil && len(done.writes) > 0 {
		err = s.store.Commit(done.writes)
	}
	if err != nil {
		return err
	}
	for b, last := range done.swept {
		b.swept = last
	}
	if n := len(done.released); freed > 0 {
		s.store.Reclaim(appendEventKey(nil, done.released[0]), append(appendEventKey(nil, done.released[n-1]), 0), done.bytes/int64(n)*freed)
	}
	return nil
}

// release lowers the counts of holders, and deletes the events that have none left. It returns how many.
func (s *sweep) release() (freed int64, err error) {
	for refs := s.released; len(refs) > 0; {
		key := holdersKey(refs[0].batch)
		value, _, err := store.Get(s.store, key)
		if err != nil {
			return 0, err
		}
		holders, err := decodeHolders(value)
		if err != nil {
			return 0, err
		}
		keys := make([]byte, 0, len(appendEventKey(nil, refs[0]))*min(len(holders), len(refs)))
		for batch := refs[0].batch; len(refs) > 0 && refs[0].batch == batch; refs = refs[1:] {
			if i := int(refs[0].index); i < len(holders) && holders[i] > 0 {
				if holders[i]--; holders[i] == 0 {
					keys = appendEventKey(keys[len(keys):], refs[0])
					s.writes, freed = append(s.writes, core.Write{Key: keys, Delete: true}), freed+1
				}
			}
		}
		held := slices.ContainsFunc(holders, func(n uint64) bool { return n > 0 })
		s.writes = append(s.writes, core.Write{Key: key, Value: encodeHolders(holders), Delete: !held})
	}
	return freed, nil
}

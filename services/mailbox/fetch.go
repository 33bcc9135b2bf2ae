package mailbox

import (
	"errors"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// One fetch takes at most so much, and at least one item.
const (
	mostFetched      = 4096
	mostFetchedBytes = 4 << 20
)

var (
	errEnough = errors.New("enough has been read")
	// errOvertaken says that an entry was settled and reclaimed while it was being read.
	errOvertaken = errors.New("the entry has been settled")
)

// persist repeats a reading until it is not overtaken.
func persist[T any](read func() (T, error)) (T, error) {
	for {
		if result, err := read(); !errors.Is(err, errOvertaken) {
			return result, err
		}
	}
}

// walk visits committed entries until visit returns false. Next returns the number to visit after another,
// at first after zero; the walk ends when that is past last.
func (b *Box) walk(last uint64, next func(after uint64) uint64, visit func(*entry) bool) error {
	number := next(0)
	visitPage := func(p *page) {
		for number >= p.first() && number <= min(p.last(), last) {
			if visit(&p.entries[number-p.first()]) {
				number = next(number)
			} else {
				last = 0
			}
		}
	}
	for number <= last {
		wanted := number
		if p := b.pageInMemory(number); p != nil {
			visitPage(p)
		} else if !b.volatile {
			err := b.service.store.Range(pageKey(b.id, number), pageKey(b.id+1, 0), func(_, value []byte) error {
				_, p, err := decodePage(value)
				if err != nil {
					return err
				}
				if visitPage(p); number > last || number != p.last()+1 || b.pageInMemory(number) != nil {
					return errEnough
				}
				return nil
			})
			if err != nil && !errors.Is(err, errEnough) {
				return err
			}
		}
		if number == wanted && last > 0 {
			if b.view().settled.has(number) {
				return errOvertaken
			}
			return core.Errorf(store.CodeDamaged, "the store has lost a page of the mailbox %s: run `espalier salvage`", core.Quote(b.name))
		}
	}
	return nil
}

// waitingAfter is the next of a walk through the entries after a number that are not settled.
func (st *state) waitingAfter(start uint64) func(uint64) uint64 {
	return func(after uint64) uint64 { return st.settled.next(max(after, start)) }
}

// gather returns the first entries of a walk, as many as one fetch may take.
func (b *Box) gather(last uint64, next func(uint64) uint64, most int) (entries []*entry, err error) {
	var bytes int64
	err = b.walk(last, next, func(e *entry) bool {
		entries, bytes = append(entries, e), bytes+e.size
		return len(entries) < min(most, mostFetched) && bytes < mostFetchedBytes
	})
	return entries, err
}

// appendItems gives entries their events. One whose event a salvage could not save becomes a gap notice.
func (b *Box) appendItems(items []Item, st *state, entries []*entry) ([]Item, error) {
	refs, events, err := b.service.readEvents(entries)
	if err != nil {
		return nil, err
	}
	items = slices.Grow(items, len(entries))
	slab, at := make([]*core.Event, 0, len(refs)), 0
	for _, e := range entries {
		n := core.Notification{Subscription: e.subscription, Cursor: b.cursor(e.number), Events: e.events, Unobserved: e.unobserved, Gap: e.gap, Reason: e.reason}
		if e.events == nil && len(e.refs) > 0 {
			for _, ref := range e.refs {
				if at++; at > len(refs) || refs[at-1] != ref { // they are seldom out of order
					at, _ = slices.BinarySearchFunc(refs, ref, eventRef.compare)
					at++
				}
				slab = append(slab, events[at-1])
			}
			n.Events, slab = slices.Clip(slab), slab[len(slab):]
		}
		if slices.Contains(n.Events, nil) {
			if b.view().settled.has(e.number) {
				return nil, errOvertaken
			}
			n.Events, n.Unobserved, n.Gap, n.Reason = nil, false, 1, "its event was lost to damage in the store"
		}
		items = append(items, Item{Notification: n, Appended: time.Unix(0, e.nanos).UTC(), Attempt: st.attempt(e.number).deliveries + 1})
	}
	return items, nil
}

// longestSkip is how many of other mailboxes' events are stepped over before a new search is cheaper.
const longestSkip = 16

// readEvents returns the refs of the entries that lack their events, in order, and the event or nil for each.
func (s *Registry) readEvents(entries []*entry) (refs []eventRef, events []*core.Event, err error) {
	for _, e := range entries {
		if e.events == nil {
			refs = append(refs, e.refs...)
		}
	}
	slices.SortFunc(refs, eventRef.compare)
	refs = slices.Compact(refs)
	events = make([]*core.Event, len(refs))
	for i := 0; i < len(refs); {
		skipped, end := 0, append(appendEventKey(nil, refs[len(refs)-1]), 0)
		err := s.store.Range(appendEventKey(nil, refs[i]), end, func(key, value []byte) (err error) {
			found := refOf(key)
			for refs[i].compare(found) < 0 {
				i++
			}
			if skipped++; refs[i] == found {
				if events[i], err = core.DecodeStored(value); err != nil {
					return core.Errorf(store.CodeDamaged, "the store holds a malformed event: %w", err)
				}
				i, skipped = i+1, 0
			}
			if skipped > longestSkip || i == len(refs) {
				return errEnough
			}
			return nil
		})
		if !errors.Is(err, errEnough) {
			return refs, events, err
		}
	}
	return refs, events, nil
}

func (b *Box) notice(l loss) Item {
	return Item{Notification: core.Notification{Cursor: b.noticeCursor(l.through), Gap: l.gap(), Reason: l.reason}, Attempt: 1}
}

package mailbox

import (
	"cmp"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// A page is the unit of storing, of keeping in memory and of reclaiming.
const (
	pageEntries = 100
	pageBytes   = 1 << 20
	// entryOverhead is about what an entry costs besides its events.
	entryOverhead = 128
	// readAhead is how much of a mailbox may stay in memory past the threshold while it has a reader.
	readAhead = 4 << 20
)

// entry is one notification in a box.
type entry struct {
	number       uint64
	nanos, size  int64
	subscription string
	gap          int64
	reason       string
	unobserved   bool
	events       []*core.Event // nil if the page was read from the store
	refs         []eventRef    // nil in a volatile box
}

// eventRef is where an event is stored.
type eventRef struct {
	batch uint64
	index uint32
}

func (r eventRef) compare(other eventRef) int {
	if r.batch != other.batch {
		return cmp.Compare(r.batch, other.batch)
	}
	return cmp.Compare(r.index, other.index)
}

func (e *entry) tally() tally {
	t := tally{count: 1, bytes: e.size, weight: max(e.gap, 1)}
	if e.gap < 0 {
		t.uncounted = 1
	}
	return t
}

// page is consecutive entries from one batch. It does not change once its batch is closed.
type page struct {
	entries []entry
	bytes   int64
}

func (p *page) first() uint64 { return p.entries[0].number }
func (p *page) last() uint64  { return p.entries[len(p.entries)-1].number }

// memory is the pages of a box that are in memory, in order: all of a volatile one's, and any of a durable one's.
type memory struct {
	pages   []*page
	entries int
	bytes   int64
}

// search returns the index of the first page that ends at the number or later. Trimming looks at the oldest page
// and a reader near the newest, and a search of thousands of pages between would miss the cache at each step.
func (m *memory) search(number uint64) int {
	n := len(m.pages)
	if n == 0 || m.pages[0].last() >= number {
		return 0
	}
	const near = 64
	from, to := 0, n
	if n > near && m.pages[near].last() >= number {
		to = near
	} else if n > near && m.pages[n-near].last() < number {
		from = n - near
	}
	i, _ := slices.BinarySearchFunc(m.pages[from:to], number, func(p *page, n uint64) int { return cmp.Compare(p.last(), n) })
	return from + i
}

func (b *Box) pageInMemory(number uint64) *page {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.memory.search(number); i < len(b.memory.pages) && b.memory.pages[i].first() <= number {
		return b.memory.pages[i]
	}
	return nil
}

// The rest of this file needs the box's lock.

func (b *Box) charge(p *page, sign int) {
	b.memory.entries += sign * len(p.entries)
	b.memory.bytes += int64(sign) * p.bytes
	if b.volatile {
		b.service.volatile.Add(int64(sign) * p.bytes)
	} else {
		b.service.cached.Add(int64(sign) * p.bytes)
	}
}

// keep puts a new page in memory, if there is room for it.
func (b *Box) keep(p *page) {
	s := b.service
	wanted := b.memory.entries+len(p.entries) <= s.threshold || b.reader != nil && b.memory.bytes+p.bytes <= readAhead
	if b.volatile || wanted && s.cached.Load()+p.bytes <= s.mostCached {
		b.memory.pages = append(b.memory.pages, p)
		b.charge(p, 1)
	}
}

func (b *Box) evict(from, to int) {
	pages := b.memory.pages
	for _, p := range pages[from:to] {
		b.charge(p, -1)
	}
	if from == 0 {
		clear(pages[:to])
		b.memory.pages = pages[to:]
	} else {
		b.memory.pages = slices.Delete(pages, from, to)
	}
}

func (b *Box) evictSettled() {
	for _, settled := range b.committed.settled {
		from, to := b.memory.search(settled.first), b.memory.search(settled.last+1)
		if from < to && b.memory.pages[from].first() < settled.first {
			from++
		}
		b.evict(from, to)
	}
}

func (b *Box) evictToThreshold() {
	for n := len(b.memory.pages); !b.volatile && b.memory.entries > b.service.threshold; n-- {
		b.evict(n-1, n)
	}
}

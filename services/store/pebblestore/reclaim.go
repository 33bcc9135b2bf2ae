package pebblestore

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// upkeepEvery is how often the store measures itself, and how long deletions must rest to be compacted.
	upkeepEvery = time.Second
	// Less than leastGarbage is left to Pebble, and mostGarbage is compacted without waiting for a rest.
	leastGarbage = 1 << 20
	mostGarbage  = 128 << 20
)

// reclaiming is what has been deleted and not yet compacted.
type reclaiming struct {
	size  atomic.Int64 // of the folder
	asked chan struct{}

	mu           sync.Mutex
	lower, upper []byte
	garbage      int64
	growing      bool
}

func (d *disk) Reclaim(from, to []byte, size int64) {
	lower, upper := bounds(from, to)
	if bytes.Compare(lower, upper) < 0 && d.reclaiming.add(lower, upper, size) >= mostGarbage {
		signal(d.reclaiming.asked)
	}
}

func (r *reclaiming) add(lower, upper []byte, size int64) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lower == nil || bytes.Compare(lower, r.lower) < 0 {
		r.lower = lower
	}
	if bytes.Compare(upper, r.upper) > 0 {
		r.upper = upper
	}
	r.garbage, r.growing = r.garbage+size, true
	return r.garbage
}

// take returns the range to compact, if the time has come and worth says that it pays.
func (r *reclaiming) take(worth func(lower, upper []byte, garbage int64) bool) (lower, upper []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := r.garbage >= mostGarbage || r.garbage >= leastGarbage && !r.growing
	if r.growing = false; !due || !worth(r.lower, r.upper, r.garbage) {
		return nil, nil
	}
	lower, upper = r.lower, r.upper
	r.lower, r.upper, r.garbage = nil, nil, 0
	return lower, upper
}

func (d *disk) reclaim(ctx context.Context) {
	ticker := time.NewTicker(upkeepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-d.reclaiming.asked:
		}
		d.compact(ctx)
		d.measure()
	}
}

func (d *disk) compact(ctx context.Context) {
	o := d.use()
	if o == nil {
		return
	}
	defer o.users.Done()
	// Compacting rewrites what is still alive in the range, so a good share of it must be garbage.
	lower, upper := d.reclaiming.take(func(lower, upper []byte, garbage int64) bool {
		size, err := o.db.EstimateDiskUsage(lower, upper)
		return err == nil && uint64(garbage) >= size/4 && o.fence.fault() == nil
	})
	if lower == nil {
		return
	}
	err := o.guard(func() error { return o.db.Compact(ctx, lower, upper, false) })
	if err != nil && ctx.Err() == nil && o.fence.fault() == nil {
		d.options.Logger.Warn("the store could not give space back", "error", err)
	}
}

func (d *disk) measure() {
	var size int64
	for _, name := range d.named("", "") {
		if info, err := d.fs.Stat(d.file(name)); err == nil {
			size += info.Size()
		}
	}
	d.reclaiming.size.Store(size)
}

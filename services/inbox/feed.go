package inbox

import (
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// Feed is a [Reading] that can be served as a [core.Subscription] is, by a goroutine that must not wait for
// the disk. It reads one batch ahead.
type Feed struct {
	*Reading
	emptied chan struct{}

	mu      sync.Mutex
	waiting []core.Notification
	err     error
	onReady func()
}

// NewFeed takes a reading over.
func NewFeed(r *Reading) *Feed {
	f := &Feed{Reading: r, emptied: make(chan struct{}, 1)}
	go f.fill()
	return f
}

func (f *Feed) fill() {
	ctx := f.visit.Context
	for room := make([]core.Notification, 0, 16); ; {
		taken, err := f.Receive(ctx, room)
		f.mu.Lock()
		f.waiting, f.err = taken, err
		onReady := f.onReady
		f.mu.Unlock()
		if onReady != nil {
			onReady()
		}
		if err != nil {
			return
		}
		select {
		case <-f.emptied:
			if clear(taken); len(taken) == cap(room) && cap(room) < mostAtOnce {
				room = make([]core.Notification, 0, 4*cap(room))
			}
		case <-ctx.Done(): // the next Receive says why
		}
	}
}

// OnReady is as [core.Subscription.OnReady].
func (f *Feed) OnReady(ready func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.onReady = ready
}

// Backlog returns how many notifications have been read ahead. It does not measure their bytes.
func (f *Feed) Backlog() (count, bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.waiting), 0
}

// Take is as [core.Subscription.Take].
func (f *Feed) Take(dst []core.Notification) ([]core.Notification, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) == 0 {
		return dst, f.err
	}
	count := min(len(f.waiting), max(cap(dst)-len(dst), 1))
	if dst, f.waiting = append(dst, f.waiting[:count]...), f.waiting[count:]; len(f.waiting) == 0 {
		f.emptied <- struct{}{}
	}
	return dst, nil
}

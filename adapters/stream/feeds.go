package stream

import (
	"sync"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/core"
)

// source is a subscription, or the reading of a mailbox.
type source interface {
	ID() string
	OnReady(func())
	Backlog() (count, bytes int)
	Take(dst []core.Notification) ([]core.Notification, error)
	Close()
}

// feed is a source on its way to a client.
type feed struct {
	channel uint64       // the binary protocol's name for it
	credit  atomic.Int64 // bytes that the client has room for
	listed  atomic.Bool

	subscription source // guarded by feeds.mu until the feed is first listed; nil before it starts
	stopped      bool   // guarded by feeds.mu
}

// outlet writes what feeds yield, in one of the protocols.
type outlet interface {
	notify(f *feed, notifications []core.Notification) error
	end(f *feed, reason error) error
}

// feeds lets one goroutine serve all the subscriptions of a connection, in turn, so that an idle one costs
// only memory.
type feeds[K comparable] struct {
	wake func()

	mu    sync.Mutex
	all   map[K]*feed
	ready []K

	// These belong to the goroutine that pumps.
	turn []K
	room []core.Notification
}

// open returns a new feed, or nil if the key is in use.
func (fs *feeds[K]) open(key K) *feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.all[key] != nil {
		return nil
	}
	if fs.all == nil {
		fs.all = map[K]*feed{}
	}
	fs.all[key] = new(feed)
	return fs.all[key]
}

// start begins to pump a subscription, or closes it if its feed has been stopped meanwhile.
func (fs *feeds[K]) start(key K, f *feed, subscription source) {
	fs.mu.Lock()
	stopped := f.stopped
	f.subscription = subscription
	fs.mu.Unlock()
	if stopped {
		subscription.Close()
		return
	}
	subscription.OnReady(func() { fs.list(key, f) })
	fs.list(key, f)
}

func (fs *feeds[K]) find(key K) *feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.all[key]
}

// stop forgets a feed and closes its subscription. It reports whether it was the first to.
func (fs *feeds[K]) stop(key K, f *feed) bool {
	fs.mu.Lock()
	subscription, first := f.subscription, !f.stopped
	if f.stopped = true; first {
		delete(fs.all, key)
	}
	fs.mu.Unlock()
	if subscription != nil {
		subscription.Close()
	}
	return first
}

// drained reports whether no subscription that has started is left. What a mailbox holds can wait.
func (fs *feeds[K]) drained() bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.all {
		if _, isOutbox := f.subscription.(*core.Subscription); isOutbox {
			return false
		}
	}
	return true
}

func (fs *feeds[K]) list(key K, f *feed) {
	if f.listed.Load() || f.listed.Swap(true) {
		return
	}
	fs.mu.Lock()
	fs.ready = append(fs.ready, key)
	fs.mu.Unlock()
	fs.wake()
}

// firstBacklog returns how many notifications wait in the feed whose turn is next.
func (fs *feeds[K]) firstBacklog() (count int) {
	fs.mu.Lock()
	var first source
	if len(fs.ready) > 0 && fs.all[fs.ready[0]] != nil {
		first = fs.all[fs.ready[0]].subscription
	}
	fs.mu.Unlock()
	if first != nil {
		count, _ = first.Backlog()
	}
	return count
}

// pump gives one turn to each feed that is ready and has credit.
func (fs *feeds[K]) pump(to outlet) error {
	fs.mu.Lock()
	fs.turn, fs.ready = fs.ready, fs.turn[:0]
	fs.mu.Unlock()
	for _, key := range fs.turn {
		if f := fs.claim(key); f != nil {
			if err := fs.serve(key, f, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// claim takes a feed off the list, and returns it if it can be served.
func (fs *feeds[K]) claim(key K) *feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.all[key]
	if f == nil {
		return nil
	}
	if f.listed.Store(false); f.subscription == nil || f.credit.Load() <= 0 {
		return nil
	}
	return f
}

func (fs *feeds[K]) serve(key K, f *feed, to outlet) error {
	const leastRoom, mostRoom = 4, 200
	if waiting, _ := f.subscription.Backlog(); cap(fs.room) < min(max(waiting, leastRoom), mostRoom) {
		fs.room = make([]core.Notification, 0, min(max(2*waiting, leastRoom), mostRoom))
	}
	taken, reason := f.subscription.Take(fs.room)
	defer clear(taken)
	switch {
	case reason != nil && fs.stop(key, f):
		return to.end(f, reason)
	case len(taken) == 0:
		return nil
	}
	fs.list(key, f) // more may wait, or a gap notice, or the end
	return to.notify(f, taken)
}

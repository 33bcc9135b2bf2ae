package explain

import (
	"net/http"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

// watcher carries the steps of one subscription from the broker, which must not wait, to one reader. It holds
// them written out, so that they keep no events alive and their size is known.
type watcher struct {
	subscription string
	limit        int
	asText       bool
	ready        chan struct{}

	mu      sync.Mutex
	waiting backlog
}

type backlog struct {
	lines [][]byte
	bytes int
	lost  int64 // steps that came after the lines
	end   error
}

func newWatcher(subscription string, limit int, asText bool) *watcher {
	return &watcher{subscription: subscription, limit: limit, asText: asText, ready: make(chan struct{}, 1)}
}

func (w *watcher) add(trace core.Trace) {
	w.change(func(b *backlog) {
		if b.bytes >= w.limit {
			b.lost++
			return
		}
		var line []byte
		if step := (Step{Trace: trace, Subscription: w.subscription}); w.asText {
			line = append(step.AppendText(nil, false), '\n')
		} else {
			line = step.AppendJSON(nil)
		}
		b.lines, b.bytes = append(b.lines, line), b.bytes+len(line)
	})
}

func (w *watcher) end(reason error) { w.change(func(b *backlog) { b.end = reason }) }

func (w *watcher) change(f func(*backlog)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f(&w.waiting)
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

func (w *watcher) take() (taken backlog) {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken, w.waiting = w.waiting, backlog{}
	return taken
}

// relay streams the steps until they end or the reader goes.
func (w *watcher) relay(reply http.ResponseWriter, r *http.Request) {
	var stream *web.Stream
	appendGap := parser.AppendNotificationJSON
	if w.asText {
		stream, appendGap = web.OpenStreamAs(reply, r, "text/plain; charset=utf-8"), parser.AppendNotificationText
		stream.Send("", []byte("tracing "+w.subscription+"\n"))
	} else {
		stream = web.OpenStream(reply, r)
		stream.Send("", web.AppendReady(nil, w.subscription))
	}
	for stream.Await(w.ready) == nil {
		taken := w.take()
		for _, line := range taken.lines {
			stream.Send("", line)
		}
		if taken.lost > 0 {
			stream.Send("", appendGap(nil, core.Notification{Subscription: w.subscription, Gap: taken.lost, Reason: "slow reader of the trace"}))
		}
		if taken.end != nil {
			stream.End(taken.end)
			return
		}
	}
}

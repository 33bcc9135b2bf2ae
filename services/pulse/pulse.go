// Package pulse gives a service a heartbeat of statistics, as a stream at [Path].
//
// A pulse is not an event: subscribers do not see it, it is not counted or stored, and it goes on while
// publishers are held back. It does need the engine's lock, so a broker that hangs stops pulsing.
package pulse

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Path is where a listener serves the pulses.
const Path = "/v1/pulse"

// Service sends the pulses.
var Service = core.Service{
	Name:    "pulse",
	Doc:     "Sends a heartbeat with the figures of the broker and its components at /v1/pulse, for espalier monitor.",
	Example: `<service use="pulse" every="5s"/>`,
	Params: core.Params{
		core.Duration("every").Default("5s").Positive().Doc("The time between two pulses, from 100ms to 24h."),
		core.Bool("admin").Default("false").Doc("Whether only clients that may administer the service can read them."),
	},
	New: newHeart,
}

// heart is the running service. It keeps only the latest pulse, so a slow reader skips some and holds nobody up.
type heart struct {
	broker *core.Broker
	every  time.Duration
	admin  bool

	mu      sync.Mutex
	history history
	dueBy   time.Time     // of the next
	latest  []byte        // in JSON; nil before the first
	next    chan struct{} // closed when there is a newer one, or will be none
	stopped bool
}

func newHeart(s *core.Setup) (any, error) {
	h := &heart{broker: s.Broker(), every: s.Duration("every"), admin: s.Bool("admin"), next: make(chan struct{})}
	if h.every < 100*time.Millisecond || h.every > 24*time.Hour {
		return nil, s.Errorf("every", "a pulse every %s is out of range; give from 100ms to 24h", h.every)
	}
	s.OnStart(func(context.Context) error {
		if replaced, ok := core.Find[*heart](h.broker); ok {
			replaced.mu.Lock()
			defer replaced.mu.Unlock()
			h.history = replaced.history
		}
		return nil
	})
	s.Go(h.run)
	return h, nil
}

func (h *heart) run(ctx context.Context) {
	defer h.stop()
	for {
		h.beat()
		due, cancel := core.Alarm(h.broker.Clock(), h.every)
		select {
		case <-due:
			continue
		case <-h.broker.Closing():
		case <-ctx.Done():
		}
		cancel()
		return
	}
}

func (h *heart) beat() {
	p := read(h.broker, h.every)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dueBy = p.Time.Add(h.every)
	h.history.add(&p)
	h.latest, _ = json.Marshal(p) // every number in it is finite
	close(h.next)
	h.next = make(chan struct{})
}

func (h *heart) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
	close(h.next)
}

// Routes implements [web.Router].
func (h *heart) Routes() []web.Route {
	return []web.Route{{Pattern: "GET " + Path, Admin: h.admin, Handle: h.stream}}
}

func (h *heart) stream(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
	stream := web.OpenStream(w, r)
	for first := true; ; first = false {
		h.mu.Lock()
		latest, next, stopped := h.latest, h.next, h.stopped
		if first && h.broker.Clock().Now().After(h.dueBy) {
			latest = nil // the last pulse of a broker that hangs must not pass for a sign of life
		}
		h.mu.Unlock()
		if stopped {
			stream.End(h.whyStopped())
			return nil
		}
		if latest != nil {
			stream.Send("", latest)
		}
		if stream.Await(next) != nil {
			return nil
		}
	}
}

func (h *heart) whyStopped() error {
	if web.ShuttingDown(h.broker) {
		return web.ErrShuttingDown
	}
	return core.Errorf(core.CodeClosed, "the pulse was reconfigured")
}

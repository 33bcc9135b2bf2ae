package link

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// tally is a metric that the console can read too.
type tally struct {
	atomic.Int64
	metric *core.Counter
}

func (t *tally) add(n int) {
	t.Add(int64(n))
	t.metric.Add(n)
}

type counts struct {
	connections, received, echoes, skipped, refused, missed, sent, unsent tally
	filters                                                               atomic.Int64
}

func (l *link) declareMetrics(s *core.Setup) {
	c := &l.counts
	c.connections.metric = s.Counter("link_connections_total", "Connections that were made to the other broker.")
	c.received.metric = s.Counter("link_received_total", "Messages that came from the other broker.")
	c.echoes.metric = s.Counter("link_echoes_total", "Of those, the ones that had been here before.")
	c.skipped.metric = s.Counter("link_skipped_total", "Of those, retained replays and what a bridge's subscription did not select.")
	c.refused.metric = s.Counter("link_refused_total", "Of those, the ones that a limit, the authorizer or an input filter refused.")
	c.missed.metric = s.Counter("link_missed_total", "Messages that overflowed on the way in; a loss of unknown size counts as one.")
	c.sent.metric = s.Counter("link_sent_total", "Messages that the other broker confirmed.")
	c.unsent.metric = s.Counter("link_unsent_total", "Events that the other broker refused, or that a bridge dropped; a loss of unknown size counts as one.")
	s.Gauge("link_filters", "Filters that the other broker was last given.", func() float64 { return float64(c.filters.Load()) })
	s.Gauge("link_waiting", "Notifications that wait to go out.", func() float64 { return float64(l.backlog()) })
	s.Gauge("link_up", "1 while the link is connected, else 0.", func() float64 {
		if l.status().up {
			return 1
		}
		return 0
	})
}

func (l *link) backlog() int64 {
	if l.waiting == nil {
		return 0
	}
	return l.waiting()
}

// throttle keeps a stream of bad messages from flooding the log.
type throttle struct {
	mu     sync.Mutex
	began  time.Time
	counts map[string]int // of each complaint since then
	latest string
}

const (
	complaintsPeriod = 10 * time.Second
	mostComplaints   = 20 // of one kind in a period
)

// complain logs a warning, and keeps it for the console.
func (l *link) complain(what string, err error) {
	t, now, attributes := &l.complaints, l.broker.Clock().Now(), []any{}
	t.mu.Lock()
	if t.counts == nil || now.Sub(t.began) >= complaintsPeriod {
		t.began, t.counts = now, map[string]int{}
	}
	t.counts[what]++
	count := t.counts[what]
	if t.latest = what; err != nil {
		t.latest, attributes = what+": "+err.Error(), append(attributes, "error", err)
	}
	t.mu.Unlock()
	if count == mostComplaints {
		attributes = append(attributes, "further", "not logged for up to "+complaintsPeriod.String())
	}
	if count <= mostComplaints {
		l.log.Warn(what, attributes...)
	}
}

func (l *link) latestComplaint() string {
	l.complaints.mu.Lock()
	defer l.complaints.mu.Unlock()
	return l.complaints.latest
}

package mailbox

import "github.com/espalier-pubsub/espalier/core"

// Stats describe a mailbox as it was last committed.
type Stats struct {
	Name    string
	Options Options
	Newest  core.Cursor // a reader that starts after it gets only what is appended from now on
	Reading bool        // it has a [Reader]

	Count, Bytes int64 // what waits to be acknowledged
	Leased       int
	Lost         int64 // the Gap of the notice that waits for the reader, if a limit or a flush has left one

	// Since the mailbox was made. Appended is the sum of Count and the other three.
	Appended, Acknowledged, Dropped, DeadLettered int64
}

// Stats describes the mailbox.
func (b *Box) Stats() Stats {
	stats, _ := b.stats(b.service.now())
	return stats
}

func (b *Box) stats(now int64) (stats Stats, exists bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	st := &b.committed
	stats = Stats{
		Name: b.name, Options: st.options, Newest: b.cursor(st.last), Reading: b.reader != nil,
		Count: st.waiting.count, Bytes: st.waiting.bytes, Lost: st.loss.gap(),
		Appended: int64(st.last - st.skipped), Dropped: st.dropped, DeadLettered: st.deadLettered,
	}
	stats.Acknowledged = stats.Appended - stats.Count - stats.Dropped - stats.DeadLettered
	for _, a := range st.attempts {
		if a.leased && a.until > now {
			stats.Leased++
		}
	}
	return stats, st.exists
}

func (s *Registry) now() int64 { return s.broker.Clock().Now().UnixNano() }

// declareGauges takes the totals in the first gauge for those after it, so that they are of one moment.
func (s *Registry) declareGauges(setup *core.Setup) {
	var total Totals
	setup.Gauge("mailboxes", "Mailboxes.", func() float64 {
		total = s.Totals("")
		return float64(total.Mailboxes)
	})
	sum := func(name, help string, of *int64) { setup.Gauge(name, help, func() float64 { return float64(*of) }) }
	sum("mailbox_waiting", "Notifications that wait to be acknowledged.", &total.Count)
	sum("mailbox_waiting_bytes", "Size of the notifications that wait.", &total.Bytes)
	sum("mailbox_dropped", "Notifications that the present mailboxes have lost to limits, flushes and damage.", &total.Dropped)
	sum("mailbox_dead_letters", "Notifications that the present mailboxes have moved to dead-letter mailboxes.", &total.DeadLettered)
	setup.Gauge("mailbox_memory_bytes", "Size of the notifications that are in memory.", func() float64 { return float64(s.cached.Load() + s.volatile.Load()) })
}

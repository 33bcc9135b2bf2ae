package mailbox

import "github.com/espalier-pubsub/espalier/core"

// Stats describe a mailbox as it was last committed.
type Stats struct {
	Name    string
	Options Options
	Newest  core.Cursor // a reader that starts after it gets only what is appended from now on
	Reading bool        // it has a [Reader]

	Count, Bytes int64 // what waits to be acknowledged
	InMemory     int   // notifications in the pages that are in memory
	Leased       int
	Lost         int64 // the Gap of the notice that waits for the reader, if a limit or a flush has left one

	// Since the mailbox was made. Appended is the sum of Count and the other three.
	Appended, Acknowledged, Dropped, DeadLettered int64
}

// Stats describes the mailbox.
func (b *Box) Stats() Stats {
	stats, _ := b.stats()
	return stats
}

func (b *Box) stats() (stats Stats, exists bool) {
	now := b.service.now()
	b.mu.Lock()
	defer b.mu.Unlock()
	st := &b.committed
	stats = Stats{
		Name: b.name, Options: st.options, Newest: b.cursor(st.last), Reading: b.reader != nil,
		Count: st.waiting.count, Bytes: st.waiting.bytes, InMemory: b.memory.entries, Lost: st.loss.gap(),
		Appended: int64(st.last), Dropped: st.dropped, DeadLettered: st.deadLettered,
	}
	stats.Acknowledged = stats.Appended - stats.Count - stats.Dropped - stats.DeadLettered
	for _, a := range st.attempts {
		if a.leased && a.until > now {
			stats.Leased++
		}
	}
	return stats, st.exists
}

func (s *Service) now() int64 { return s.broker.Clock().Now().UnixNano() }

func (s *Service) declareGauges(setup *core.Setup) {
	sum := func(name, help string, of func(*state) int64) {
		setup.Gauge(name, help, func() (total float64) {
			for _, b := range s.all() {
				st := b.view()
				total += float64(of(&st))
			}
			return total
		})
	}
	sum("mailboxes", "Mailboxes.", func(*state) int64 { return 1 })
	sum("mailbox_waiting", "Notifications that wait to be acknowledged.", func(st *state) int64 { return st.waiting.count })
	sum("mailbox_waiting_bytes", "Size of the notifications that wait.", func(st *state) int64 { return st.waiting.bytes })
	sum("mailbox_dropped", "Notifications that the present mailboxes have lost to limits, flushes and damage.", func(st *state) int64 { return st.dropped })
	sum("mailbox_dead_letters", "Notifications that the present mailboxes have moved to dead-letter mailboxes.", func(st *state) int64 { return st.deadLettered })
	setup.Gauge("mailbox_memory_bytes", "Size of the notifications that are in memory.", func() float64 { return float64(s.cached.Load() + s.volatile.Load()) })
}

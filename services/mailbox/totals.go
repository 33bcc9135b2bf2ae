package mailbox

import (
	"strings"
	"sync"
)

// Totals are the sums of the [Stats] of some mailboxes.
type Totals struct {
	Mailboxes, Count, Bytes                       int64
	Appended, Acknowledged, Dropped, DeadLettered int64
}

func (t *Totals) add(sign int64, other Totals) {
	t.Mailboxes += sign * other.Mailboxes
	t.Count += sign * other.Count
	t.Bytes += sign * other.Bytes
	t.Appended += sign * other.Appended
	t.Acknowledged += sign * other.Acknowledged
	t.Dropped += sign * other.Dropped
	t.DeadLettered += sign * other.DeadLettered
}

func (st *state) totals() Totals {
	if !st.exists {
		return Totals{}
	}
	t := Totals{
		Mailboxes: 1, Count: st.waiting.count, Bytes: st.waiting.bytes,
		Appended: int64(st.last - st.skipped), Dropped: st.dropped, DeadLettered: st.deadLettered,
	}
	t.Acknowledged = t.Appended - t.Count - t.Dropped - t.DeadLettered
	return t
}

// tallies follow each commit, since gauges are read while the broker stands still and must not visit every mailbox.
type tallies struct {
	mu     sync.Mutex
	all    Totals
	byKind map[string]Totals
}

// commit is the one way to change what a box has committed. The caller holds its lock, if others can reach it.
func (b *Box) commit(st *state) {
	gain := st.totals()
	gain.add(-1, b.committed.totals())
	b.committed = *st
	t, kind := &b.service.tallies, b.name[:strings.IndexByte(b.name, '/')+1]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all.add(1, gain)
	sum := t.byKind[kind]
	if sum.add(1, gain); sum.Mailboxes == 0 {
		delete(t.byKind, kind)
	} else {
		t.byKind[kind] = sum
	}
}

// Totals sums up the mailboxes of a kind, which is their names up to and including the first slash, such as "queue/".
// Without a kind it sums up all. It takes the same time however many there are.
func (s *Registry) Totals(kind string) Totals {
	s.tallies.mu.Lock()
	defer s.tallies.mu.Unlock()
	if kind == "" {
		return s.tallies.all
	}
	return s.tallies.byKind[kind]
}

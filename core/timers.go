package core

import (
	"container/heap"
	"time"
)

// timers is a heap of the entries that have deadlines, with one alarm on the clock for the earliest.
type timers struct {
	entries  []*entry
	alarmAt  int64
	stop     func() // nil while no alarm is set
	lastSeen uint64 // serial number of the newest entry
}

func (t *timers) Len() int { return len(t.entries) }

func (t *timers) Less(i, j int) bool {
	a, b := t.entries[i], t.entries[j]
	return a.deadline < b.deadline || a.deadline == b.deadline && a.serial < b.serial
}

func (t *timers) Swap(i, j int) {
	t.entries[i], t.entries[j] = t.entries[j], t.entries[i]
	t.entries[i].heapAt, t.entries[j].heapAt = i+1, j+1
}

func (t *timers) Push(x any) {
	t.entries = append(t.entries, x.(*entry))
	x.(*entry).heapAt = len(t.entries)
}

func (t *timers) Pop() any {
	last := len(t.entries) - 1
	e := t.entries[last]
	t.entries[last], t.entries, e.heapAt = nil, t.entries[:last], 0
	return e
}

func (t *timers) set(e *entry) {
	if e.heapAt > 0 {
		heap.Fix(t, e.heapAt-1)
	} else {
		heap.Push(t, e)
	}
}

func (t *timers) cancel(e *entry) {
	if e.heapAt > 0 {
		heap.Remove(t, e.heapAt-1)
	}
}

// tick brings the engine up to the clock. A replay's time comes from its events instead.
func (en *engine) tick() {
	if !en.replaying {
		en.advance(en.clock.Now().UnixNano())
	}
}

// advance fires the timers that are due by a time, and moves the engine to that time.
func (en *engine) advance(to int64) {
	for len(en.timers.entries) > 0 && en.timers.entries[0].deadline <= to {
		en.fireEarliest()
	}
	en.now.Nanos = max(en.now.Nanos, to)
}

// fireEarliest takes one step, for all the timers that are due at the earliest instant.
func (en *engine) fireEarliest() {
	instant := en.timers.entries[0].deadline
	en.now = Point{en.now.Step + 1, max(en.now.Nanos, instant)}
	for len(en.timers.entries) > 0 && en.timers.entries[0].deadline == instant {
		e := heap.Pop(&en.timers).(*entry)
		e.due = true
		n := e.table.node
		n.due = append(n.due, e)
		n.schedule()
	}
	en.settle(nil)
	en.followUp()
}

// arm makes sure that the engine wakes for its earliest timer. An alarm that is too early is left alone.
func (en *engine) arm() {
	t := &en.timers
	if len(t.entries) == 0 || en.replaying || en.closed || t.stop != nil && t.alarmAt <= t.entries[0].deadline {
		return
	}
	en.disarm()
	at := t.entries[0].deadline
	t.alarmAt = at
	t.stop = en.clock.AfterFunc(time.Unix(0, at).Sub(en.clock.Now()), func() {
		en.mu.Lock()
		defer en.mu.Unlock()
		if t.alarmAt == at {
			en.disarm()
		}
		if !en.closed {
			en.tick()
			en.finish()
		}
	})
}

func (en *engine) disarm() {
	if t := &en.timers; t.stop != nil {
		t.stop()
		t.stop = nil
	}
}

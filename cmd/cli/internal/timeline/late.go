package timeline

import (
	"fmt"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Late counts events that came too far out of order, and describes the one that was furthest behind.
type Late struct {
	Count       int64
	Behind      time.Duration
	At, ClockAt core.Position // of that event, and of the one that had set the clock
}

// Add counts further late events.
func (l *Late) Add(more Late) {
	count := l.Count + more.Count
	if more.Behind > l.Behind {
		*l = more
	}
	l.Count = count
}

// Reason says why the events were skipped, and what would have kept them.
func (l Late) Reason() string {
	return fmt.Sprintf("late: line %d of %s is %s behind line %d; needs --slack %s",
		l.At.Line, l.At.File, l.Behind, l.ClockAt.Line, l.Behind)
}

func (l Late) refusal() error {
	return l.At.Errorf(core.CodeBadValue,
		"the event on line %d is %s earlier than the one on line %d, which set the clock; give --slack %s to sort it in, or --late skip to leave it out",
		l.At.Line, l.Behind, l.ClockAt.Line, l.Behind)
}

// skip reports a late event, in one item with any that came just before it.
func (f *Feed) skip(late Late) {
	if n := len(f.batch); n > 0 && f.batch[n-1].Late != nil {
		f.batch[n-1].Late.Add(late)
		return
	}
	f.add(Item{At: late.At, Late: &late})
}

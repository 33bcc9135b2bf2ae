package timeline

import (
	"container/heap"
	"errors"
	"io"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// timed is an event that waits for its turn.
type timed struct {
	event *core.Event
	at    core.Position
	rank  int // orders events of one time: by line within a file, and by file within a merge
}

// queue is a heap of events, the earliest first.
type queue []timed

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q queue) Less(i, j int) bool {
	order := q[i].event.Time.Compare(q[j].event.Time)
	return order < 0 || order == 0 && q[i].rank < q[j].rank
}

// Push and Pop only complete heap.Interface: add and take spare each event the allocation of an interface value.
func (q *queue) Push(x any) { *q = append(*q, x.(timed)) }

func (q *queue) Pop() any {
	last := len(*q) - 1
	(*q)[last], *q = timed{}, (*q)[:last]
	return nil
}

func (q *queue) add(t timed) {
	*q = append(*q, t)
	heap.Fix(q, len(*q)-1)
}

func (q *queue) take() timed {
	first := (*q)[0]
	heap.Pop(q)
	return first
}

// merge sorts each input by itself, and then takes the earliest of their first events.
func (f *Feed) merge(inputs []Input) error {
	var files []*sortedFile
	var heads queue
	advance := func(i int) error {
		head, err := files[i].next()
		if head.rank = i; err == nil {
			heads.add(head)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}
	for i, in := range inputs {
		file, err := f.open(in)
		if err != nil {
			return err
		}
		defer file.close()
		files = append(files, &sortedFile{file: file, order: *f.options.Order})
		if err := advance(i); err != nil {
			return err
		}
	}
	for len(heads) > 0 {
		head := heads.take()
		f.add(Item{At: head.at, Event: head.event})
		if err := advance(head.rank); err != nil {
			return err
		}
	}
	return nil
}

// sortedFile holds back the events of a file until no earlier one may follow.
type sortedFile struct {
	*file
	order   Order
	held    queue
	count   int
	clock   time.Time // the latest time so far
	clockAt core.Position
	ended   bool
}

func (s *sortedFile) next() (timed, error) {
	for {
		if len(s.held) > 0 && (s.ended || !s.held[0].event.Time.After(s.clock.Add(-s.order.Slack))) {
			first := s.held.take()
			s.feed.waiting -= first.event.Size()
			return first, nil
		}
		if s.ended {
			return timed{}, io.EOF
		}
		t, err := s.nextInTime()
		switch {
		case errors.Is(err, io.EOF):
			s.ended = true
		case err != nil, s.order.Slack == 0, t.event.Time.IsZero():
			return t, err
		default:
			if err := s.hold(t); err != nil {
				return timed{}, err
			}
		}
	}
}

func (s *sortedFile) hold(t timed) error {
	if s.feed.waiting += t.event.Size(); s.feed.waiting > s.order.Memory {
		return t.at.Errorf(core.CodeTooLarge,
			"the events within the slack of %s take more than %s; lower --slack or raise --slack-memory",
			s.order.Slack, core.FormatSize(s.order.Memory))
	}
	s.held.add(t)
	return nil
}

// nextInTime returns the file's next event that is not late.
func (s *sortedFile) nextInTime() (timed, error) {
	for {
		e, at, err := s.file.next()
		if err != nil {
			return timed{}, err
		}
		if s.count++; s.count == 1 || e.Time.After(s.clock) {
			s.clock, s.clockAt = e.Time, at
		} else if behind := s.clock.Sub(e.Time); behind > s.order.Slack {
			late := Late{Count: 1, Behind: behind, At: at, ClockAt: s.clockAt}
			if !s.order.SkipLate {
				return timed{}, late.refusal()
			}
			s.feed.skip(late)
			continue
		}
		return timed{e, at, s.count}, nil
	}
}

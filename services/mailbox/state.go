package mailbox

import (
	"cmp"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// state is all that changes in a box. Copies share its slices, so those are replaced and never written to.
type state struct {
	exists  bool
	options Options
	last    uint64 // the number of the newest entry; the first is 1
	skipped uint64 // numbers that no entry has, which count as settled
	waiting tally  // the entries that are not settled
	loss    loss

	dropped, deadLettered int64

	settled  spans
	attempts []attempt // ordered by number; none is settled
}

// tally sums entries.
type tally struct {
	count, bytes int64
	weight       int64 // the notifications that they stand for, as a gap notice stands for its count
	uncounted    int64 // gap notices with no count
}

func (t *tally) add(other tally, sign int64) {
	t.count += sign * other.count
	t.bytes += sign * other.bytes
	t.weight += sign * other.weight
	t.uncounted += sign * other.uncounted
}

// loss is the entries that were dropped, and that the reader has not acknowledged losing.
type loss struct {
	tally
	through uint64 // the last of them
	reason  string
	until   int64 // when a worker's lease on the notice ends
}

func (l loss) gap() int64 {
	if l.uncounted > 0 {
		return core.UnknownCount
	}
	return l.weight
}

// after returns what is left of the loss for a reader who has had all up to a number. The count is exact
// unless workers had settled entries in between, or gap notices were dropped: then it may be too high.
func (l loss) after(number uint64) loss {
	if number >= l.through {
		return loss{}
	}
	left := min(l.count, int64(l.through-number))
	l.weight, l.count = l.weight-(l.count-left), left
	return l
}

// attempt is an entry that was leased or rejected.
type attempt struct {
	number     uint64
	deliveries int
	until      int64 // when workers may have it again
	leased     bool  // its last delivery has been counted and not rejected
}

func (st *state) findAttempt(number uint64) (int, bool) {
	return slices.BinarySearchFunc(st.attempts, number, func(a attempt, n uint64) int { return cmp.Compare(a.number, n) })
}

func (st *state) attempt(number uint64) attempt {
	if i, found := st.findAttempt(number); found {
		return st.attempts[i]
	}
	return attempt{number: number}
}

func (st *state) setAttempts(changed []attempt) {
	st.attempts = slices.Clone(st.attempts)
	for _, a := range changed {
		if i, found := st.findAttempt(a.number); found {
			st.attempts[i] = a
		} else {
			st.attempts = slices.Insert(st.attempts, i, a)
		}
	}
}

// settle takes entries, in order, out of those that wait. It returns the sum and the last of those that still did.
func (st *state) settle(entries []*entry) (sum tally, last uint64) {
	var runs spans
	for _, e := range entries {
		if e.number > last && !st.settled.has(e.number) {
			sum.add(e.tally(), 1)
			runs, last = runs.extend(span{e.number, e.number}), e.number
		}
	}
	if sum.count > 0 {
		st.waiting.add(sum, -1)
		st.settled = st.settled.union(runs)
		st.attempts = slices.DeleteFunc(slices.Clone(st.attempts), func(a attempt) bool { return runs.has(a.number) })
	}
	return sum, last
}

func (st *state) settleAll() (sum tally) {
	if sum, st.waiting, st.attempts = st.waiting, (tally{}), nil; st.last > 0 {
		st.settled = spans{{1, st.last}}
	}
	return sum
}

func (st *state) lose(sum tally, last uint64, reason string) {
	if sum.count > 0 {
		st.dropped += sum.count
		st.loss.add(sum, 1)
		st.loss.through, st.loss.reason = max(st.loss.through, last), reason
	}
}

// span is the numbers from first to last, both included.
type span struct{ first, last uint64 }

// spans are in order, and do not touch.
type spans []span

// around returns the span that has the number, if one does.
func (s spans) around(number uint64) (span, bool) {
	i, _ := slices.BinarySearchFunc(s, number, func(s span, n uint64) int { return cmp.Compare(s.last, n) })
	if i < len(s) && s[i].first <= number {
		return s[i], true
	}
	return span{}, false
}

func (s spans) has(number uint64) bool {
	_, found := s.around(number)
	return found
}

// next returns the first number after one that is in no span.
func (s spans) next(after uint64) uint64 {
	if around, found := s.around(after + 1); found {
		return around.last + 1
	}
	return after + 1
}

// extend appends a span that begins no earlier than the others. It writes to s.
func (s spans) extend(next span) spans {
	if n := len(s); n > 0 && next.first <= s[n-1].last+1 {
		s[n-1].last = max(s[n-1].last, next.last)
		return s
	}
	return append(s, next)
}

func (s spans) union(other spans) (all spans) {
	for len(s)+len(other) > 0 {
		if len(s) == 0 || len(other) > 0 && other[0].first < s[0].first {
			s, other = other, s
		}
		all, s = all.extend(s[0]), s[1:]
	}
	return all
}

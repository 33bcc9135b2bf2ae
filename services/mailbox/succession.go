package mailbox

import (
	"maps"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// succeed is for a standby's copy that has become the store. It is whole, but the former master may have gone on
// and given out numbers that it knows nothing of. So each mailbox skips far ahead, with the numbers between
// settled, and then has a gap notice. Every old cursor keeps its meaning: one from beyond the copy stands after
// all that the copy has, and before the notice and all that is new. It is one commit.
func (s *Registry) succeed(boxes map[uint64]*Box) error {
	s.catalogue.layout, s.catalogue.lastID = skippingLayout, s.farBeyond(s.catalogue.lastID)
	t := &batch{service: s}
	for _, id := range slices.Sorted(maps.Keys(boxes)) {
		b := boxes[id]
		if st := &b.working; st.exists {
			skipped := span{st.last + 1, s.farBeyond(st.last)}
			st.settled, st.skipped, st.last = st.settled.union(spans{skipped}), st.skipped+skipped.last-st.last, skipped.last
			t.append(b, core.Notification{Gap: core.UnknownCount, Reason: "a standby took over, and may lack what the former master stored last"}, s.now())
			t.change(b).progressed = true
		}
	}
	w := &directWriter{store: s.store, atomic: true}
	t.write(w)
	return w.commit()
}

// farBeyond goes by the time where it can, so that two standbys of one master do not choose the same numbers.
func (s *Registry) farBeyond(number uint64) uint64 {
	const moreThanAnyTail = 1 << 40
	return max(number+moreThanAnyTail, uint64(max(s.now(), 0)))
}

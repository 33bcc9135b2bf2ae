package mailbox

import (
	"crypto/rand"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

func newEpoch() string { return strings.ToLower(rand.Text()[:10]) }

// An entry's cursor has twice its number. The odd positions are for the notice of a loss, which stands
// just after the last entry lost: a worker that settles that entry has not seen the notice.

func (b *Box) cursor(number uint64) core.Cursor {
	return core.Cursor{Epoch: b.epoch, Position: 2 * number}
}

func (b *Box) noticeCursor(after uint64) core.Cursor {
	return core.Cursor{Epoch: b.epoch, Position: 2*after + 1}
}

func numberOf(c core.Cursor) uint64 { return c.Position / 2 }

func isNotice(c core.Cursor) bool { return c.Position%2 == 1 }

func (b *Box) knows(st *state, c core.Cursor) bool {
	return c.Epoch == b.epoch && numberOf(c) <= st.last
}

func (b *Box) checkCursors(cursors ...core.Cursor) error {
	st := b.view()
	for _, c := range cursors {
		if !b.knows(&st, c) {
			return core.Errorf(core.CodeBadValue, "the cursor %s is not one of the mailbox %s, or is from before it was wiped or restored",
				core.Quote(c.String()), core.Quote(b.name))
		}
	}
	return nil
}

package link

import (
	"errors"
	"fmt"

	"github.com/espalier-pubsub/espalier/core"
)

// beginOutage tells subscribers even if the broker keeps a session, since none says what it has dropped from one.
func (l *link) beginOutage(what string) {
	if l.outage == nil && l.endpoint.Receives {
		l.update(func(tx *core.Tx) { l.outage = tx.BeginOutage(l.gapReason(what), l.role.feeds) })
	}
}

func (l *link) gapReason(what string) string {
	return fmt.Sprintf("the %s %s %s, so events may have been missed", l.kind, core.Quote(l.name), what)
}

// reportLoss tells of an outage that is over.
func (l *link) reportLoss(what string, concerns func(*core.Subscription) bool) {
	l.update(func(tx *core.Tx) { tx.BeginOutage(l.gapReason(what), concerns).End(tx) })
}

func (l *link) endOutage() {
	if l.outage != nil {
		l.update(l.outage.End)
		l.outage = nil
	}
}

func (l *link) update(f func(tx *core.Tx)) {
	err := l.broker.Update(l.ctx, func(tx *core.Tx) error { f(tx); return nil })
	if err != nil && l.ctx.Err() == nil && !errors.Is(err, core.ErrClosed) {
		l.complain("a gap notice could not be stored", err)
	}
}

package cli

import (
	"context"
	"errors"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
)

// persist repeats an attempt for as long as the service is away or can take nothing, if the publisher is retrying.
// Meanwhile the input is read no further than the feed's bounded queue, so whatever writes to a pipe waits too.
func (p *publisher) persist(ctx context.Context, attempt func() error) error {
	var began time.Time
	backoff := core.Backoff{First: 100 * time.Millisecond, Longest: 2 * time.Second}
	for told := time.Duration(0); ; {
		err := attempt()
		switch {
		case err == nil && !began.IsZero():
			p.say("espalier: the service answers; going on")
			return nil
		case err == nil, !p.retrying, ctx.Err() != nil, !isPassing(err):
			return err
		case began.IsZero():
			began = p.clock.Now()
		}
		p.progress.erase()
		if isUnconfirmed(err) && len(p.places) > 0 {
			p.warn(p.places[0], "the service did not confirm "+counted(len(p.events), "event")+" from here on, which will be sent again and may arrive more than once")
		}
		if waited := p.clock.Now().Sub(began); waited >= told {
			told = waited + reminderInterval
			p.say("espalier: waiting for the service: %v", withoutGivingUp(err))
		}
		if !backoff.Wait(ctx, p.clock) {
			return ctx.Err()
		}
	}
}

const reminderInterval = time.Minute

// isPassing reports whether a failure is the service's state, and no fault of the events or the credentials.
func isPassing(err error) bool {
	code := core.CodeOf(err)
	return code == core.CodeUnavailable || code == core.CodeClosed || code == core.CodeOverflow || code == core.CodeCommitFailed
}

func isUnconfirmed(err error) bool {
	return errors.Is(err, client.ErrUnanswered) || core.CodeOf(err) == core.CodeCommitFailed
}

// withoutGivingUp drops the client's word that it has run out of patience, since pub has not.
func withoutGivingUp(err error) error {
	if cause, ok := errors.AsType[*core.Error](errors.Unwrap(err)); ok && cause.Code == core.CodeUnavailable {
		return cause
	}
	return err
}

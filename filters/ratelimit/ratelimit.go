// Package ratelimit has the input filter that bounds how fast events may be published.
package ratelimit

import (
	"errors"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/eventkey"
)

// RateLimit is a token bucket for each key. A publish that is refused, here or by a later filter, uses up
// nothing. An error with [core.CodeRateLimited] has a method RetryAfter() time.Duration.
var RateLimit = core.InputFilter{
	Name:    "ratelimit",
	Doc:     "Refuses or drops the events that come faster than a rate, and tells the publisher when to try again.",
	Example: `<filter use="ratelimit" rate="1000" burst="5000" by="@principal"/>`,
	Params: core.Params{
		core.Int("rate").Required().Positive().Doc("How many events may come in each period, in the long run."),
		core.Duration("per").Default("1s").Positive().Doc("The period."),
		core.Int("burst").Positive().Doc("How many may come at once after a pause, and so in one publish. It is the rate if left out."),
		core.String("by").Doc("Attributes, separated by spaces, each of whose values has an allowance of its own. Without them all events share one."),
		core.Choice("excess", "reject", "drop").Default("reject").Doc("Whether an event too many refuses its whole publish, or is dropped alone and counted to its publisher."),
		core.Int("keys").Default("100000").Positive().Doc("How many allowances are kept apart at a time. Further values share one, with a warning."),
	},
	New: func(s *core.Setup) (core.Admit, error) {
		keys, keysErr := eventkey.By(s.Args, "by")
		l := &limiter{
			keys: keys, rate: s.Int("rate"), per: s.Duration("per"), burst: s.Int("rate"), drops: s.String("excess") == "drop",
			shared: !s.Has("by"), buckets: newBuckets(s), excess: s.Counter("excess_events_total", "Events that were over the rate."),
		}
		if s.Has("burst") {
			l.burst = s.Int("burst")
		}
		l.interval = l.per / time.Duration(l.rate)
		return l.admit, errors.Join(keysErr, l.check(s.Args))
	},
}

type limiter struct {
	keys          *eventkey.Reader
	rate, burst   int
	per, interval time.Duration
	drops         bool
	shared        bool // all events have one allowance
	buckets       *buckets
	excess        *core.Counter
}

func (l *limiter) check(a *core.Args) error {
	const century = 100 * 365 * 24 * time.Hour
	switch {
	case l.interval == 0:
		return a.Errorf("rate", "the rate cannot be more than one event a nanosecond")
	case time.Duration(l.burst) > century/l.interval:
		return a.Errorf("burst", "at this rate a burst of %d would take more than a century to earn", l.burst)
	}
	return nil
}

func (l *limiter) admit(tx *core.Tx, e *core.Event) (*core.Event, error) {
	key, _ := l.keys.Of(e) // or leaving the attribute out would be a way round the limit
	now := tx.Now()
	b := l.buckets.of(key, now)
	publish, left := tx.Batch()
	if b.publish != publish {
		b.publish, b.taken = publish, 0
	}
	if l.wait(b, now, 1) > 0 {
		l.excess.Add(1)
		return nil, l.refusal(b, now, left)
	}
	b.fullAt, b.taken = b.fullAt.Add(l.interval), b.taken+1
	tx.OnRollback(func() {
		b.fullAt = b.fullAt.Add(-l.interval)
		l.buckets.forgetIfFull(b, now)
	})
	return e, nil
}

// wait returns how long it is until the bucket has n tokens.
func (l *limiter) wait(b *bucket, now time.Time, n int) time.Duration {
	return b.fullAt.Sub(now) - time.Duration(l.burst-n)*l.interval
}

func (l *limiter) refusal(b *bucket, now time.Time, left int) error {
	switch {
	case l.drops:
		return nil
	case b.taken == l.burst, l.shared && b.taken+left > l.burst:
		return core.Errorf(core.CodeTooLarge, `one publish has more events than the limit of %d at once ("burst"): send fewer at a time`, l.burst)
	}
	// The rest of the publish may all be for this bucket, and the wait must be enough for that.
	wait := l.wait(b, now, min(left, l.burst-b.taken))
	shown := (wait + time.Millisecond - 1).Truncate(time.Millisecond)
	return tooFast{core.Errorf(core.CodeRateLimited, "over the limit of %d events in %s: try again in %s", l.rate, l.per, shown), wait}
}

type tooFast struct {
	error
	wait time.Duration
}

func (e tooFast) Unwrap() error { return e.error }

// RetryAfter returns the time after which the bucket that refused the publish has room for it.
func (e tooFast) RetryAfter() time.Duration { return e.wait }

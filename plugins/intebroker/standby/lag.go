package standby

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// lagMeter works out the lag by the standby's own clock. The standby notes the time, and asks the master how many
// commits there are. Once it has applied so many, it has all that was stored before that time.
type lagMeter struct {
	applied  int64 // commits since the feed's backup; negative until that is in place
	known    int64 // the most that the master has told of
	pending  []sample
	complete time.Time
}

type sample struct {
	asked   time.Time
	commits int64
}

// mostPending bounds the samples that wait. Leaving one out can only make the lag seem longer.
const mostPending = 256

func (m *lagMeter) restart(asked time.Time) {
	*m = lagMeter{applied: -1, pending: []sample{{asked, 0}}, complete: m.complete}
}

func (m *lagMeter) note(s sample) {
	if m.known = s.commits; len(m.pending) < mostPending {
		m.pending = append(m.pending, s)
	}
	m.settle()
}

func (m *lagMeter) advance(commits int64) {
	m.applied = max(m.applied, 0) + commits
	m.settle()
}

func (m *lagMeter) settle() {
	for len(m.pending) > 0 && m.pending[0].commits <= m.applied {
		m.complete, m.pending = m.pending[0].asked, m.pending[1:]
	}
}

func (m *lagMeter) behind() int64 { return max(m.known-max(m.applied, 0), 0) }

// report compares progress with the master at each beat, and logs a lag of more than the timeout.
func (f *follower) report(ctx context.Context, at, feed string) {
	var warned time.Time
	for core.Sleep(ctx, core.SystemClock(), f.partner.beat()) {
		var path string
		f.locked(func() {
			if path = fmt.Sprintf("%s?feed=%s&applied=%d", progressPath, feed, f.meter.applied); !f.meter.complete.IsZero() {
				path += fmt.Sprintf("&lag=%dms", time.Since(f.meter.complete).Milliseconds())
			}
		})
		var answer progress
		// A failure shows as lag, and the master ends a feed of which it hears nothing.
		if asked := time.Now(); f.partner.ask(ctx, http.MethodPost, at, path, &answer) == nil {
			f.locked(func() { f.meter.note(sample{asked, answer.Commits}) })
		}
		switch l := f.link(); {
		case l.State != stateFollowing || ctx.Err() != nil:
		case l.lagOrInfinity() > f.partner.timeout.Seconds() && time.Since(warned) > time.Minute:
			warned = time.Now()
			f.log.Warn("the standby lags", "lag", l.DescribeLag(), "behind", l.Behind)
		case l.lagOrInfinity() <= f.partner.timeout.Seconds() && !warned.IsZero():
			warned = time.Time{}
			f.log.Info("the standby has caught up", "lag", l.DescribeLag())
		}
	}
}

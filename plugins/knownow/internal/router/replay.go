package router

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// Replay says which earlier events a new route or tunnel asks for: those that meet all of its limits. The zero
// Replay asks for none.
type Replay struct {
	limited bool
	most    int
	age     time.Duration
	since   string // a checkpoint
}

// ReadReplay reads do_max_n, do_max_age and do_since_checkpoint.
func ReadReplay(form wire.Form) (replay Replay, err error) {
	replay = Replay{most: math.MaxInt, age: wire.Forever, since: form.Get(wire.SinceCheckpoint)}
	if text := form.Get(wire.MaxAge); text != "" {
		replay.limited = true
		if replay.age, err = wire.Seconds(wire.MaxAge, text); err != nil {
			return Replay{}, err
		}
	}
	if text := form.Get(wire.MaxN); text == "infinity" {
		replay.limited = true
	} else if text != "" {
		replay.limited = true
		if replay.most, err = strconv.Atoi(text); err != nil || replay.most < 0 {
			return Replay{}, core.Errorf(core.CodeBadValue, "%s is %s, and must be a whole number that is not below zero", wire.MaxN, core.Quote(text))
		}
	}
	return replay, nil
}

// isYoung judges by kn_time_t, in its whole seconds.
func (p Replay) isYoung(e *core.Event, now time.Time) bool {
	if p.age == wire.Forever {
		return true
	}
	born, err := wire.Seconds(wire.Time, wire.Header(e, wire.Time))
	if err != nil {
		born = time.Duration(e.Arrival().Nanos)
	}
	return now.Unix()-int64(born/time.Second) <= int64(p.age/time.Second)
}

// replay offers a new route what it asks for. Only journals have checkpoints, so to a topic each is unknown.
func (r *Router) replay(tx *core.Tx, rt *route, p Replay) {
	if rt.From == wire.Statistics {
		r.armCensus()
	}
	if !p.limited && p.since == "" {
		return
	}
	var chosen []*core.Event
	now := tx.Now()
	consider := func(e *core.Event) {
		if len(chosen) < p.most && p.isYoung(e, now) {
			chosen = append(chosen, e)
		}
	}
	for _, e := range slices.Backward(r.listed(rt.from, rt.Owner)) {
		consider(e)
	}
	for at := rt.from.order.Back(); at != nil && len(chosen) < p.most; at = at.Prev() {
		if en := at.Value.(*entry); en.expiry > wire.At(now) {
			consider(en.event)
		}
	}
	for _, e := range slices.Backward(chosen) {
		rt.offer(tx, e)
	}
}

package wasm

import (
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// stopwatch times one call from its first tick, so that a short call never reads the clock.
type stopwatch struct {
	allowed, elapsed time.Duration
	lastTick         time.Time
	ticks, unticked  int
	overran          bool
}

const (
	// A longer pause between two ticks is the machine's doing, and is not held against the module.
	longestTick = 50 * time.Millisecond
	// Host functions burn no fuel. They count the bytes that they handle, and this many make a tick.
	bytesPerTick     = 256 << 10
	bytesPerHostCall = bytesPerTick / 64
	spendingUnit     = 10 * time.Nanosecond
)

func (in *instance) work(bytes int) {
	if in.unticked += bytes; in.unticked >= bytesPerTick {
		in.unticked = 0
		in.tick()
	}
}

// tick ends a call that is over its time, and charges the time to the subscription.
func (in *instance) tick() {
	now := time.Now()
	passed := min(now.Sub(in.lastTick), longestTick)
	in.lastTick = now
	if in.ticks++; in.ticks == 1 {
		return
	}
	if in.elapsed += passed; in.elapsed > in.allowed {
		in.overran = true
		panic(fault{in.overTime()})
	}
	if in.build != nil {
		in.build.Spend(int(passed / spendingUnit))
	}
}

func (in *instance) overTime() error {
	const setting = `(<pack use="wasm" timeout>)`
	if in.allowed < in.limits.timeout {
		return core.Errorf(core.CodeOverBudget, "it ran for longer than %s, on an event that had taken it past the limit of %s before %s",
			in.allowed, in.limits.timeout, setting)
	}
	return core.Errorf(core.CodeOverBudget, "it ran for longer than the limit of %s %s", in.allowed, setting)
}

// patience is the time that one component's calls are allowed. An event that makes it loop does so in
// every subscription that uses it, one after another, so each overrun halves the time for the rest of
// that step. The next step has the full time again, so other events never pay for it.
type patience struct {
	full     time.Duration
	step     uint64
	halvings int
}

const mostHalvings = 5

func (p *patience) allowed(step uint64) time.Duration {
	if step != p.step {
		p.step, p.halvings = step, 0
	}
	return p.full >> p.halvings
}

func (p *patience) noteOverrun() { p.halvings = min(p.halvings+1, mostHalvings) }

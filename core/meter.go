package core

import "time"

// Reading the clock costs as much as a small predicate, so only work past this many units in one step is
// timed.
const unitsPerReading = 10_000

// What running a node costs at the least, whatever its operator does.
const childrenPerUnit, costOfMatch = 4, 10

// meter holds one subscription to [Limits.Evaluation] in each step, and over time to half of the broker.
// It reads the system's clock, since it measures real work.
type meter struct {
	step     uint64
	units    int
	timing   bool
	inStep   time.Duration
	debt     time.Duration
	lastRead time.Time
}

// Spend accounts for work whose cost a subscriber can choose, in units of about ten nanoseconds. Call it
// as the work goes on: when the subscription is over its budget, Spend ends it and does not return. A
// replay has no such budget.
func (b *Build) Spend(units int) { b.node.subscription.spend(units) }

func (s *Subscription) spend(units int) {
	en := s.engine
	if s.meter == nil {
		s.meter = new(meter)
	}
	m := s.meter
	if m.step != en.now.Step {
		m.step, m.units, m.inStep = en.now.Step, 0, 0
	}
	if m.units += units; m.units >= unitsPerReading && !en.replaying {
		m.units = 0
		m.read(en.gen.limits.Evaluation)
	}
}

// costOfTest is what to spend for each leaf or condition that is given an event. A plain condition does not
// meter itself, but may look through the whole event, and a subscription may have tens of thousands. The
// cost is zero where all of them together could not bring on a reading.
func (s *Subscription) costOfTest(e *Event) int {
	const fixedCost, bytesPerUnit = 4, 256
	if cost := fixedCost + int(e.size)/bytesPerUnit; int64(cost)*int64(s.breadth) >= unitsPerReading {
		return cost
	}
	return 0
}

// read charges the time since the last reading if the meter was running, and leaves it running.
func (m *meter) read(limit time.Duration) {
	now := time.Now()
	passed := now.Sub(m.lastRead)
	if m.timing {
		m.inStep += passed
		m.debt += passed / 2
	} else {
		m.debt = max(m.debt-passed/2, 0)
	}
	m.timing, m.lastRead = true, now
	if m.inStep > limit {
		panic(abort{Errorf(CodeOverBudget, "the subscription's work on one event is over the limit of %s (<limits evaluation>)", limit)})
	}
	if m.debt > limit/4*3 { // unbroken work gets half as long again as one event, by default well within a second
		panic(abort{Errorf(CodeOverBudget, "the subscription keeps taking more than half of the broker's time (<limits evaluation>)")})
	}
}

// pauseMeter charges the work since the last reading, when the subscription's code returns.
func (s *Subscription) pauseMeter() {
	if m := s.meter; m != nil && m.timing {
		m.read(s.engine.gen.limits.Evaluation)
		m.timing, m.units = false, unitsPerReading // whatever else it spends in this step is timed too
	}
}

// pauseMeterBefore leaves the meter running if the next candidate is the subscription's too. The time between
// its leaves would otherwise count as time that it left to others.
func (s *Subscription) pauseMeterBefore(candidates []*Leaf) {
	if m := s.meter; m == nil || !m.timing {
		return
	}
	if len(candidates) == 0 || candidates[0].node.subscription != s || candidates[0].offered == s.engine.now.Step {
		s.pauseMeter()
	}
}

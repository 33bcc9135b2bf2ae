package core

import "slices"

// Outage is a time during which events that some subscriptions would select cannot reach the broker, such as
// while a link is down. What their timers fire over any of that time is marked as unobserved.
type Outage struct {
	reason   string
	concerns func(*Subscription) bool
	told     map[*Subscription]bool
}

// BeginOutage gives a gap notice with the reason to each subscription that the outage concerns. It is for a
// function given to [Broker.Update]. Concerns must not call the broker.
func (tx *Tx) BeginOutage(reason string, concerns func(*Subscription) bool) *Outage {
	o := &Outage{reason, concerns, map[*Subscription]bool{}}
	tx.engine.outages = append(tx.engine.outages, o)
	o.tell(tx.engine)
	return o
}

// End gives the gap notice to the subscriptions that were made meanwhile.
func (o *Outage) End(tx *Tx) {
	en := tx.engine
	en.outages = slices.DeleteFunc(en.outages, func(other *Outage) bool { return other == o })
	o.tell(en)
	for _, e := range en.timers.entries {
		e.unwatched = e.unwatched || o.told[e.table.node.subscription]
	}
}

func (o *Outage) tell(en *engine) {
	for _, s := range en.subscriptions {
		if !o.told[s] && o.concerns(s) {
			o.told[s] = true
			en.gap(s, UnknownCount, o.reason)
		}
	}
}

func (s *Subscription) inOutage() bool {
	return slices.ContainsFunc(s.engine.outages, func(o *Outage) bool { return o.told[s] || o.concerns(s) })
}

// Leaves returns the places where events enter the subscription. It may be called anywhere, and the caller must
// not change the slice.
func (s *Subscription) Leaves() []*Leaf { return s.leaves }

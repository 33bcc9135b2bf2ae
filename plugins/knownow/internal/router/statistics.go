package router

import (
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// counts are what the router holds and has done.
type counts struct {
	Journals, Tunnels, Routes, Events, Bytes                      int
	Published, Squashed, Routed, Denied, Failed, Expired, Evicted int
}

// Statistic is one header of the event in /kn_statistics.
type Statistic struct {
	Name, Help string
	// Read is for a transaction or a gauge.
	Read func(r *Router) int
}

// Statistics lists them.
var Statistics = []Statistic{
	{"topics", "KnowNow topics, journals included.", func(r *Router) int { return len(r.topics) }},
	{"journals", "KnowNow journals.", func(r *Router) int { return r.stats.Journals }},
	{"tunnels", "Open KnowNow tunnels.", func(r *Router) int { return r.stats.Tunnels }},
	{"routes", "KnowNow routes.", func(r *Router) int { return r.stats.Routes }},
	{"events", "Events that KnowNow topics retain.", func(r *Router) int { return r.stats.Events }},
	{"bytes", "Size of the events that KnowNow topics retain.", func(r *Router) int { return r.stats.Bytes }},
	{"published", "Events that have entered KnowNow topics.", func(r *Router) int { return r.stats.Published }},
	{"squashed", "Events that were dropped as duplicates.", func(r *Router) int { return r.stats.Squashed }},
	{"routed", "Events that have crossed a route.", func(r *Router) int { return r.stats.Routed }},
	{"denied", "Events that the permissions kept from crossing a route.", func(r *Router) int { return r.stats.Denied }},
	{"failed", "Times that a route could not carry an event.", func(r *Router) int { return r.stats.Failed }},
	{"expired", "Retained events that have been swept as expired.", func(r *Router) int { return r.stats.Expired }},
	{"evicted", "Retained events that were dropped for want of room.", func(r *Router) int { return r.stats.Evicted }},
}

func (r *Router) statisticsEvent() *core.Event {
	var headers wire.Form
	var text string
	for _, s := range Statistics {
		value := strconv.Itoa(s.Read(r))
		headers, text = append(headers, wire.Param{Name: s.Name, Value: value}), text+s.Name+" "+value+"\n"
	}
	return r.describe(wire.Statistics, "statistics", text, headers)
}

const censusInterval = 10 * time.Second

// armCensus renews the event in /kn_statistics for as long as that has routes.
func (r *Router) armCensus() {
	if t := r.find(wire.Statistics); t != nil && len(t.routes) > 0 && !r.census.isSet() {
		r.set(&r.census, censusInterval, func(tx *core.Tx) {
			r.announce(tx, wire.Statistics, r.statisticsEvent)
			r.armCensus()
		})
	}
}

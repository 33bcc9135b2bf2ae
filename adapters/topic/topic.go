// Package topic is the fast switch: the dispatcher that finds subscriptions by an event's topic, or else by the
// name of an attribute that they need. It looks at no attribute's value; the leaves test those themselves.
package topic

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// Dispatcher is the dispatcher "topic".
var Dispatcher = core.Dispatcher{
	Name:       "topic",
	Doc:        "The fast switch: finds subscriptions by topic or by an attribute's presence, and looks at no value.",
	Example:    `<dispatcher use="topic"/>`,
	Offers:     []string{"TOPIC", "ANY"},
	Guarantees: core.TotalOrder | core.IntactContent,
	New: func(*core.Setup) (core.Index, error) {
		return &index{exact: map[string]*group{}, names: map[string]*group{}, places: map[*core.Leaf]int{}}, nil
	},
}

// index keeps each leaf in one group.
type index struct {
	exact    map[string]*group // by a topic without wildcards
	patterns trie
	names    map[string]*group // by an attribute that must be present
	envelope []string          // the names that a walk over an event's fields may miss
	rest     group
	places   map[*core.Leaf]int // in its group
	matches  uint64
}

type group struct {
	leaves    []*core.Leaf
	matchedAt uint64 // so that an array's many values take the group once
}

func (x *index) Add(leaf *core.Leaf) {
	g := &x.rest
	switch route, key := routeOf(leaf); route {
	case byTopic:
		g = groupFor(x.exact, key)
	case byPattern:
		g = x.patterns.grow(key)
	case byName:
		if x.names[key] == nil && core.MayNameEnvelope(key) {
			x.envelope = append(x.envelope, key)
		}
		g = groupFor(x.names, key)
	}
	x.places[leaf] = len(g.leaves)
	g.leaves = append(g.leaves, leaf)
}

func groupFor(groups map[string]*group, key string) *group {
	if groups[key] == nil {
		groups[key] = new(group)
	}
	return groups[key]
}

func (x *index) Remove(leaf *core.Leaf) {
	switch route, key := routeOf(leaf); route {
	case byTopic:
		if x.leave(x.exact[key], leaf) {
			delete(x.exact, key)
		}
	case byPattern:
		if x.leave(x.patterns.grow(key), leaf) {
			x.patterns.prune(key)
		}
	case byName:
		if x.leave(x.names[key], leaf) {
			delete(x.names, key)
			x.envelope = slices.DeleteFunc(x.envelope, func(name string) bool { return name == key })
		}
	default:
		x.leave(&x.rest, leaf)
	}
}

// leave moves the group's last leaf to the place of the one that goes.
func (x *index) leave(g *group, leaf *core.Leaf) (emptied bool) {
	place, last := x.places[leaf], len(g.leaves)-1
	g.leaves[place], x.places[g.leaves[last]] = g.leaves[last], place
	g.leaves = slices.Delete(g.leaves, last, last+1)
	delete(x.places, leaf)
	return last == 0
}

func (x *index) Match(e *core.Event, candidates []*core.Leaf) []*core.Leaf {
	x.matches++
	take := func(g *group) {
		if g != nil && g.matchedAt != x.matches {
			g.matchedAt, candidates = x.matches, append(candidates, g.leaves...)
		}
	}
	take(&x.rest)
	if e.Topic != "" {
		take(x.exact[core.TopicKey(e.Topic)])
		candidates = x.patterns.match(core.TopicKey(e.Topic), candidates)
	}
	if len(x.names) > 0 {
		e.Walk(func(name string, _ core.Value) { take(x.names[name]) })
	}
	for _, name := range x.envelope {
		if e.Has(name) {
			take(x.names[name])
		}
	}
	return candidates
}

package main

import "github.com/espalier-pubsub/espalier/core"

// Scan is the simplest dispatcher. It offers no constraints, so beside another it gets few leaves or none.
var Scan = core.Dispatcher{
	Name:       "scan",
	Doc:        "Offers every event to every leaf.",
	Example:    `<dispatcher use="scan"/>`,
	Guarantees: core.TotalOrder | core.IntactContent,
	New:        func(*core.Setup) (core.Index, error) { return scan{}, nil },
}

type scan map[*core.Leaf]bool

func (s scan) Add(leaf *core.Leaf)    { s[leaf] = true }
func (s scan) Remove(leaf *core.Leaf) { delete(s, leaf) }

func (s scan) Match(_ *core.Event, candidates []*core.Leaf) []*core.Leaf {
	for leaf := range s {
		candidates = append(candidates, leaf)
	}
	return candidates
}

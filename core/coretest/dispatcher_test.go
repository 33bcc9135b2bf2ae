package coretest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

// scan is an index that is right, but for the fault that it is given.
type scan struct {
	leaves []*core.Leaf
	fault  string
}

func (s *scan) Add(leaf *core.Leaf) { s.leaves = append(s.leaves, leaf) }

func (s *scan) Remove(leaf *core.Leaf) {
	if s.fault != "keeps removed leaves" {
		s.leaves = slices.DeleteFunc(s.leaves, func(other *core.Leaf) bool { return other == leaf })
	}
}

func (s *scan) Match(e *core.Event, candidates []*core.Leaf) []*core.Leaf {
	switch s.fault {
	case "overwrites candidates":
		candidates = nil
	case "returns every leaf":
		return append(candidates, s.leaves...)
	case "ignores nested values":
		e = e.Without("r")
	case "keeps the slash":
		e = &core.Event{ID: e.ID, Topic: "/" + e.Topic, Fields: e.Fields}
	}
	for _, leaf := range s.leaves {
		unknown := slices.ContainsFunc(leaf.Constraints(), func(c core.Constraint) bool { return !slices.Contains(operations, c.Op) })
		if meetsAll(e, leaf.Constraints()) && (!unknown || s.fault != "drops unknown operations") {
			candidates = append(candidates, leaf, leaf)
		}
	}
	return candidates
}

func TestTheSuiteFindsFaults(t *testing.T) {
	for fault, want := range map[string]string{
		"":                         "",
		"keeps removed leaves":     "which was removed",
		"overwrites candidates":    "did not append",
		"returns every leaf":       "offers PF, but has 5000 candidates",
		"ignores nested values":    "missed the leaf",
		"keeps the slash":          "the subscriber to t/0 got []",
		"drops unknown operations": `missed the leaf {NEAR "place"}`,
	} {
		d := core.Dispatcher{Name: "scan", Offers: []string{"PF"}, New: func(*core.Setup) (core.Index, error) { return &scan{fault: fault}, nil }}
		var err error
		for _, c := range dispatcherChecks(d) {
			err = errors.Join(err, c.runOn(t.Context(), d, nil))
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("an index that %s: got %v, want %q", fault, err, want)
		}
	}
}

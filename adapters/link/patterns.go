package link

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// everything is the pattern of a leaf that asks nothing of the topic. Unlike the ** of a subscription, it
// includes events that have none.
const everything = "**"

// patternOf returns a pattern that the topic of every event which meets the constraints matches.
func patternOf(constraints []core.Constraint) string {
	for _, c := range constraints {
		if c.Name != "@topic" || len(c.Values) != 1 {
			continue
		}
		text, isText := c.Values[0].Text()
		if isText && (c.Op == "TOPIC" || c.Op == "EQ" && !strings.Contains(text, "*")) {
			return text
		}
	}
	return everything
}

// merge returns the narrowest pattern that covers two, if some topic matches both.
func merge(a, b []string) (wider []string, overlap bool) {
	i := 0
	for ; i < len(a) && i < len(b) && a[i] != "**" && b[i] != "**"; i++ {
		if a[i] != b[i] && a[i] != "*" && b[i] != "*" {
			return nil, false
		}
	}
	open := i < len(a) && a[i] == "**" || i < len(b) && b[i] == "**"
	if !open && len(a) != len(b) {
		return nil, false
	}
	wider = slices.Clone(a[:i])
	for j := range wider {
		if a[j] != b[j] {
			wider[j] = "*"
		}
	}
	if open {
		wider = append(wider, "**")
	}
	return wider, true
}

// disjoint returns patterns that cover the given ones and of which no topic matches two, since brokers may
// send a copy for each filter that a message passes.
func disjoint(patterns []string) (kept [][]string) {
	for _, text := range patterns {
		pattern := strings.Split(text, "/")
		for i := 0; i < len(kept); i++ {
			if wider, overlap := merge(pattern, kept[i]); overlap {
				pattern, kept, i = wider, slices.Delete(kept, i, i+1), -1
			}
		}
		kept = append(kept, pattern)
	}
	return kept
}

// mayMatch reports whether some leaf of a subscription could take an event whose topic matches the pattern.
func mayMatch(s *core.Subscription, pattern []string) bool {
	return slices.ContainsFunc(s.Leaves(), func(leaf *core.Leaf) bool {
		_, overlap := merge(strings.Split(patternOf(leaf.Constraints()), "/"), pattern)
		return overlap
	})
}

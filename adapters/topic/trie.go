package topic

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// trie holds patterns, a segment at each level.
type trie struct {
	next   map[string]*trie // "*" leads on from any segment
	ending group            // patterns that end here
	open   group            // patterns that go on with a final **
}

// grow returns the group of a pattern, making the way to it if need be.
func (t *trie) grow(pattern string) *group {
	for pattern != "**" {
		segment, rest, goesOn := strings.Cut(pattern, "/")
		if t.next == nil {
			t.next = map[string]*trie{}
		}
		if t.next[segment] == nil {
			t.next[segment] = new(trie)
		}
		if t, pattern = t.next[segment], rest; !goesOn {
			return &t.ending
		}
	}
	return &t.open
}

// prune drops as much of the way to a pattern as leads to nothing any more.
func (t *trie) prune(pattern string) {
	if pattern == "**" {
		return
	}
	segment, rest, goesOn := strings.Cut(pattern, "/")
	child := t.next[segment]
	if goesOn {
		child.prune(rest)
	}
	if len(child.next)+len(child.ending.leaves)+len(child.open.leaves) == 0 {
		delete(t.next, segment)
	}
}

// match takes what is left of a topic, which is at least one segment.
func (t *trie) match(topic string, candidates []*core.Leaf) []*core.Leaf {
	candidates = append(candidates, t.open.leaves...)
	if len(t.next) == 0 {
		return candidates
	}
	segment, rest, goesOn := strings.Cut(topic, "/")
	children := [2]*trie{t.next["*"]}
	if segment != "*" {
		children[1] = t.next[segment]
	}
	for _, child := range children {
		switch {
		case child == nil:
		case goesOn:
			candidates = child.match(rest, candidates)
		default:
			candidates = append(append(candidates, child.ending.leaves...), child.open.leaves...)
		}
	}
	return candidates
}

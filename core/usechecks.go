package core

import (
	"errors"
	"slices"
	"strings"
)

// mention is a tag that the check of a use has looked up.
type mention struct {
	owner *choice
	at    Position
}

// mostUnknownTags ends the checks of a wholly wrong plan, since each such tag is compared with all that exist.
const mostUnknownTags = 200

// checkUses runs each [Use.Check] once, and finds the cycles in what they look up.
func (g *generation) checkUses() error {
	var problems []error
	mentions, unknown := map[*choice][]mention{}, 0
	for _, c := range g.choices {
		if c.check == nil || unknown > mostUnknownTags {
			continue
		}
		owner := func(e *Element, others []string) (Component, error) {
			found, err := g.owner(e, others, KindOperator, KindPredicate)
			if err != nil {
				unknown++
				return nil, err
			}
			if found.check != nil {
				mentions[c] = append(mentions[c], mention{found, e.Position})
			}
			return found.component, nil
		}
		problems = append(problems, c.position().Locate(guard(c.String(), func() error { return c.check(owner) })))
	}
	return errors.Join(append(problems, findCycles(g.choices, mentions)...)...)
}

// findCycles follows each mention once, and blames a tag for at most one cycle.
func findCycles(choices []*choice, mentions map[*choice][]mention) (problems []error) {
	var path []mention // each tag that is being visited, and where it mentions the next
	visited, placeInPath := map[*choice]bool{}, map[*choice]int{}
	var visit func(c *choice)
	visit = func(c *choice) {
		if start, onPath := placeInPath[c]; onPath {
			problems = append(problems, cycleError(path[start:]))
			delete(placeInPath, c)
		}
		if visited[c] {
			return
		}
		visited[c], placeInPath[c] = true, len(path)
		for _, next := range mentions[c] {
			path = append(path, mention{c, next.at})
			visit(next.owner)
			path = path[:len(path)-1]
		}
		delete(placeInPath, c)
	}
	for _, c := range choices {
		if len(mentions[c]) > 0 {
			visit(c)
		}
	}
	return problems
}

func cycleError(cycle []mention) error {
	const mostNamed = 10
	var names []string
	for _, m := range cycle[:min(len(cycle), mostNamed)] {
		names = append(names, m.owner.Name)
	}
	if len(cycle) > mostNamed {
		names = slices.Replace(names, mostNamed-2, mostNamed, "…", cycle[len(cycle)-1].owner.Name)
	}
	return cycle[0].at.Errorf(CodeCycle, "<%s> is defined in terms of itself: %s → %s", names[0], strings.Join(names, " → "), names[0])
}

package core

import (
	"errors"
	"slices"
	"strings"
)

// checkRules reports every rule that the choices break, but for cycles, which setupOrder finds.
func checkRules(choices []*choice) error {
	var problems []error
	if !slices.ContainsFunc(choices, func(c *choice) bool { return c.Kind == KindDispatcher }) {
		problems = append(problems, Errorf(CodeMissingNeed, `no dispatcher is selected: add one, such as <dispatcher use="content"/>`))
	}
	for i, c := range choices {
		fail := func(code Code, format string, args ...any) {
			problems = append(problems, c.position().Errorf(code, "the %s "+format, append([]any{c.Declaration}, args...)...))
		}
		for _, need := range c.needs {
			if !slices.ContainsFunc(choices, func(other *choice) bool { return other.answersTo(need) }) {
				fail(CodeMissingNeed, "needs %s, which is not selected", Quote(need))
			}
		}
		for _, op := range c.Rules.Indexed {
			if !slices.ContainsFunc(choices, func(other *choice) bool { return other.offers(op) }) {
				fail(CodeUnmetNeed, "needs a dispatcher that offers %s, and none that is selected does", op)
			}
		}
		if r := c.Rules; r.Requires == 0 && len(r.Conflicts)+len(r.After)+len(r.Before) == 0 {
			continue
		}
		for j, other := range choices {
			if i == j {
				continue
			}
			if other.answersToAny(c.Rules.Conflicts) {
				fail(CodeConflict, "conflicts with the %s%s", other.Declaration, alsoAt(other))
			}
			if unmet := c.Rules.Requires & other.breaks(); unmet != 0 {
				fail(CodeUnmetNeed, "needs %s, which the %s does not keep%s", unmet, other.Declaration, alsoAt(other))
			}
			if !c.Kind.isFilter() || other.Kind != c.Kind {
				continue
			}
			if j > i && other.answersToAny(c.Rules.After) {
				fail(CodeFilterOrder, "must come after %s%s", Quote(other.Name), alsoAt(other))
			}
			if j < i && other.answersToAny(c.Rules.Before) {
				fail(CodeFilterOrder, "must come before %s%s", Quote(other.Name), alsoAt(other))
			}
		}
	}
	return errors.Join(problems...)
}

func (c *choice) answersToAny(names []string) bool { return slices.ContainsFunc(names, c.answersTo) }

func (c *choice) offers(op string) bool {
	d, ok := c.component.(Dispatcher)
	return ok && slices.Contains(d.Offers, op)
}

func (c *choice) breaks() Guarantees {
	if d, ok := c.component.(Dispatcher); ok {
		return ^d.Guarantees
	}
	return c.Rules.Breaks
}

// setupOrder returns the choices with the services first and everything after what it needs.
func setupOrder(choices []*choice) ([]*choice, error) {
	var ordered, path []*choice
	var problems []error
	visited := map[*choice]bool{}
	var visit func(c *choice)
	visit = func(c *choice) {
		if start := slices.Index(path, c); start >= 0 {
			var names []string
			for _, link := range path[start:] {
				names = append(names, link.Name)
			}
			problems = append(problems, c.position().Errorf(CodeCycle,
				"components depend on each other in a cycle: %s → %s", strings.Join(names, " → "), c.Name))
			return
		}
		if visited[c] {
			return
		}
		if visited[c] = true; len(c.needs)+len(c.Rules.After) == 0 {
			ordered = append(ordered, c)
			return
		}
		path = append(path, c)
		for _, other := range choices {
			follows := c.Kind == KindService && other.Kind == KindService && other.answersToAny(c.Rules.After)
			if other != c && (follows || other.answersToAny(c.needs)) {
				visit(other)
			}
		}
		path, ordered = path[:len(path)-1], append(ordered, c)
	}
	for _, services := range [...]bool{true, false} {
		for _, c := range choices {
			if (c.Kind == KindService) == services {
				visit(c)
			}
		}
	}
	return ordered, errors.Join(problems...)
}

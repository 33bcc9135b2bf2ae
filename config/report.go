package config

import (
	"cmp"
	"errors"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// mostProblems keeps the answer to a large, wholly wrong document short.
const mostProblems = 200

// run hands the plan to a step that checks it, such as starting it. If the document has problems of its own,
// the plan is only checked. Either way the error has every problem, in the order of the document.
func (r *reading) run(step func(core.Plan) error) error {
	if len(r.problems) == 0 {
		return r.report(core.Problems(step(r.plan)))
	}
	return r.report(append(core.Problems(errors.Join(r.problems...)), r.check()...))
}

func (r *reading) report(problems []*core.Error) error {
	problems = r.withoutLostTags(problems)
	for i, p := range problems {
		if p.Position == (core.Position{}) && p.Code != core.CodeClosed {
			problems[i] = core.Problems(r.root.Position.Locate(p))[0]
		}
	}
	slices.SortStableFunc(problems, func(a, b *core.Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	var reported []error
	said := map[string]bool{}
	for _, p := range problems {
		if len(reported) == mostProblems {
			reported = append(reported, p.Errorf(core.CodeOverflow, "there are more problems from here on; only the first %d are listed", mostProblems))
			break
		}
		if !said[p.Error()] {
			reported, said[p.Error()] = append(reported, p), true
		}
	}
	return errors.Join(reported...)
}

package correlation

import (
	"fmt"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// ListEvents gives the ids of a match's events for a trace, leaving out the middle of a long one.
func ListEvents(m core.Match) string {
	const shown = 8
	if n := len(m.Events); n > shown {
		head := core.Match{Events: m.Events[:shown-1]}
		return fmt.Sprintf("%s … %s (%d events)", ListEvents(head), m.Last().ID, n)
	}
	return strings.Join(m.IDs(), " ")
}

// listSteps names children as alternatives: "step 2 <filter> or step 3 <then>".
func listSteps(b *core.Build, children []int) string {
	names := make([]string, len(children))
	for i, child := range children {
		names[i] = fmt.Sprintf("step %d <%s>", child+1, b.Children()[child].Tag)
	}
	return strings.Join(names, " or ")
}

func (r *runner) describeAfter(end core.Point) string {
	if r.after == 0 {
		return ""
	}
	return " from " + end.Time().Add(r.after).Format(time.RFC3339Nano)
}

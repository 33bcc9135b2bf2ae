package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// AppendText appends the step for a person: a heading and the drawn tree, without a final newline. With color,
// the marks have a terminal's colours. Control characters in names and values are escaped.
func (s Step) AppendText(dst []byte, color bool) []byte {
	heading := "timer " + s.At.Time().UTC().Format(timeLayout)
	if s.Event != nil {
		heading = "event " + parser.EventText(s.Event)
	}
	if s.From.Line > 0 {
		heading = fmt.Sprintf("%s:%d: %s", s.From.File, s.From.Line, heading)
	}
	dst = append(dst, parser.Printable(heading)...)
	return s.nodeBranch(viewNode(s.Root), "").append(dst, "", "", color)
}

const timeLayout = "2006-01-02T15:04:05.000Z"

// branch is a line of the drawing, and those that hang under it.
type branch struct {
	mark  mark
	text  string
	under []branch
}

type mark struct{ sign, color string }

var (
	marks      = map[verdict]mark{held: {"✓", "32"}, failed: {"✗", "31"}, untested: {"?", "2"}, silent: {"·", "2"}}
	stateMark  = mark{"…", "33"}
	emitMark   = mark{"↑", "32"}
	remarkMark = mark{"!", "33"}
)

func (b branch) append(dst []byte, lead, indent string, color bool) []byte {
	sign := b.mark.sign
	if color {
		sign = "\x1b[" + b.mark.color + "m" + sign + "\x1b[0m"
	}
	dst = fmt.Appendf(dst, "\n%s%s %s", lead, sign, parser.Printable(b.text))
	for i, under := range b.under {
		if i < len(b.under)-1 {
			dst = under.append(dst, indent+"├─ ", indent+"│  ", color)
		} else {
			dst = under.append(dst, indent+"└─ ", indent+"   ", color)
		}
	}
	return dst
}

func (s Step) nodeBranch(n nodeView, number string) branch {
	b := branch{mark: marks[n.Verdict], text: number + string(n.Label)}
	judged := s.Event
	for i, child := range n.Children {
		childNumber := ""
		if len(n.Children) > 1 {
			childNumber = fmt.Sprintf("%d. ", i+1) // operators speak of their children by number
		}
		b.under = append(b.under, s.nodeBranch(child, childNumber))
		judged = nil // an operator's own conditions judge its results
	}
	for _, c := range n.Conditions {
		b.under = append(b.under, conditionBranch(c, judged))
	}
	if len(b.under) == 1 && len(n.Conditions) == 1 && strings.HasPrefix(string(n.Conditions[0].Label), string(n.Label)+" ") {
		b.text, b.under = number+b.under[0].text, b.under[0].under // a predicate that stands alone is its own leaf
	}
	if n.As != "" {
		b.text += " (as " + core.Quote(string(n.As)) + ")"
	}
	for _, remark := range n.Remarks {
		b.under = append(b.under, branch{mark: remarkMark, text: string(remark)})
	}
	if !s.emitsOnlyTheEvent(n) {
		for _, m := range n.Emitted {
			b.under = append(b.under, branch{mark: emitMark, text: "emits " + m.String()})
		}
		b.addRest(emitMark, n.Matches-len(n.Emitted))
	}
	for _, state := range n.State {
		b.under = append(b.under, branch{mark: stateMark, text: state.describe(s.At.Time())})
	}
	b.addRest(stateMark, n.Entries-len(n.State))
	return b
}

// emitsOnlyTheEvent reports whether the node's mark says all that there is to say of what it emitted.
func (s Step) emitsOnlyTheEvent(n nodeView) bool {
	return s.Event != nil && n.Matches == 1 && n.Emitted[0].String() == s.Event.ID
}

func (b *branch) addRest(m mark, count int) {
	if count > 0 {
		b.under = append(b.under, branch{mark: m, text: fmt.Sprintf("and %d more", count)})
	}
}

func conditionBranch(c conditionView, judged *core.Event) branch {
	b := branch{mark: marks[c.Verdict], text: string(c.Label)}
	var saw []string
	for _, v := range c.Saw {
		saw = append(saw, v.String())
	}
	switch {
	case len(saw) > 0:
		b.text += ": saw " + strings.Join(saw, ", ")
	case c.Attribute != "":
		b.text += ": the event has no " + core.Quote(string(c.Attribute)) + lookalike(judged, string(c.Attribute))
	}
	if c.Verdict == untested {
		b.text += "; not tested for any run"
	}
	step, attribute := reference(string(c.Label))
	for _, trial := range c.Tried {
		line := "for the run " + trial.Run.String()
		if trial.Against != nil {
			line += fmt.Sprintf(", where %s.%s is %s", step, attribute, trial.Against)
		}
		b.under = append(b.under, branch{mark: marks[trial.Verdict], text: line})
	}
	return b
}

// lookalike points out an attribute that differs from a missing one only in letter case or in its path.
func lookalike(e *core.Event, missing string) (hint string) {
	if e == nil {
		return ""
	}
	e.Walk(func(name string, _ core.Value) {
		if hint == "" && strings.HasSuffix("."+strings.ToLower(name), "."+strings.ToLower(missing)) {
			hint = ", but it has " + core.Quote(name)
		}
	})
	return hint
}

func (v valueView) String() string {
	switch v.Type {
	case core.TypeAbsent.String():
		return v.Type
	case core.TypeString.String():
		if _, isNumber := core.ParseNumber(string(v.Value)); isNumber { // a common reason for a comparison to fail
			return "the string " + core.Quote(string(v.Value))
		}
		return core.Quote(string(v.Value))
	case core.TypeUntyped.String(), core.TypeBytes.String():
		return v.Type + " " + core.Quote(string(v.Value))
	}
	return string(v.Value)
}

func (m matchView) String() string {
	var ids []string
	for _, id := range m.Events {
		ids = append(ids, string(id))
	}
	if m.More > 0 {
		ids = append(ids, fmt.Sprintf("and %d more", m.More))
	}
	return strings.Join(ids, " ")
}

func (v stateView) describe(now time.Time) string {
	if v.Deadline == nil {
		return string(v.Text)
	}
	left := v.Deadline.Sub(now)
	if left > time.Millisecond {
		left = left.Round(time.Millisecond)
	}
	return fmt.Sprintf("%s; %s left", v.Text, left)
}

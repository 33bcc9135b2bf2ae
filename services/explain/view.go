package explain

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Step is the trace of one step, ready to be written.
type Step struct {
	core.Trace
	Subscription string
	From         core.Position // of the event, if it was read from a file
}

// mostShown bounds the matches of a node and the events of a match, which a subscription can make any number of.
const mostShown = 20

// The views are what every format shows, so that all say the same.
type (
	stepView struct {
		XMLName      xml.Name        `json:"-" xml:"trace"`
		Subscription text            `json:"subscription" xml:"subscription,attr"`
		Step         uint64          `json:"step" xml:"step,attr"`
		Time         time.Time       `json:"time" xml:"time,attr"`
		File         text            `json:"file,omitempty" xml:"file,attr,omitempty"`
		Line         int             `json:"line,omitempty" xml:"line,attr,omitempty"`
		EventJSON    json.RawMessage `json:"event,omitempty" xml:"-"`
		EventXML     []byte          `json:"-" xml:",innerxml"`
		Tree         nodeView        `json:"tree" xml:"node"`
	}
	nodeView struct {
		Label      text            `json:"label" xml:"label,attr"`
		As         text            `json:"as,omitempty" xml:"as,attr,omitempty"`
		Line       int             `json:"line,omitempty" xml:"line,attr,omitempty"`
		Column     int             `json:"column,omitempty" xml:"column,attr,omitempty"`
		Verdict    verdict         `json:"verdict" xml:"verdict,attr"`
		Conditions []conditionView `json:"conditions,omitempty" xml:"condition"`
		Remarks    []text          `json:"remarks,omitempty" xml:"remark"`
		Matches    int             `json:"matches,omitempty" xml:"matches,attr,omitempty"`
		Emitted    []matchView     `json:"emitted,omitempty" xml:"emitted"`
		Entries    int             `json:"entries,omitempty" xml:"entries,attr,omitempty"`
		State      []stateView     `json:"state,omitempty" xml:"state"`
		Children   []nodeView      `json:"children,omitempty" xml:"node"`
	}
	conditionView struct {
		Label     text        `json:"label" xml:"label,attr"`
		Verdict   verdict     `json:"verdict" xml:"verdict,attr"`
		Attribute text        `json:"attribute,omitempty" xml:"attribute,attr,omitempty"`
		Saw       []valueView `json:"saw,omitempty" xml:"saw"`
		Tried     []trialView `json:"tried,omitempty" xml:"tried"`
	}
	trialView struct {
		Run     matchView  `json:"run" xml:"run"`
		Verdict verdict    `json:"verdict" xml:"verdict,attr"`
		Against *valueView `json:"against,omitempty" xml:"against"`
	}
	matchView struct {
		Events []text `json:"events" xml:"id"`
		More   int    `json:"more,omitempty" xml:"more,attr,omitempty"`
	}
	// valueView holds text for every type, so that a browser shows a 64-bit integer exactly.
	valueView struct {
		Type  string `json:"type" xml:"type,attr"`
		Value text   `json:"value" xml:"value,attr"`
	}
	stateView struct {
		Text     text       `json:"text" xml:"text,attr"`
		Deadline *time.Time `json:"deadline,omitempty" xml:"deadline,attr,omitempty"`
	}
)

// text is written in JSON with the escapes that events get.
type text string

func (t text) MarshalJSON() ([]byte, error) { return parser.AppendStringJSON(nil, string(t)), nil }

type verdict string

const (
	held     verdict = "held"
	failed   verdict = "failed"
	untested verdict = "untested" // it refers to another step, and no run was there to test it for
	silent   verdict = "silent"   // an operator that emitted nothing
)

func verdictOf(holds bool) verdict {
	if holds {
		return held
	}
	return failed
}

// AppendJSON appends the step as one line of JSON, without a newline.
func (s Step) AppendJSON(dst []byte) []byte {
	view := s.view()
	if s.Event != nil {
		view.EventJSON = parser.JSON.Append(nil, s.Event)
	}
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(view); err != nil {
		return parser.AppendErrorJSON(dst, err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// AppendXML appends the step as a <trace>, without a newline. Its attributes are named as the keys in JSON.
func (s Step) AppendXML(dst []byte) []byte {
	view := s.view()
	if s.Event != nil {
		view.EventXML = parser.XML.Append(nil, s.Event)
	}
	written, err := xml.Marshal(view)
	if err != nil {
		return parser.AppendElement(dst, parser.ErrorElement(err))
	}
	return append(dst, written...)
}

func (s Step) view() stepView {
	return stepView{
		Subscription: text(s.Subscription), Step: s.At.Step, Time: s.At.Time().UTC(),
		File: text(s.From.File), Line: s.From.Line, Tree: viewNode(s.Root),
	}
}

func viewNode(n core.NodeTrace) nodeView {
	view := nodeView{
		Label: text(n.Label), As: text(n.As), Line: n.Line, Column: n.Column,
		Verdict: silent, Matches: len(n.Emitted), Entries: n.Entries,
	}
	for _, m := range n.Emitted[:min(len(n.Emitted), mostShown)] {
		view.Verdict, view.Emitted = held, append(view.Emitted, viewMatch(m))
	}
	for _, c := range n.Conditions {
		condition := viewCondition(c)
		// A leaf emits before its references are tested, so those can still overrule it. An operator may have
		// refused one result and emitted another.
		overrules := len(n.Children) == 0 || len(n.Emitted) == 0
		if overrules && condition.Verdict != held && view.Verdict != failed {
			view.Verdict = condition.Verdict
		}
		view.Conditions = append(view.Conditions, condition)
	}
	for _, remark := range n.Remarks {
		view.Remarks = append(view.Remarks, text(remark))
	}
	for _, entry := range n.State {
		state := stateView{Text: text(entry.Text)}
		if !entry.Deadline.IsZero() {
			state.Deadline = new(entry.Deadline.UTC())
		}
		view.State = append(view.State, state)
	}
	for _, child := range n.Children {
		view.Children = append(view.Children, viewNode(child))
	}
	return view
}

func viewCondition(c core.ConditionTrace) conditionView {
	view := conditionView{Label: text(c.Label), Verdict: verdictOf(c.Held), Attribute: text(c.Attribute)}
	for _, v := range c.Saw {
		view.Saw = append(view.Saw, viewValue(v))
	}
	if c.Deferred {
		view.Verdict = untested
	}
	step, attribute := reference(c.Label)
	for _, tried := range c.Tried {
		trial := trialView{Run: viewMatch(tried.Run), Verdict: verdictOf(tried.Held)}
		if e := tried.Run.Named(step); e != nil {
			trial.Against = new(viewValue(e.Get(attribute)))
		}
		if view.Tried = append(view.Tried, trial); view.Verdict != held {
			view.Verdict = trial.Verdict
		}
	}
	return view
}

// reference finds ref="step.attribute" in a condition's label, whose values are all quoted.
func reference(label string) (step, attribute string) {
	for {
		before, after, _ := strings.Cut(label, "=")
		quoted, err := strconv.QuotedPrefix(after)
		if err != nil {
			return "", ""
		}
		if label = after[len(quoted):]; strings.HasSuffix(before, " ref") {
			ref, _ := strconv.Unquote(quoted)
			step, attribute, _ = strings.Cut(ref, ".")
			return step, attribute
		}
	}
}

func viewMatch(m core.Match) matchView {
	view := matchView{Events: []text{}, More: max(len(m.Events)-mostShown, 0)}
	for _, e := range m.Events[:len(m.Events)-view.More] {
		view.Events = append(view.Events, text(e.ID))
	}
	return view
}

func viewValue(v core.Value) valueView {
	if !v.Present() {
		return valueView{Type: core.TypeAbsent.String()}
	}
	return valueView{v.Type().String(), text(v.String())}
}

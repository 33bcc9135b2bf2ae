package remote

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// A filter of this link is the predicates of one <tap>, each on a line, so that the place of a refusal says
// which of them the server does not take.

// sentAsWritten are the built-in predicates whose constraints say less than they do. Any other tag may read
// the client's own state or mean something else on the server, so only its constraints are sent.
var sentAsWritten = []string{"NE", "ABSENT", "RE", "PF", "SF", "SS", "some", "xpath"}

// arrivalTime is the one attribute that an event has differently in each broker.
const arrivalTime = "yancees.date.received"

// tapOf returns predicates that hold for at least every event which meets the constraints.
func tapOf(constraints []core.Constraint) string {
	var lines []string
	for _, c := range constraints {
		predicate := predicateFor(c)
		if predicate == nil {
			continue
		}
		line := strings.ReplaceAll(string(parser.AppendElement(nil, predicate)), "\n", "&#10;")
		read, err := parser.Document("", []byte(line), core.Limits{})
		if survivesXML := err == nil && read.Equal(predicate); survivesXML && !strings.Contains(line, arrivalTime) {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines) // so that leaves which differ only in their order share a tap
	return strings.Join(slices.Compact(lines), "\n")
}

// predicateFor returns nil for a constraint that the server is not to test.
func predicateFor(c core.Constraint) *core.Element {
	switch c.Op {
	case core.OpWritten:
		if written := c.Predicate(); written != nil && slices.ContainsFunc(sentAsWritten, written.Is) {
			return written.Without("as")
		}
	case "TOPIC":
		return core.NewElement("topic", "pattern", "/"+c.Values[0].String())
	case "ANY":
		return core.NewElement("ANY", "name", c.Name)
	case "EQ":
		return comparison("IN", c)
	case "LT", "LE", "GT", "GE", "PF", "SF", "SS":
		return comparison(c.Op, c)
	}
	return nil
}

func comparison(tag string, c core.Constraint) *core.Element {
	predicate := core.NewElement(tag, "name", c.Name)
	for _, v := range c.Values {
		if !v.Present() || c.Name == "@topic" && strings.HasPrefix(v.String(), "/") { // the server would take that slash off
			return nil
		}
		value := core.NewElement("value", "type", v.Type().String())
		value.Text = v.String()
		predicate.Add(value)
	}
	return predicate
}

// tapDocument has the first predicate on line 2.
func tapDocument(feed string, predicates []string) string {
	return `<tap name="` + feed + `">` + "\n" + strings.Join(predicates, "\n") + "\n</tap>"
}

// withoutRefused leaves out the predicates that a refusal of their [tapDocument] points at, or else all.
func withoutRefused(predicates []string, refusal error) (kept []string) {
	problems := core.Problems(refusal)
	for i, predicate := range predicates {
		if !slices.ContainsFunc(problems, func(p *core.Error) bool { return p.Line == i+2 }) {
			kept = append(kept, predicate)
		}
	}
	if len(kept) == len(predicates) {
		return nil
	}
	return kept
}

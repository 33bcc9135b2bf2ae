package coretest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// operations are those that [core.Constraint] defines.
var operations = []string{"EQ", "LT", "LE", "GT", "GE", "PF", "SF", "SS", "ANY", "TOPIC"}

// meetsAll is the plain meaning of constraints. It holds for an unknown operation, which no index may judge.
func meetsAll(e *core.Event, constraints []core.Constraint) bool {
	for _, c := range constraints {
		if slices.Contains(operations, c.Op) && !e.Any(c.Name, func(v core.Value) bool { return meets(v, c) }) {
			return false
		}
	}
	return true
}

func meets(v core.Value, c core.Constraint) bool {
	if c.Op == "ANY" || c.Op == "EQ" {
		return c.Op == "ANY" || slices.ContainsFunc(c.Values, v.Equal)
	}
	order, ordered := v.Compare(c.Values[0])
	text, isText := v.Text()
	part, partIsText := c.Values[0].Text()
	bothText := isText && partIsText
	switch c.Op {
	case "LT":
		return ordered && order < 0
	case "LE":
		return ordered && order <= 0
	case "GT":
		return ordered && order > 0
	case "GE":
		return ordered && order >= 0
	case "PF":
		return bothText && strings.HasPrefix(text, part)
	case "SF":
		return bothText && strings.HasSuffix(text, part)
	case "SS":
		return bothText && strings.Contains(text, part)
	}
	return bothText && segmentsMatch(strings.Split(part, "/"), strings.Split(text, "/"))
}

func segmentsMatch(pattern, topic []string) bool {
	if fixed := len(pattern) - 1; pattern[fixed] == "**" {
		pattern, topic = pattern[:fixed], topic[:min(fixed, len(topic))]
	}
	return slices.EqualFunc(pattern, topic, func(wanted, segment string) bool { return wanted == "*" || wanted == segment })
}

func topicConstraint(pattern string) core.Constraint {
	return core.Constraint{Op: "TOPIC", Name: "@topic", Values: []core.Value{core.StringValue(pattern)}}
}

func describeLeaf(leaf *core.Leaf) string {
	var parts []string
	for _, c := range leaf.Constraints() {
		part := fmt.Sprintf("%s %q", c.Op, c.Name)
		for _, v := range c.Values {
			part += " " + describeValue(v)
		}
		parts = append(parts, part)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func describeEvent(e *core.Event) string {
	parts := []string{fmt.Sprintf("@id=%q @topic=%q", e.ID, e.Topic)}
	e.Walk(func(name string, v core.Value) { parts = append(parts, name+"="+describeValue(v)) })
	return "{" + strings.Join(parts, " ") + "}"
}

func describeValue(v core.Value) string { return fmt.Sprintf("%s(%q)", v.Type(), v.String()) }

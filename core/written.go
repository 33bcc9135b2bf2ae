package core

import "slices"

// OpWritten is the operation of a [Constraint] that stands for a whole predicate, which [Constraint.Predicate]
// returns. Leaves have such constraints only if a dispatcher offers them, to have another broker test the predicate.
const OpWritten = "WRITTEN"

// Predicate returns the tag that a constraint with [OpWritten] stands for, without its positions, and otherwise nil.
func (c Constraint) Predicate() *Element {
	if c.Op != OpWritten || len(c.Values) != 1 || len(c.Values[0].Items()) < elementParts {
		return nil
	}
	return elementOf(c.Values[0])
}

// withWritten adds a predicate's own tag to its constraints, in place of those of the predicates inside it.
func (g *generation) withWritten(condition Condition, e *Element) []Constraint {
	if !slices.ContainsFunc(g.choices, func(c *choice) bool { return c.offers(OpWritten) }) {
		return condition.Constraints
	}
	constraints := slices.DeleteFunc(slices.Clone(condition.Constraints), func(c Constraint) bool { return c.Op == OpWritten })
	if len(condition.Refs) > 0 {
		return constraints
	}
	return append(constraints, Constraint{Op: OpWritten, Values: []Value{valueOfElement(e)}})
}

// An element is a list of its name, type, text and attributes, and then its children.
const elementParts = 4

func valueOfElement(e *Element) Value {
	var attrs []Field
	for _, attr := range e.Attrs {
		attrs = append(attrs, Field{attr.Name, StringValue(attr.Value)})
	}
	items := []Value{StringValue(e.Name), StringValue(e.SchemaType), StringValue(e.Text), RecordValue(attrs...)}
	for _, child := range e.Children {
		items = append(items, valueOfElement(child))
	}
	return ListValue(items...)
}

func elementOf(v Value) *Element {
	items := v.Items()
	e := &Element{Name: items[0].String(), SchemaType: items[1].String(), Text: items[2].String()}
	for _, f := range items[3].Fields() {
		e.Attrs = append(e.Attrs, Attr{Name: f.Name, Value: f.Value.String()})
	}
	for _, child := range items[elementParts:] {
		e.Add(elementOf(child))
	}
	return e
}

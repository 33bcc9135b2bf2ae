package filter

import (
	"regexp"

	"github.com/espalier-pubsub/espalier/core"
)

// form says how predicates see a part of the envelope that people write differently.
type form uint8

const (
	plainForm form = iota
	topicForm      // without its leading slash
	timeForm       // milliseconds since 1970
)

func formOf(name string) form {
	switch name {
	case "@topic":
		return topicForm
	case "@time", "yancees.date.created", "yancees.date.received":
		return timeForm
	}
	return plainForm
}

// convert returns v in the form, or unchanged with the reason why it has none.
func (f form) convert(v core.Value) (core.Value, error) {
	text, isText := v.Text()
	if f == plainForm || !isText {
		return v, nil
	}
	if f == topicForm {
		return core.StringValue(core.TopicKey(text)), nil
	}
	if _, isNumber := v.Float(); isNumber {
		return v, nil
	}
	t, err := core.ParseTime(text)
	if err != nil {
		return v, err
	}
	return core.TimeValue(t), nil
}

// readOperands returns a predicate's values, at least one, in the form of the attribute that it tests.
func readOperands(b *core.Build) ([]core.Value, error) {
	operands := b.Values("value")
	if len(operands) == 0 {
		tag := b.Element()
		return nil, tag.Position.Errorf(core.CodeMissingParameter, `<%s> needs the parameter "value" or "ref"`, tag.Name)
	}
	for i, written := range operands {
		var err error
		if operands[i], err = formOf(b.String("name")).convert(written); err != nil {
			return nil, b.Errorf("value", "%w", err)
		}
	}
	return operands, nil
}

// dressedNumber has a typographic minus, a comma or other mark between its digits, or nothing before its point.
var dressedNumber = regexp.MustCompile(`^([−–]\d[\d.,]*|-?\d[\d.]*([,'’\x{a0}\x{202f}]\d[\d.]*)+|-?[.,]\d+)$`)

// refuseDressedNumber keeps a bound such as 19,5 from being compared as text, by which 2 is the greater.
func refuseDressedNumber(b *core.Build, bound core.Value) error {
	if _, isNumber := bound.Float(); isNumber || bound.Type() != core.TypeUntyped || !dressedNumber.MatchString(bound.String()) {
		return nil
	}
	return b.Errorf("value", `%s would be compared as text; write a number as in -1234.5 or 0.5, or give type="string"`, core.Quote(bound.String()))
}

// refuseTime keeps a test of text from being silently false for every event.
func refuseTime(b *core.Build) error {
	if name := b.String("name"); formOf(name) == timeForm {
		return b.Errorf("name", "<%s> tests text, and %s is a number of milliseconds: compare it with <GE> and <LT>", b.Element().Name, name)
	}
	return nil
}

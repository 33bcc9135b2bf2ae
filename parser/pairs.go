package parser

import (
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// Pairs returns the event that arguments such as price=101.5 describe. A JSON number that prints back the
// same, true and false are typed; any other JSON number, such as 1.50, is untyped text; the rest, and quoted
// text, is a string. Names such as @id and @topic set the envelope.
func Pairs(args []string) (*core.Event, error) {
	env := envelope{event: new(core.Event)}
	for _, arg := range args {
		name, written, ok := strings.Cut(arg, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, core.Errorf(core.CodeSyntax, "%s is not name=value, such as price=101.5", core.Quote(arg))
		}
		if !utf8.ValidString(arg) {
			return nil, core.Errorf(core.CodeBadValue, "%s is not UTF-8", core.Quote(arg))
		}
		text, quoted := unquote(written)
		if part := partOfKey(name, exactly); part != notEnvelope {
			if err := env.set(part, strings.Clone(text)); err != nil {
				return nil, err
			}
			continue
		}
		value := core.StringValue(text)
		if !quoted {
			value = typedLiteral(text)
		}
		env.event.Fields = append(env.event.Fields, core.Field{Name: name, Value: value})
	}
	return env.event, nil
}

// typedLiteral gives text a type only if that loses nothing, so that 007 and 1.10 stay as they are. The
// latter is left untyped, so that it still compares as a number.
func typedLiteral(text string) core.Value {
	if text == "true" || text == "false" {
		return core.BoolValue(text == "true")
	}
	switch number, ok := core.ParseNumber(text); {
	case !ok:
		return core.StringValue(text)
	case number.String() == text:
		return number
	}
	return core.UntypedValue(text)
}

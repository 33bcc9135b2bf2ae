package filter

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// mostUninterrupted is the work, in instructions times bytes, that may be done between two calls of Spend.
const mostUninterrupted = 2_000_000

var expression = core.Predicate{
	Tag:     "RE",
	Doc:     "Holds when the attribute is text in which the regular expression finds a match.",
	Example: example("RE", `name="host" value="^db-[0-9]+$"`),
	Params: core.Params{
		nameParam,
		core.Literal("value").Required().Doc("The expression, in RE2 syntax; ^ and $ anchor it to the whole text."),
	},
	New: func(b *core.Build) (core.Condition, error) {
		name := b.String("name")
		pattern, isText := b.Value("value").Text()
		if !isText {
			return core.Condition{}, b.Errorf("value", "a regular expression is text, not of the type %s", b.Value("value").Type())
		}
		if formOf(name) == topicForm {
			pattern = slashOptional(pattern)
		}
		m, err := newMatcher(b, pattern)
		if err != nil {
			return core.Condition{}, err
		}
		constraints := needs(name)
		if m.literal != "" {
			constraints[0].Op, constraints[0].Values = m.place, []core.Value{core.StringValue(m.literal)}
		}
		return core.Condition{Holds: func(e *core.Event) bool { return e.Any(name, m.matches) }, Constraints: constraints}, refuseTime(b)
	},
}

// slashOptional lets a slash that opens an expression stand for the one that a topic has lost.
func slashOptional(pattern string) string {
	body := strings.TrimPrefix(pattern, "^")
	if rest, ok := strings.CutPrefix(body, "/"); ok {
		return pattern[:len(pattern)-len(body)] + "(?:^|/)" + rest
	}
	return pattern
}

// matcher runs one subscription's expression against its budget.
type matcher struct {
	build          *core.Build
	compiled       *regexp.Regexp
	instructions   int
	literal, place string // text that every match has, and the constraint operation that says where
	input          strings.Reader
}

func newMatcher(b *core.Build, pattern string) (*matcher, error) {
	if len(pattern) > longestExpression {
		return nil, b.Errorf("value", "the regular expression is too large: the limit is %s", core.FormatSize(longestExpression))
	}
	if err := b.Reserve(costOfParsing(pattern)); err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, b.Errorf("value", "the regular expression is not valid RE2: %s in %s", fault.Code, core.Quote(fault.Expr))
	} else if err != nil {
		return nil, err
	}
	m := &matcher{build: budgetOf(b), instructions: countInstructions(tree)}
	if m.instructions > mostInstructions {
		return nil, b.Errorf("value", "the regular expression is too large: it takes about %d instructions, and the limit is %d",
			m.instructions, mostInstructions)
	}
	if err := b.Reserve(costOfCompiling(m.instructions)); err != nil {
		return nil, err
	}
	if m.instructions > mostForOnePass {
		pattern = "()" + pattern // regexp makes its one-pass tables only for a program that begins with an anchor
	}
	m.literal, m.place = requiredLiteral(tree)
	m.compiled, err = regexp.Compile(pattern)
	return m, err
}

func (m *matcher) matches(v core.Value) bool {
	text, isText := v.Text()
	if spendOnSearch(m.build, v); !isText || !strings.Contains(text, m.literal) {
		return false
	}
	// RE2 runs each instruction at most once a character.
	if worst := m.instructions * (len(text) + 1); worst <= mostUninterrupted {
		m.build.Spend(worst)
		return m.compiled.MatchString(text)
	}
	m.input.Reset(text)
	defer m.input.Reset("")
	return m.compiled.MatchReader(m)
}

// ReadRune feeds the expression one character at a time, which is the only way to stop it half way.
func (m *matcher) ReadRune() (rune, int, error) {
	m.build.Spend(m.instructions)
	return m.input.ReadRune()
}

// requiredLiteral returns the longest text that every match has, and PF if the value must begin with it or
// else SS.
func requiredLiteral(re *syntax.Regexp) (literal, place string) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return string(re.Rune), "SS"
		}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiteral(re.Sub[0])
	case syntax.OpConcat:
		for i, sub := range re.Sub {
			if found, where := requiredLiteral(sub); len(found) > len(literal) {
				literal, place = found, where
				if i == 1 && re.Sub[0].Op == syntax.OpBeginText && sub.Op == syntax.OpLiteral {
					place = "PF"
				}
			}
		}
	}
	return literal, place
}

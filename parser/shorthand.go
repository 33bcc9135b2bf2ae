package parser

import (
	"errors"
	"regexp"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// shorthandOperators puts each sign before those that it begins with. A sign without a predicate is a common
// slip, which would otherwise be read as a shorter sign and an odd value.
var shorthandOperators = []struct{ sign, predicate, meant string }{
	{"===", "", "="}, {"!==", "", "!="}, {"=>", "", ">="}, {"=<", "", "<="}, {"<>", "", "!="}, {"=~", "", "~"}, {"~=", "", "~"},
	{"==", "EQ", ""}, {"!=", "NE", ""}, {"<=", "LE", ""}, {">=", "GE", ""}, {"^=", "PF", ""}, {"$=", "SF", ""}, {"*=", "SS", ""},
	{"=", "EQ", ""}, {"<", "LT", ""}, {">", "GT", ""}, {"~", "RE", ""},
}

var (
	secondCondition = regexp.MustCompile(`(?i)(\s(and|or)\s|&&|\|\|).*[=<>~]`)
	commaNumber     = regexp.MustCompile(`^-?[\d.]+(,[\d.]+)+$`)
)

// Shorthand returns the <subscription> to the events that have the topic, if one is given, and meet all the
// conditions. A condition is a name, one of = == != < <= > >= ^= (prefix) $= (suffix) *= (substring) ~ (regular
// expression), and a value, which is untyped unless it is quoted. A bare name asks that the attribute be
// present, and !name that it be absent. A name with a space at either end or a sign in it is quoted too.
func Shorthand(topic string, conditions []string) ([]byte, error) {
	var parts []*core.Element
	var problems []error
	if topic != "" {
		parts = append(parts, &core.Element{Name: "topic", Text: topic})
		if !fitsXML(topic) {
			problems = append(problems, core.Errorf(core.CodeBadValue, "the topic %s %s", core.Quote(topic), unfitForXML))
		}
	}
	for _, condition := range conditions {
		predicate, fault := readCondition(strings.TrimSpace(condition))
		if fault != "" {
			problems = append(problems, core.Errorf(core.CodeSyntax, "the condition %s %s", core.Quote(condition), fault))
		}
		parts = append(parts, predicate)
	}
	switch {
	case len(problems) == 1:
		return nil, problems[0]
	case len(problems) > 1:
		return nil, errors.Join(problems...)
	case len(conditions) > 0:
		parts = []*core.Element{core.NewElement("filter").Add(parts...)}
	case topic == "":
		parts = []*core.Element{{Name: "require", Text: "*"}}
	}
	return AppendElement(nil, core.NewElement("subscription").Add(parts...)), nil
}

const (
	unfitForXML = "holds a control character or a byte that is not UTF-8"
	likeThese   = "; write it like price>100, symbol=ACME, symbol or !symbol"
)

// readCondition returns a predicate, or else what is wrong with the condition.
func readCondition(condition string) (predicate *core.Element, fault string) {
	if !fitsXML(condition) {
		return nil, unfitForXML
	}
	body, negated := strings.CutPrefix(condition, "!")
	name, quoted, rest := cutName(strings.TrimSpace(body))
	switch {
	case name == "":
		return nil, "names no attribute" + likeThese
	case rest == "" && !quoted && strings.ContainsAny(name, " \t"):
		return nil, "has no operator" + likeThese + ", or quote a name that has spaces"
	case rest == "" && negated:
		return core.NewElement("ABSENT", "name", name), ""
	case rest == "":
		return core.NewElement("ANY", "name", name), ""
	case negated:
		return nil, `begins with "!", which goes only before a bare name` + likeThese
	}
	for _, op := range shorthandOperators {
		if value, ok := strings.CutPrefix(rest, op.sign); ok && op.predicate != "" {
			return comparison(op.predicate, name, strings.TrimSpace(value))
		} else if ok {
			return nil, "has the unknown operator " + op.sign + "; write " + op.meant + ", or quote the value"
		}
	}
	return nil, "has no known operator; known here: = != < <= > >= ^= $= *= ~"
}

// cutName splits a condition before its operator.
func cutName(condition string) (name string, quoted bool, rest string) {
	if condition != "" && isQuote(condition[0]) {
		if name, rest, ok := strings.Cut(condition[1:], condition[:1]); ok {
			return name, true, strings.TrimSpace(rest)
		}
	}
	i := strings.IndexAny(condition, "=<>~")
	if i < 0 {
		return condition, false, ""
	}
	if i > 0 && (condition[i-1] == '!' || condition[i] == '=' && strings.IndexByte("^$*", condition[i-1]) >= 0) {
		i--
	}
	return strings.TrimSpace(condition[:i]), false, condition[i:]
}

func comparison(predicate, name, value string) (element *core.Element, fault string) {
	if text, ok := unquote(value); ok && !secondCondition.MatchString(afterFirstQuoted(value)) {
		return core.NewElement(predicate, "name", name, "value", text, "type", "string"), ""
	}
	ordering := predicate[0] == 'L' || predicate[0] == 'G'
	switch {
	case value == "":
		return nil, `has no value; write "" for empty text`
	case predicate != "RE" && secondCondition.MatchString(value):
		return nil, "holds more than one condition; give each by itself, or quote the value"
	case ordering && strings.ContainsAny(value, "<>="):
		return nil, "has a second operator; give each comparison by itself, or quote the value"
	case ordering && commaNumber.MatchString(value):
		return nil, "has a comma in its number; write a decimal point and no thousands separators, or quote the value"
	}
	return core.NewElement(predicate, "name", name, "value", value), ""
}

// afterFirstQuoted returns what follows the first closing quotation mark of a quoted value.
func afterFirstQuoted(value string) string {
	_, rest, _ := strings.Cut(value[1:], value[:1])
	return rest
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// unquote returns what stands between matching quotation marks. There are no escapes.
func unquote(text string) (string, bool) {
	if len(text) < 2 || !isQuote(text[0]) || text[len(text)-1] != text[0] {
		return text, false
	}
	return text[1 : len(text)-1], true
}

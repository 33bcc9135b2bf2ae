package elvin

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// predicate is a compiled expression. Without negation, "undecided" and "false" have the same effect.
type predicate func(map[string]core.Value) bool

var (
	tokenPattern = regexp.MustCompile(`^\s*("(?:[^"'\\\x00]|\\.)*"|-?\d+\.\d+(?:e-?\d+)?|-?\d+|&&|\|\||[=<>]=|[(),]|(?:[A-Za-z_]|\\.)(?:[\w.-]|\\.)*)`)
	backslashed  = regexp.MustCompile(`\\(.)`)
	textTests    = map[string]func(string, string) bool{"begins-with": strings.HasPrefix, "ends-with": strings.HasSuffix, "contains": strings.Contains}
)

// compiler reads the part of the subscription language that links write, and refuses all else.
type compiler struct {
	rest  string
	fault error
}

func compile(expression string) (predicate, error) {
	c := &compiler{rest: expression}
	holds := c.joined("||")
	if c.rest != "" {
		c.fail()
	}
	return holds, c.fault
}

func (c *compiler) fail() { c.fault = cmp.Or(c.fault, errors.New(c.rest)) }

func (c *compiler) next() string {
	match := tokenPattern.FindStringSubmatch(c.rest)
	if match == nil {
		c.fail()
		return "?"
	}
	c.rest = c.rest[len(match[0]):]
	return match[1]
}

func (c *compiler) takes(token string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeft(c.rest, " "), token)
	if found {
		c.rest = rest
	}
	return found
}

func (c *compiler) need(token string) {
	if !c.takes(token) {
		c.fail()
	}
}

func (c *compiler) joined(operator string) predicate {
	var parts []predicate
	for len(parts) == 0 || c.takes(operator) {
		if operator == "||" {
			parts = append(parts, c.joined("&&"))
		} else {
			parts = append(parts, c.term())
		}
	}
	deciding := operator == "||"
	return func(n map[string]core.Value) bool {
		return slices.ContainsFunc(parts, func(p predicate) bool { return p(n) == deciding }) == deciding
	}
}

func (c *compiler) term() predicate {
	if c.takes("(") {
		defer c.need(")")
		return c.joined("||")
	}
	for _, function := range []string{"require", "string", "begins-with", "ends-with", "contains"} {
		if c.takes(function + "(") {
			defer c.need(")")
			return c.call(function)
		}
	}
	left, operator, right := c.operand(), c.next(), c.operand()
	return func(n map[string]core.Value) bool {
		a, b := left(n), right(n)
		if operator == "==" {
			return a.Present() && a.Identical(b)
		}
		x, xIsNumber := a.Float()
		y, yIsNumber := b.Float()
		return xIsNumber && yIsNumber && (operator == "<=" && x <= y || operator == ">=" && x >= y)
	}
}

func (c *compiler) call(function string) predicate {
	subject, test := c.operand(), textTests[function]
	if test == nil {
		return func(n map[string]core.Value) bool {
			return subject(n).Present() && (function == "require" || subject(n).Type() == core.TypeString)
		}
	}
	c.need(",")
	part := c.operand()
	return func(n map[string]core.Value) bool {
		text, ok := subject(n).Text()
		return ok && test(text, part(n).String())
	}
}

func (c *compiler) operand() func(map[string]core.Value) core.Value {
	token := c.next()
	plain := backslashed.ReplaceAllString(token, "$1")
	var constant core.Value
	switch {
	case token[0] == '"':
		constant = core.StringValue(plain[1 : len(plain)-1])
	case strings.IndexByte("-0123456789", token[0]) >= 0:
		constant, _ = core.ParseNumber(token)
		if _, err := strconv.ParseInt(token, 10, 32); err != nil && !strings.Contains(token, ".") {
			c.fail()
		}
	case token == "string", token == "require":
		c.fail()
	default:
		return func(n map[string]core.Value) core.Value { return n[plain] }
	}
	return func(map[string]core.Value) core.Value { return constant }
}

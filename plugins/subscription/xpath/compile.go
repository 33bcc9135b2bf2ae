package xpath

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const (
	longestExpression = 16 << 10
	deepestExpression = 64
)

// compiler descends XPath's grammar, a method for each rule.
type compiler struct {
	scanner
	depth int
}

func compile(source string) (holds boolean, err error) {
	if len(source) > longestExpression {
		return nil, fmt.Errorf("the XPath expression is over the limit of %s", core.FormatSize(longestExpression))
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case fault:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	c := compiler{scanner: scanner{source, strings.TrimLeft(source, whitespace)}}
	whole := c.expression()
	if c.rest != "" {
		c.expected("an operator or the end")
	}
	return asBoolean(whole), nil
}

func (c *compiler) expression() expression {
	if c.depth++; c.depth > deepestExpression {
		c.failAt(c.rest, "brackets nest more than %d deep", deepestExpression)
	}
	defer func() { c.depth-- }()
	return c.operation(precedence)
}

func (c *compiler) operation(levels [][]string) expression {
	if len(levels) == 0 {
		return c.unary()
	}
	left := c.operation(levels[1:])
	for {
		i := slices.IndexFunc(levels[0], c.accept)
		if i < 0 {
			return left
		}
		left = binary(levels[0][i], left, c.operation(levels[1:]))
	}
}

func (c *compiler) unary() expression {
	if c.accept("-") {
		return binary("*", number(func(focus) float64 { return -1 }), c.unary())
	}
	start := c.rest
	left := c.path()
	for c.accept("|") {
		next := c.rest
		left = union(c.nodes(left, start, `"|"`), c.nodes(c.path(), next, `"|"`))
	}
	return left
}

// nodes checks that an expression, which began at start, is the node set that its user needs.
func (c *compiler) nodes(e expression, start, user string) nodeSet {
	if !is[nodeSet](e) {
		c.failAt(start, "%s needs nodes, and this is a string, number or boolean", user)
	}
	return e.(nodeSet)
}

func (c *compiler) path() expression {
	start := c.rest
	if e := c.primary(); e != nil {
		if !strings.HasPrefix(c.rest, "[") && !strings.HasPrefix(c.rest, "/") {
			return e
		}
		nodes, predicates := c.nodes(e, start, core.Quote(c.rest[:1])), c.predicates()
		return c.steps(func(f focus) []nodeID { return f.filter(nodes(f), predicates) })
	}
	if !strings.HasPrefix(c.rest, "/") {
		return c.steps(c.step().after(current))
	}
	if c.accept("/"); c.peekName() == "" && strings.IndexAny(c.rest, "*@./") != 0 {
		return nodeSet(root)
	}
	c.rest = start
	return c.steps(root)
}

// primary returns nil if a path comes next.
func (c *compiler) primary() expression {
	if value, found := c.literal(); found {
		return text(func(focus) string { return value })
	}
	if digits := numberPattern.FindString(c.rest); digits != "" {
		value := parseNumber(c.skip(digits))
		return number(func(focus) float64 { return value })
	}
	if c.accept("(") {
		inner := c.expression()
		c.expect(")")
		return inner
	}
	if strings.HasPrefix(c.rest, "$") {
		c.failAt(c.rest, "there are no variables")
	}
	if name := c.nameBefore("("); name != "" && nodeTypes[name] == 0 {
		return c.call(name)
	}
	return nil
}

func (c *compiler) call(name string) expression {
	start := c.rest
	f, known := functions[name]
	if !known {
		c.failAt(start, "unknown function %s%s", core.Quote(name), core.Suggest(name, slices.Sorted(maps.Keys(functions))))
	}
	c.skip(name)
	c.expect("(")
	var args []expression
	for more := !strings.HasPrefix(c.rest, ")"); more; more = c.accept(",") {
		argStart := c.rest
		if args = append(args, c.expression()); f.takesNodes {
			c.nodes(args[len(args)-1], argStart, name+"()")
		}
	}
	c.expect(")")
	switch {
	case len(args) < f.least:
		c.failAt(start, "%s() has too few arguments: it takes at least %d", name, f.least)
	case len(args) > f.most:
		c.failAt(start, "%s() has too many arguments: it takes at most %d", name, f.most)
	case len(args) == 0:
		args = []expression{nodeSet(current)}
	}
	return f.build(args)
}

func (c *compiler) steps(from nodeSet) nodeSet {
	for {
		if c.accept("//") {
			from = anyDescendant.after(from)
		} else if !c.accept("/") {
			return from
		}
		from = c.step().after(from)
	}
}

func (c *compiler) step() step {
	s := step{axis: "child", kinds: elementNode}
	switch name := c.nameBefore("::"); {
	case c.accept(".."):
		return step{axis: "parent", kinds: anyNode}
	case c.accept("."):
		return step{axis: "self", kinds: anyNode}
	case c.accept("@"):
		s.axis = "attribute"
	case name != "" && axes[name] == nil:
		c.failAt(c.rest, "unknown axis %s%s", core.Quote(name), core.Suggest(name, slices.Sorted(maps.Keys(axes))))
	case name != "":
		s.axis = c.skip(name)
		c.expect("::")
	}
	if s.axis == "attribute" {
		s.kinds = attributeNode
	}
	c.nodeTest(&s)
	s.predicates = c.predicates()
	return s
}

var nodeTypes = map[string]nodeKind{"node": anyNode, "text": textNode, "comment": commentNode, "processing-instruction": instructionNode}

func (c *compiler) nodeTest(s *step) {
	if name := c.nameBefore("("); nodeTypes[name] != 0 {
		s.kinds = nodeTypes[c.skip(name)]
		if c.expect("("); s.kinds == instructionNode {
			s.name, _ = c.literal()
		}
		c.expect(")")
	} else if s.name = c.nameOrStar(); c.accept(":") { // that was a prefix, which does not matter
		s.name = c.nameOrStar()
	}
}

func (c *compiler) nameOrStar() string {
	name := c.skip(c.peekName())
	if name == "" && !c.accept("*") {
		c.expected("a name or a value")
	}
	return name
}

func (c *compiler) predicates() (predicates []boolean) {
	for c.accept("[") {
		predicates = append(predicates, asPredicate(c.expression()))
		c.expect("]")
	}
	return predicates
}

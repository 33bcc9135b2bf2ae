package core

import (
	"errors"
	"hash/fnv"
	"slices"
	"strings"
	"unsafe"
)

// Source is a subscription as it was written. The parser makes one from a document.
type Source struct {
	Name   string   // becomes the subscription's ID; one is made up if it is empty
	Text   []byte   // the document, which the subscription keeps
	Root   *Element // <subscription>, whose children are a union
	Policy *Element // the tag inside <notification>; nil for the default policy

	// These are for a component that subscribes on a client's behalf.
	Sink   func(tx *Tx, n Notification) // if set, takes the notifications, and there is no policy
	Within []Condition                  // every leaf tests these before its own
	// Install, if set, is called in the transaction in which the subscription is about to come into force, and
	// may refuse that before it writes. [Session.Subscribe] then waits for the commit, and fails if it does.
	Install func(tx *Tx, s *Subscription) error
	// Replaces is a namesake that is removed in that same step, so that each event reaches one of the two.
	Replaces *Subscription
	// Restored says that it was in force before. Like one with a Sink, it is not refused for [Limits.Subscriptions].
	Restored bool

	session *Session
}

// tree is a subscription that is compiled but not yet in force.
type tree struct {
	subscription *Subscription
	gen          *generation
	onStart      []func()
	onRelease    []func() // handed to the subscription when it comes into force
}

// release gives up a tree, unless it has come into force.
func (t *tree) release() {
	if t == nil {
		return
	}
	for _, release := range slices.Backward(t.onRelease) {
		t.subscription.engine.callBack(release)
	}
	t.onRelease = nil
}

// compiler turns elements into nodes, leaves first, and gathers every problem.
type compiler struct {
	tree
	within    []Condition
	restored  bool
	uses      []*choice
	problems  []error
	depth     int
	nodes     int32
	rewritten int
	reserved  int
	rewriting *rewriting // the outermost, if any
}

// compiled is a node with what its parent must know to check references.
type compiled struct {
	*node
	Child
	refs []reference
}

type reference struct {
	step     string
	position Position
}

var subscriptionParams = Params{Size("memory").Positive()}

// mostProblems keeps the answer to a large, wholly wrong document short and quick.
const mostProblems = 20

func (en *engine) compile(g *generation, source Source, who *Principal) (*tree, error) {
	if len(source.Text) > g.limits.Subscription {
		return nil, TooLarge("the subscription's size", "subscription", FormatSize(g.limits.Subscription))
	}
	text := unsafe.String(unsafe.SliceData(source.Text), len(source.Text))
	s := &Subscription{engine: en, id: source.Name, text: text, principal: who, session: source.session, extras: &noExtras}
	c := &compiler{tree: tree{subscription: s, gen: g}, within: source.Within, restored: source.Restored}
	c.fail(source.Root.Position.Locate(checkName(source.Name)))
	s.root = c.root(source.Root)
	if s.sink = source.Sink; s.sink == nil {
		c.policy(source)
	}
	if err := errors.Join(c.problems...); err != nil {
		c.release()
		return nil, err
	}
	if s.id != "" {
		s.own().fingerprint = fingerprint(source)
	}
	return &c.tree, nil
}

func (c *compiler) fail(err error) bool {
	if err != nil && len(c.problems) < mostProblems {
		c.problems = append(c.problems, c.rewriting.blame(err))
	}
	return err != nil
}

func (c *compiler) use(choice *choice) {
	if !slices.Contains(c.uses, choice) {
		c.uses, c.subscription.uses = append(c.uses, choice), c.subscription.uses.with(choice)
	}
}

func (c *compiler) root(e *Element) *node {
	args, err := subscriptionParams.Bind(e, OneOrMore)
	c.fail(err)
	limit := c.gen.limits.Memory
	if c.subscription.budget = args.Int("memory"); !args.Has("memory") {
		c.subscription.budget = limit
	} else if c.subscription.budget > limit {
		c.fail(e.Position.Locate(TooLarge("the subscription's memory", "memory", FormatSize(limit))))
	}
	children, ok := c.children(args, "subscription")
	for _, child := range children {
		for _, ref := range child.refs {
			c.fail(unknownStep(ref, nil))
		}
	}
	if !ok || len(children) == 0 {
		return nil
	}
	if len(children) == 1 {
		return children[0].node
	}
	union := c.newNode(e, "subscription")
	union.step = union.union
	c.adopt(union, children)
	return union
}

func (c *compiler) newNode(e *Element, label string) *node {
	c.nodes++
	at := c.rewriting.place(e.Position)
	return &node{
		subscription: c.subscription, order: c.nodes, label: label, branch: new(branch),
		line: int32(at.Line), column: int32(at.Column),
	}
}

func (c *compiler) adopt(parent *node, children []compiled) {
	for _, child := range children {
		child.parent, child.slot = parent, int32(len(parent.children))
		parent.children, parent.inputs = append(parent.children, child.node), append(parent.inputs, nil)
	}
}

func (c *compiler) children(args *Args, parent string) (children []compiled, ok bool) {
	for _, e := range args.rest {
		if child, built := c.node(e, parent, args.params); built {
			children = append(children, child)
		}
	}
	return children, len(children) == len(args.rest)
}

func (c *compiler) node(e *Element, parent string, siblings Params) (compiled, bool) {
	if len(c.problems) >= mostProblems {
		return compiled{}, false
	}
	c.depth++
	defer func() { c.depth-- }()
	owner, err := c.gen.owner(e, siblings.names(), KindOperator, KindPredicate)
	if c.fail(err) || c.depth > c.gen.limits.Depth && c.fail(e.Position.Locate(c.gen.limits.TooDeep())) {
		return compiled{}, false
	}
	c.use(owner)
	as := ""
	if name, named := e.Attr("as"); named && owner.Params.find("as", false) == nil {
		if as, e = name, e.Without("as"); as == "" || strings.Contains(as, ".") {
			c.fail(e.Position.Errorf(CodeBadValue, "a step's name must not be empty or hold a dot, as %s does", Quote(as)))
		}
	}
	var result compiled
	ok := false
	switch component := owner.component.(type) {
	case Operator:
		result, ok = c.operator(e, component, parent)
	case Predicate:
		result, ok = c.standalone(e, component)
	}
	if ok && as != "" {
		result.as, result.Names = as, append(result.Names, as)
	}
	return result, ok
}

func (c *compiler) standalone(e *Element, p Predicate) (compiled, bool) {
	if !p.Standalone {
		c.fail(e.Position.Errorf(CodeBadStructure, "<%s> is a predicate, which cannot stand here: put it inside <filter>", e.Name))
		return compiled{}, false
	}
	result := compiled{node: c.newNode(e, p.Tag)}
	condition, args, ok := c.predicate(e, p, result.node)
	result.Child, result.refs = Child{Args: args, Tag: p.Tag}, c.makeLeaf(result.node, []Condition{condition})
	return result, ok
}

func (c *compiler) operator(e *Element, op Operator, parent string) (compiled, bool) {
	args, err := op.Params.Bind(e, op.Children)
	ok := !c.fail(err)
	if len(op.Inside) > 0 && !containsFold(op.Inside, parent) {
		ok = !c.fail(e.Position.Errorf(CodeBadStructure, "<%s> may stand only inside <%s>", e.Name, strings.Join(op.Inside, "> or <")))
	}
	if op.Rewrite != nil {
		if !ok {
			return compiled{}, false
		}
		return c.rewrite(op, args, parent)
	}
	var children []compiled
	if op.Children.Of == OfNodes {
		var built bool
		children, built = c.children(args, op.Tag)
		ok = ok && built
	}
	c.nodes++ // leaves room for a leaf that New may select, which must run before the node
	result := compiled{node: c.newNode(e, label(op.Tag, args)), Child: Child{Args: args, Tag: op.Tag}}
	if ok = c.conditions(args, op.Children, result.node) && ok; !ok || !c.resolve(&result, op, children) {
		return compiled{}, false
	}
	c.adopt(result.node, children)
	b := &Build{Args: args, node: result.node}
	for _, child := range children {
		child.Leaf = child.leaf != nil
		for _, ref := range child.refs {
			child.Refs = append(child.Refs, ref.step)
		}
		b.children = append(b.children, child.Child)
	}
	if !c.call(b, op.Tag, func() (err error) { result.step, err = op.New(b); return err }) {
		return compiled{}, false
	}
	return result, c.complete(&result, b)
}

// call runs a plug-in's New.
func (c *compiler) call(b *Build, tag string, build func() error) bool {
	b.compiler = c
	err := guard("<"+tag+">", build)
	b.compiler = nil
	return !c.fail(b.element.Position.Locate(err))
}

// complete makes the leaf that an operator selected, if it did.
func (c *compiler) complete(result *compiled, b *Build) bool {
	switch at := b.element.Position; {
	case result.step == nil && len(result.children) > 0:
		return !c.fail(at.Errorf(CodeInternal, "<%s> has children but built no node", result.Tag))
	case result.step == nil && b.selected != nil:
		result.refs = c.makeLeaf(result.node, *b.selected)
		return true
	case b.selected != nil:
		leaf := &node{subscription: c.subscription, order: result.order - 1, label: "select", line: result.line, column: result.column}
		c.makeLeaf(leaf, *b.selected)
		c.adopt(result.node, []compiled{{node: leaf}})
		return c.refuseRefs(*b.selected, result.Tag)
	}
	return c.refuseRefs(b.conditions, result.Tag)
}

func (c *compiler) makeLeaf(n *node, conditions []Condition) (refs []reference) {
	leaf := &Leaf{node: n}
	if len(c.within) > 0 {
		conditions = slices.Concat(c.within, conditions)
	}
	constraints := 0
	for i := range conditions {
		constraints += len(conditions[i].Constraints)
	}
	leaf.tests, leaf.constraints = make([]test, 0, len(conditions)), make([]Constraint, 0, constraints)
	for _, condition := range conditions {
		if len(condition.Refs) == 0 {
			leaf.tests = append(leaf.tests, test{condition.Holds, condition.wording})
		} else {
			leaf.pending = append(leaf.pending, deferredTest{condition.Against, condition.Refs, condition.wording})
		}
		for _, step := range condition.Refs {
			refs = append(refs, reference{step, c.rewriting.place(condition.position)})
		}
		leaf.constraints = append(leaf.constraints, condition.Constraints...)
	}
	if n.leaf = leaf; n.branch != nil && len(n.tables) == 0 {
		n.branch = nil
	}
	c.subscription.leaves = append(c.subscription.leaves, leaf)
	c.subscription.breadth++
	return refs
}

func (c *compiler) policy(source Source) {
	owner, e := c.gen.policy, source.Policy
	if e != nil {
		var err error
		if owner, err = c.gen.owner(e, nil, KindPolicy); c.fail(err) {
			return
		}
	} else if owner == nil {
		c.fail(source.Root.Position.Errorf(CodeMissingNeed, `the subscription names no notification policy, and the configuration selects no default one, such as "push"`))
		return
	} else {
		e = &Element{Name: owner.Name, Position: source.Root.Position}
	}
	c.use(owner)
	args, err := owner.Params.Bind(e, Arity{})
	if c.fail(err) {
		return
	}
	s, b := c.subscription, &Build{Args: args, node: c.newNode(e, label(owner.Name, args))}
	var d Delivery
	if !c.call(b, owner.Name, func() (err error) { d, err = owner.component.(Policy).New(b); return err }) || s.root == nil {
		return
	}
	if d.Node != nil {
		b.node.step = d.Node
		c.adopt(b.node, []compiled{{node: s.root}})
		s.root = b.node
	}
	if d.Flush != nil {
		s.own().flush = d.Flush
	}
	s.outbox.overflow, s.sink, s.durable = d.Overflow, d.Sink, d.Durable && !s.engine.replaying
	if s.durable {
		c.fail(e.Position.Locate(s.checkDurable(c.gen)))
	}
}

// fingerprint is the same for sources that say the same, however they are laid out.
func fingerprint(source Source) uint64 {
	var describe func(dst []byte, e *Element) []byte
	describe = func(dst []byte, e *Element) []byte {
		if e == nil {
			return dst
		}
		dst = appendText(appendText(appendText(append(dst, '<'), strings.ToLower(e.Name)), e.SchemaType), e.Text)
		for _, attr := range slices.SortedFunc(slices.Values(e.Attrs), func(a, b Attr) int { return strings.Compare(a.Name, b.Name) }) {
			dst = appendText(appendText(append(dst, '='), strings.ToLower(attr.Name)), attr.Value)
		}
		for _, child := range e.Children {
			dst = describe(dst, child)
		}
		return append(dst, '>')
	}
	hash := fnv.New64a()
	_, _ = hash.Write(describe(describe(nil, source.Root), source.Policy))
	return hash.Sum64()
}

package xpath

import "slices"

// axis visits the nodes that lie in one direction from a node, the nearest first.
type axis func(nodes []node, from nodeID, visit func(nodeID))

var axes = map[string]axis{
	"self":               self,
	"child":              children,
	"descendant":         descendants,
	"descendant-or-self": orSelf(descendants),
	"ancestor":           ancestors,
	"ancestor-or-self":   orSelf(ancestors),
	"parent": func(nodes []node, from nodeID, visit func(nodeID)) {
		if from > 0 {
			visit(nodes[from].parent)
		}
	},
	"attribute": func(nodes []node, from nodeID, visit func(nodeID)) {
		for id := from + 1; id < nodes[from].end && nodes[id].kind == attributeNode; id++ {
			visit(id)
		}
	},
	"following": func(nodes []node, from nodeID, visit func(nodeID)) {
		for id := nodes[from].end; id < nodes[0].end; id++ {
			visit(id)
		}
	},
	"preceding": func(nodes []node, from nodeID, visit func(nodeID)) {
		for id := from - 1; id > 0; id-- {
			if nodes[id].end <= from {
				visit(id)
			}
		}
	},
	"following-sibling": func(nodes []node, from nodeID, visit func(nodeID)) {
		for id := nodes[from].end; hasSiblings(&nodes[from]) && id < nodes[nodes[from].parent].end; id = nodes[id].end {
			visit(id)
		}
	},
	"preceding-sibling": func(nodes []node, from nodeID, visit func(nodeID)) {
		for id := nodes[from].previous; id > 0; id = nodes[id].previous {
			visit(id)
		}
	},
}

func hasSiblings(n *node) bool { return n.kind&(rootNode|attributeNode) == 0 }

func self(_ []node, from nodeID, visit func(nodeID)) { visit(from) }

func orSelf(others axis) axis {
	return func(nodes []node, from nodeID, visit func(nodeID)) {
		visit(from)
		others(nodes, from, visit)
	}
}

func children(nodes []node, from nodeID, visit func(nodeID)) {
	for id := from + 1; id < nodes[from].end; id = nodes[id].end {
		visit(id)
	}
}

func descendants(nodes []node, from nodeID, visit func(nodeID)) {
	for id := from + 1; id < nodes[from].end; id++ {
		visit(id)
	}
}

func ancestors(nodes []node, from nodeID, visit func(nodeID)) {
	for id := nodes[from].parent; id >= 0; id = nodes[id].parent {
		visit(id)
	}
}

// step is one part of a path.
type step struct {
	axis       string
	kinds      nodeKind
	name       string // a local name, or empty for any
	predicates []boolean
}

var anyDescendant = step{axis: "descendant-or-self", kinds: anyNode}

func root(focus) []nodeID      { return []nodeID{0} }
func current(f focus) []nodeID { return []nodeID{f.at} }

// after returns the nodes that the step reaches from any of some others.
func (s step) after(origins nodeSet) nodeSet {
	walk := axes[s.axis]
	return func(f focus) (found []nodeID) {
		var from nodeID
		keep := func(id nodeID) {
			f.Spend(1)
			n := &f.nodes[id]
			onAxis := n.kind != attributeNode || id == from || s.axis == "attribute"
			if onAxis && n.kind&s.kinds != 0 && (s.name == "" || s.name == n.name.Local) {
				found = append(found, id)
			}
		}
		for _, from = range origins(f) {
			earlier := len(found)
			walk(f.nodes, from, keep)
			if s.axis == "preceding" { // which passes over the ancestors without a visit
				f.Spend(int(from) / 8)
			}
			found = found[:earlier+len(f.filter(found[earlier:], s.predicates))]
			if len(found) > 2*len(f.nodes) { // repeats would otherwise grow with the square of the body
				found = f.inOrder(found)
			}
		}
		return f.inOrder(found)
	}
}

// filter moves the nodes that satisfy the predicates to the front, and returns those.
func (f focus) filter(ids []nodeID, predicates []boolean) []nodeID {
	for _, holds := range predicates {
		kept := ids[:0]
		for i, id := range ids {
			f.Spend(1)
			if f.at, f.position, f.size = id, i+1, len(ids); holds(f) {
				kept = append(kept, id)
			}
		}
		ids = kept
	}
	return ids
}

func (f focus) inOrder(ids []nodeID) []nodeID {
	f.Spend(1 + len(ids))
	slices.Sort(ids)
	return slices.Compact(ids)
}

// asPredicate lets a number stand for that position.
func asPredicate(e expression) boolean {
	if wanted, isNumber := e.(number); isNumber {
		return func(f focus) bool { return wanted(f) == float64(f.position) }
	}
	return asBoolean(e)
}

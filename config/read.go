package config

import (
	"iter"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// reading is a configuration turned into a plan, with the problems that the core cannot see.
type reading struct {
	root      *core.Element
	plan      core.Plan
	problems  []error
	presumed  []core.Use // what the entries that could not be read may have meant
	classes   []classEntry
	unchecked bool // the plan is too large, or too little of it was read, to hand to the core
}

// mostEntries bounds the core's checks, which compare each component with every other.
const mostEntries = 2000

// read changes root: it writes the secrets that the vault knows over their masks, and applies the override,
// which may be nil.
func read(root *core.Element, known core.Registry, secrets vault, override func(*core.Element)) *reading {
	r := &reading{root: root, plan: core.Plan{Known: known}}
	r.fail(secrets.unmask(root))
	if override != nil {
		applyOverride(override, root)
	}
	limits := core.NewElement("limits")
	for e := range r.children(root) {
		s, opensSection := sectionOpenedBy(e)
		switch {
		case opensSection:
			r.section(s, e)
		case e.Is("limits"):
			mergeLimits(limits, e)
		case e.Is("subscribe"):
			r.standing(e, secrets)
		case slices.ContainsFunc(shorthands, e.Is):
			r.shorthand(e)
		default:
			r.unknownTag(e, root, topLevelTags())
		}
	}
	r.limits(limits)
	r.resolveDepends()
	if len(r.plan.Uses) > mostEntries {
		r.problems = []error{r.plan.Uses[mostEntries].Args.Position.Errorf(core.CodeTooLarge,
			"a configuration may select at most %d components, and this is one more", mostEntries)}
		r.unchecked = true
	}
	return r
}

func (r *reading) fail(err error) {
	if err != nil {
		r.problems = append(r.problems, err)
	}
}

func (r *reading) use(c core.Component, args *core.Element) {
	r.plan.Uses = append(r.plan.Uses, core.Use{Component: c, Args: args})
}

// children yields those of a tag that may have neither attributes nor text. It stops when there are far more
// problems than will be reported, since each costs a search for what was meant.
func (r *reading) children(e *core.Element) iter.Seq[*core.Element] {
	_, err := core.Params{}.Bind(e, core.Anything)
	r.fail(err)
	return func(yield func(*core.Element) bool) {
		for _, child := range e.Children {
			if r.unchecked = len(r.problems) > 2*mostProblems; r.unchecked || !yield(child) {
				return
			}
		}
	}
}

func (r *reading) section(s section, e *core.Element) {
	if s.group == "" {
		r.entry(s, e)
		return
	}
	if _, misplaced := e.Attr("use"); misplaced {
		r.fail(e.Position.Errorf(core.CodeBadStructure, "<%s> selects nothing itself: write %s", e.Name, s.selection(usedName(e))))
		r.presumeUse(e)
		e = &core.Element{Name: e.Name, Children: e.Children}
	}
	for child := range r.children(e) {
		switch {
		case child.Is(s.entry):
			r.entry(s, child)
		case child.Is("pack"):
			packs, _ := sectionOpenedBy(child)
			r.entry(packs, child)
		default:
			r.unknownTag(child, e, []string{s.entry})
		}
	}
}

func usedName(e *core.Element) string {
	name, _ := e.Attr("use")
	return strings.TrimSpace(name)
}

func (r *reading) entry(s section, e *core.Element) {
	name := usedName(e)
	if name == "" && namesClass(e) {
		r.classEntry(s, e)
		return
	}
	if c, ok := s.lookup(r.plan.Known, name); ok {
		r.use(c, e.Without("use"))
		return
	}
	r.fail(r.unknownComponent(s, e, name))
	r.presumeEntry(s, e)
}

func (r *reading) unknownComponent(s section, e *core.Element, name string) error {
	if name == "" {
		return e.Position.Errorf(core.CodeMissingParameter, `<%s> needs the attribute "use", which names the %s`, e.Name, s.noun)
	}
	if homes := homesOf(r.plan.Known, name); len(homes) > 0 {
		return e.Position.Errorf(core.CodeUnknownComponent, "there is no %s %s: that name belongs in another section, as %s",
			s.noun, core.Quote(name), strings.Join(homes, " or "))
	}
	return e.Position.Errorf(core.CodeUnknownComponent, "unknown %s %s%s",
		s.noun, core.Quote(name), core.Suggest(name, r.namesFor(s, name)))
}

// namesFor returns the names that would have been right in a section: those of packs only if one is near.
func (r *reading) namesFor(s section, wrong string) []string {
	names := r.plan.Known.Names(s.kinds...)
	if pack, ok := nearest(wrong, r.plan.Known.Names(core.KindPack)); ok {
		names = append(names, pack)
	}
	return names
}

func (r *reading) unknownTag(e, parent *core.Element, right []string) {
	hint := core.Suggest(e.Name, right)
	isEntry := slices.ContainsFunc(sections, func(s section) bool { return e.Is(s.entry) })
	if _, near := nearest(e.Name, right); !near || isEntry {
		name := usedName(e)
		if name == "" {
			name = e.Name
		}
		if homes := homesOf(r.plan.Known, name); len(homes) > 0 {
			hint = "; to select that component, write " + strings.Join(homes, " or ")
		}
	}
	if parent != r.root && slices.ContainsFunc(topLevelTags(), e.Is) {
		hint = "; it stands directly in <architecture>"
	}
	r.fail(e.Position.Errorf(core.CodeUnknownTag, "unknown tag <%s> in <%s>%s", e.Name, parent.Name, hint))
	r.presumeTag(e)
}

func (r *reading) shorthand(e *core.Element) {
	if c, ok := r.plan.Known.Lookup(e.Name, core.KindService, core.KindPack); ok {
		r.use(c, e)
		return
	}
	r.fail(e.Position.Errorf(core.CodeUnknownComponent, "<%s> needs the component %s, which this build does not have",
		e.Name, core.Quote(strings.ToLower(e.Name))))
}

func (r *reading) standing(e *core.Element, secrets vault) {
	source, err := parser.Source(e)
	r.fail(err)
	if source.Name == "" && err == nil {
		r.fail(e.Position.Errorf(core.CodeMissingParameter, `a standing <%s> needs the parameter "name"`, e.Name))
	}
	if source.Name == "" || len(e.Children) == 0 {
		return // the core would only say the same again
	}
	shown, _ := secrets.mask(e)
	source.Text = parser.AppendIndented(nil, shown)
	r.plan.Standing = append(r.plan.Standing, source)
}
